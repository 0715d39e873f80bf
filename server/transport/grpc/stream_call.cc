// ProcessStream: many requests on one call, each of which may come and go in chunks.
#include <deque>
#include <unordered_map>

#include "server/transport/messages.h"
#include "server/transport/rpc/call.h"
#include "server/transport/rpc/tuning.h"

namespace levee::server {
namespace {

// With its head, a chunk fits the smallest limit that a server can have, and gRPC's default for clients.
constexpr size_t kChunkBytes = 960 << 10;
// While so many answers are unread, nothing more is read. Refusals cost no quota, so only this bounds them.
constexpr size_t kMaxUnreadAnswers = 256;

class StreamCall final : public Call {
 public:
  using Call::Call;
  ~StreamCall() override { AbandonUpload(Reason::kCancelled); }

  void Accept() { host_.service.RequestProcessStream(&context(), &stream_, &host_.queue, &host_.queue, StartTag()); }

  void Drain() override {
    const std::lock_guard lock(mutex_);
    Advance();
  }

 private:
  // A request whose chunks are still coming. Those of a refused one are read and dropped.
  struct Upload {
    uint64_t id;
    RequestPtr request;
  };
  struct Outgoing {
    uint64_t id;
    Answer answer;
    std::string upload_key;  // If set, this is sent in place of the answer.
    uint64_t sent = 0;
  };

  void OnStart() override {
    AcceptStreamCall(host_);
    const std::lock_guard lock(mutex_);
    Advance();
  }

  void OnCancel() override {
    std::vector<RequestPtr> requests;
    {
      const std::lock_guard lock(mutex_);
      over_ = true;
      outbox_.clear();
      for (const auto& [key, weak] : unanswered_) requests.push_back(weak.lock());
    }
    for (const RequestPtr& request : requests) {
      if (request) host_.engine.Cancel(request);
    }
  }

  // Starts whatever can be started. The lock is held.
  void Advance() {
    if (over_) return;
    if (!writing_ && !outbox_.empty()) WriteNext();
    if (!writing_ && unanswered_.empty() && !admitting_ && (read_all_ || host_.draining())) {
      over_ = true;
      if (!read_all_) status_ = {grpc::StatusCode::UNAVAILABLE, "the server is shutting down; try another"};
      return stream_.Finish(status_, Then([self = shared_from_this()](bool /*ok*/) {}));
    }
    if (reading_ || read_all_ || outbox_.size() >= kMaxUnreadAnswers) return;
    reading_ = true;
    stream_.Read(&message_, Then([this, self = shared_from_this()](bool ok) { OnRead(ok); }));
  }

  // Only one read is ever pending, so the message and the upload need no lock.
  void OnRead(bool ok) {
    std::unique_lock lock(mutex_);
    admitting_ = true;
    ok = ok && !over_;
    lock.unlock();
    grpc::Status status;
    try {
      if (ok) Take();
    } catch (const Refusal& refusal) {
      // Other requests of the stream may still run, but the status is sent only after their answers.
      status = StatusOf(refusal, context());
      AbandonUpload(Reason::kInvalid);
    }
    if (!ok && upload_) {
      status = {grpc::StatusCode::INVALID_ARGUMENT, "the stream ended in the middle of a request"};
      AbandonUpload(Reason::kCancelled);
    }
    lock.lock();
    reading_ = false;
    admitting_ = upload_ && upload_->request;
    if (!admitting_) read_deadline_ = kNever;
    read_all_ = !ok || !status.ok();
    status_ = status;
    Advance();
  }

  // What it throws ends the stream, since the messages that follow cannot be understood.
  void Take() {
    v1::ProcessRequest head;
    const wire::Data data = Decode(message_, head);
    if (upload_ && head.id() != upload_->id) {
      throw Refusal(Reason::kInvalid, "request " + std::to_string(head.id()) + " came between the chunks of request " +
                                          std::to_string(upload_->id));
    }
    try {
      if (!upload_) Begin(head, data.size);
      for (const wire::Bytes piece : data.pieces) {
        if (upload_->request) upload_->request->Write(piece);
      }
      if (upload_->request && !open_) AwaitNextMessage();
      if (open_ && !head.more()) open_->Finish();
    } catch (const Refusal& refusal) {
      AbandonUpload(refusal.reason());
      const std::lock_guard lock(mutex_);
      outbox_.push_back({upload_->id, refusal});
    }
    if (head.more()) return;
    open_.reset();
    const Upload whole = *std::exchange(upload_, std::nullopt);
    if (whole.request) Submit(whole);
  }

