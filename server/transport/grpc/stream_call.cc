// ProcessStream carries many requests on one call, each of which may come and go in chunks.
#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>
#include "common/mutex.h"
#include "server/admission/transfer_limits.h"
#include "server/transport/grpc/calls.h"
#include "server/transport/messages.h"

namespace levee::server {
namespace {

// While this many answers are unread, nothing more is read. Refusals cost no quota, so only this limit bounds them.
constexpr size_t kMaxUnreadAnswers = 256;

// An Outgoing is an answer, a refusal or a key that waits to be sent for one request.
struct Outgoing {
  // Returns the next message. `more` says whether another follows.
  grpc::ByteBuffer NextMessage(bool& more) {
    v1::ProcessResponse head;
    std::vector<grpc::Slice> data;
    if (!upload_key.empty()) {
      head.set_upload_key(upload_key);
    } else if (!answer) {
      head.mutable_refusal()->set_code(CodeOf(answer.error().reason));
      head.mutable_refusal()->set_message(answer.error().message);
      head.mutable_refusal()->set_retry_after_ms(answer.error().retry_after_ms);
    } else if (!download_key.empty()) {
      head = HeadOf(**answer);
      head.set_download_key(download_key);
    } else {
      if (sent == 0) head = HeadOf(**answer);
      const wire::Bytes rest = (*answer)->bytes().subspan(sent);
      const wire::Bytes chunk = rest.first(std::min(rest.size(), kChunkBytes));
      if (!chunk.empty()) data.push_back(wire::Lend(chunk, *answer));
      sent += chunk.size();
      head.set_more(chunk.size() < rest.size());
    }
    head.set_id(id);
    more = head.more();
    return wire::Encode(head, std::move(data));
  }

  uint64_t id;
  Answer answer;
  std::string upload_key;    // An upload key is sent in place of an answer.
  std::string download_key;  // A download key is sent in place of the answer's data.
  uint64_t sent = 0;
};

class StreamCall final : public Call {
 public:
  StreamCall(CallHost& host, LeveeService& service) : Call(host), service_(service) {}

  void Drain() override {
    const MutexLock lock(mutex_);
    Advance();
  }

 private:
  enum class Reader : uint8_t {
    kIdle,
    kWaiting,  // A read is pending.
    kTaking,   // A message is being admitted or copied.
    kEnded,
  };
  enum class Writer : uint8_t {
    kIdle,
    kWriting,
    kEnded,  // The call is finished or cancelled.
  };
  // An Arriving is a request whose chunks are still coming. The chunks of a refused request are read and dropped.
  struct Arriving {
    uint64_t id;
    std::optional<Reservation> reservation;
    Clock::time_point deadline;
    uint64_t download_from_bytes = 0;
    bool is_upload = false;  // The data of an upload comes through other calls.
  };

  void OnStart() override {
    AcceptStreamCall(host_, service_);
    const MutexLock lock(mutex_);
    Advance();
  }

  void OnCancel() override {
    std::map<uint64_t, PendingRequest> cancelled;  // The requests are destroyed after unlocking.
    const MutexLock lock(mutex_);
    writer_ = Writer::kEnded;
    outbox_.clear();
    download_.reset();
    cancelled.swap(unanswered_);
  }

  // Starts the next write and the next read where it can, or ends the call once nothing is owed.
  void Advance() LEVEE_REQUIRES(mutex_) {
    if (writer_ == Writer::kIdle && !outbox_.empty()) WriteNext();
    const bool owes_answers = !unanswered_.empty() || reader_ == Reader::kTaking || awaits_chunks_ || download_;
    if (writer_ == Writer::kIdle && !owes_answers) {
      if (reader_ == Reader::kEnded) return End(status_);
      if (host_.engine().state() == EngineState::kDraining)
        return End({grpc::StatusCode::UNAVAILABLE, "the server is shutting down; try another"});
    }
    if (writer_ == Writer::kEnded || reader_ != Reader::kIdle || outbox_.size() >= kMaxUnreadAnswers) return;
    reader_ = Reader::kWaiting;
    Read(max_message_bytes());
  }