  void Begin(const v1::ProcessRequest& head, uint64_t data_bytes) {
    upload_ = {head.id(), nullptr};
    RequestSpec spec = SpecFor(head);

    if (!head.more()) spec.data_bytes = data_bytes;
    upload_->request = host_.Admit(spec);
    read_deadline_ = upload_deadline_ = TransferDeadline(upload_->request->data_bytes);
    if (!head.open_upload()) return;
    Request& request = *upload_->request;
    if (request.events.size() != 1) throw Refusal(Reason::kInvalid, "an open upload takes exactly one event");
    request.Fill([&](std::span<std::byte> room) {
      open_.emplace(host_.service.uploads(), room, [this] { AwaitNextMessage(); });
    });
    AwaitNextMessage();
    const std::lock_guard lock(mutex_);
    outbox_.push_back({.id = upload_->id, .upload_key = open_->key()});
  }

  // A stalled frame must not keep its room for as long as the whole of it may take.
  void AwaitNextMessage() {
    read_deadline_ = std::min(upload_deadline_, TransferDeadline(FromMib(host_.engine.config().max_message_mib)));
  }

  void AbandonUpload(Reason reason) {
    open_.reset();  // No part may land once the room is given back.
    if (upload_ && upload_->request) host_.engine.Abandon(std::exchange(upload_->request, nullptr), reason);
  }

  void Submit(const Upload& upload) {
    const Request* key = upload.request.get();
    std::unique_lock lock(mutex_);
    unanswered_.emplace(key, std::weak_ptr<Request>());
    lock.unlock();
    // This keeps the request, so that no other takes its address while that is a key.
    const auto send = [this, self = shared_from_this(), upload](const Answer& answer) {
      const std::lock_guard answering(mutex_);
      unanswered_.erase(upload.request.get());
      if (!over_) outbox_.push_back({upload.id, answer});
      Advance();
    };
    host_.engine.Submit(upload.request, host_.OffLane(send));
    // Only now can it be cancelled.
    lock.lock();
    if (const auto entry = unanswered_.find(key); entry != unanswered_.end()) entry->second = upload.request;
    if (!over_) return;
    lock.unlock();
    host_.engine.Cancel(upload.request);
  }

  void WriteNext() {
    Outgoing& next = outbox_.front();
    v1::ProcessResponse head;
    std::vector<grpc::Slice> data;
    if (!next.upload_key.empty()) {
      head.set_upload_key(next.upload_key);
      write_deadline_ = TransferDeadline(0);
    } else if (const auto* refusal = std::get_if<Refusal>(&next.answer)) {
      head.mutable_refusal()->set_code(CodeOf(refusal->reason()));
      head.mutable_refusal()->set_message(refusal->what());
      head.mutable_refusal()->set_retry_after_ms(refusal->retry_after_ms());
      write_deadline_ = TransferDeadline(0);
    } else {
      const auto& reply = std::get<std::shared_ptr<const Reply>>(next.answer);
      if (next.sent == 0) head = HeadOf(*reply);
      const wire::Bytes rest = reply->bytes().subspan(next.sent);
      const wire::Bytes chunk = rest.first(std::min(rest.size(), kChunkBytes));
      if (!chunk.empty()) data.push_back(wire::Lend(chunk, reply));
      next.sent += chunk.size();
      head.set_more(chunk.size() < rest.size());
      write_deadline_ = TransferDeadline(chunk.size());
    }
    head.set_id(next.id);
    if (!head.more()) outbox_.pop_front();
    writing_ = true;
    stream_.Write(wire::Encode(head, std::move(data)),
                  Then([this, self = shared_from_this()](bool ok) { OnWritten(ok); }));
  }

  void OnWritten(bool ok) {
    if (!ok) return OnCancel();
    const std::lock_guard lock(mutex_);
    writing_ = false;
    write_deadline_ = kNever;
    Advance();
  }

  grpc::ServerAsyncReaderWriter<grpc::ByteBuffer, grpc::ByteBuffer> stream_{&context()};
  grpc::ByteBuffer message_;
  std::optional<Upload> upload_;
  Clock::time_point upload_deadline_;
  std::optional<Uploads::Open> open_;  // If the data of `upload_` comes through other calls.

  std::mutex mutex_;  // Guards what follows. It is never held while a request is submitted or cancelled.
  std::unordered_map<const Request*, std::weak_ptr<Request>> unanswered_;
  std::deque<Outgoing> outbox_;
  grpc::Status status_;
  bool reading_ = false;    // A read is pending, or its message is being taken.
  bool admitting_ = false;  // A message is being taken, or an admitted request waits for more chunks.
  bool read_all_ = false;
  bool writing_ = false;
  bool over_ = false;  // The call is finished or cancelled.
};

}  // namespace

void AcceptStreamCall(CallHost& host) { std::make_shared<StreamCall>(host)->Accept(); }

}  // namespace levee::server