  void End(const grpc::Status& status) LEVEE_REQUIRES(mutex_) {
    writer_ = Writer::kEnded;
    Finish(status);
  }

  void OnMessage(const Message& message) override {
    bool ok = !message || *message != nullptr;
    {
      const MutexLock lock(mutex_);
      reader_ = Reader::kTaking;
      download_.reset();
      ok = ok && writer_ != Writer::kEnded;
    }
    // Other requests of the stream may still run, so a bad status is sent only after their answers.
    grpc::Status status;
    if (!ok) {
      if (arriving_) status = {grpc::StatusCode::INVALID_ARGUMENT, "the stream ended in the middle of a request"};
    } else if (const Expected<void> taken = TakeMessage(message); !taken) {
      status = StatusOf(taken.error());
      if (arriving_ && arriving_->reservation) arriving_->reservation->Reject(taken.error().reason);
    }
    const bool ended = !ok || !status.ok();
    if (ended) arriving_.reset();

    const MutexLock lock(mutex_);
    reader_ = ended ? Reader::kEnded : Reader::kIdle;
    status_ = status;
    awaits_chunks_ = arriving_ && arriving_->reservation;
    if (ended) download_.reset();
    if (!awaits_chunks_ && !download_) ExpectNoMessage();
    Advance();
  }

  // A refusal from here ends the stream, since the messages that follow cannot be understood.
  Expected<void> TakeMessage(const Message& message) {
    // The reservation of a request that has begun counts its own refusal.
    if (!message) return arriving_ ? Refused(message.error()) : host_.engine().Reject("", message.error());
    v1::ProcessRequest head;
    const Expected<wire::Data> data = DecodeRequest(host_.engine(), **message, head);
    LEVEE_RETURN_IF_REFUSED(data);
    if (arriving_ && head.id() != arriving_->id)
      return Refuse(Reason::kInvalid, "request {} came between the chunks of request {}", head.id(), arriving_->id);
    if (const Expected<void> taken = TakeChunk(head, *data); !taken) {
      arriving_->reservation.reset();
      Post({head.id(), Refused(taken.error())});
    }
    if (head.more()) return {};
    if (arriving_->reservation) Submit(*arriving_);
    arriving_.reset();
    return {};
  }

  // A refusal from here concerns only this request.
  Expected<void> TakeChunk(const v1::ProcessRequest& head, const wire::Data& data) {
    if (!arriving_) LEVEE_RETURN_IF_REFUSED(Begin(head, data.size));
    if (!arriving_->reservation) return {};
    for (const wire::Bytes piece : data.pieces) LEVEE_RETURN_IF_REFUSED(arriving_->reservation->Write(piece));
    if (!arriving_->is_upload) ExpectMessageBy(arriving_->deadline);
    return {};
  }

  Expected<void> Begin(const v1::ProcessRequest& head, uint64_t data_bytes) {
    Arriving& request = arriving_.emplace(Arriving{.id = head.id(), .download_from_bytes = head.download_from_bytes()});
    RequestSpec spec = SpecOf(head);
    if (!head.more()) spec.data_bytes = data_bytes;
    Expected<Reservation> admitted = host_.Admit(caller(), spec);
    LEVEE_RETURN_IF_REFUSED(admitted);
    Reservation& reservation = request.reservation.emplace(std::move(*admitted));
    request.deadline = TransferDeadline(reservation.data_bytes(), config());
    if (!head.open_upload()) return {};

    request.is_upload = true;
    ExpectMessageBy(request.deadline);
    const Expected<std::string> key = reservation.OpenUpload([this, end = request.deadline] { ExpectMessageBy(end); });
    LEVEE_RETURN_IF_REFUSED(key);
    Post({.id = head.id(), .upload_key = *key});
    return {};
  }

  // A stalled frame must not keep its memory for as long as the whole of it may take.
  void ExpectMessageBy(Clock::time_point latest) { ExpectMessage(max_message_bytes(), latest); }

  void Post(Outgoing outgoing) LEVEE_EXCLUDES(mutex_) {
    const MutexLock lock(mutex_);
    if (writer_ != Writer::kEnded) outbox_.push_back(std::move(outgoing));
  }

  // The answer may come before the engine's Submit returns, so the request is listed first.
  void Submit(Arriving& request) LEVEE_EXCLUDES(mutex_) {
    const uint64_t key = ++submitted_;  // Callers may give two requests the same id.
    {
      const MutexLock lock(mutex_);
      unanswered_.try_emplace(key);
    }
    PendingRequest pending =
        host_.Submit(std::move(*request.reservation), [this, self = shared_from_this(), key, id = request.id,
                                                       from = request.download_from_bytes](const Answer& answer) {
          OnAnswer(key, {id, answer}, from);
        });
    const MutexLock lock(mutex_);
    const auto entry = unanswered_.find(key);
    if (entry != unanswered_.end() && writer_ != Writer::kEnded) entry->second = std::move(pending);
  }

  void OnAnswer(uint64_t key, Outgoing outgoing, uint64_t download_from_bytes) LEVEE_EXCLUDES(mutex_) {
    const MutexLock lock(mutex_);
    if (auto entry = unanswered_.extract(key)) entry.mapped().Detach();
    if (download_from_bytes > 0 && outgoing.answer && (*outgoing.answer)->bytes().size() >= download_from_bytes)
      outgoing.download_key = OpenDownload(*outgoing.answer);
    if (writer_ != Writer::kEnded) outbox_.push_back(std::move(outgoing));
    Advance();
  }

  // Returns no key if the answer has to go in chunks. A stream holds one download at a time, and only while its caller
  // can close it and can still make calls.
  std::string OpenDownload(const std::shared_ptr<const Reply>& reply) LEVEE_REQUIRES(mutex_) {
    if (download_ || reader_ == Reader::kEnded || writer_ == Writer::kEnded) return {};
    const auto expect_progress = [this, end = TransferDeadline(reply->size, config())] { ExpectMessageBy(end); };
    download_.emplace(host_.engine().downloads(), reply, expect_progress);
    // A drain that begins after this check finds the download open, and waits for it.
    if (host_.engine().state() == EngineState::kDraining) {
      download_.reset();
      return {};
    }
    expect_progress();
    return download_->key();
  }

  void WriteNext() LEVEE_REQUIRES(mutex_) {
    bool more = false;
    const grpc::ByteBuffer message = outbox_.front().NextMessage(more);
    if (!more) outbox_.pop_front();
    writer_ = Writer::kWriting;
    Write(message, [this](bool ok) { ok ? OnWritten() : OnCancel(); });
  }

  void OnWritten() LEVEE_EXCLUDES(mutex_) {
    const MutexLock lock(mutex_);
    if (writer_ == Writer::kWriting) writer_ = Writer::kIdle;
    Advance();
  }

  LeveeService& service_;

  // Only one read is ever pending, so these fields need no lock.
  std::optional<Arriving> arriving_;
  uint64_t submitted_ = 0;

  Mutex mutex_{LockRank::kCall};  // The mutex is never held while a request is submitted or cancelled.
  Reader reader_ LEVEE_GUARDED_BY(mutex_) = Reader::kIdle;
  Writer writer_ LEVEE_GUARDED_BY(mutex_) = Writer::kIdle;
  bool awaits_chunks_ LEVEE_GUARDED_BY(mutex_) = false;
  std::optional<Downloads::Open> download_ LEVEE_GUARDED_BY(mutex_);
  grpc::Status status_ LEVEE_GUARDED_BY(mutex_);
  std::map<uint64_t, PendingRequest> unanswered_ LEVEE_GUARDED_BY(mutex_);
  std::deque<Outgoing> outbox_ LEVEE_GUARDED_BY(mutex_);
};

}  // namespace

void AcceptStreamCall(CallHost& host, LeveeService& service) {
  std::make_shared<StreamCall>(host, service)->Accept(service, kProcessStream);
}

}  // namespace levee::server
