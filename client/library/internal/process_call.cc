#include "client/library/internal/process_call.h"

#include <grpcpp/channel.h>
#include <grpcpp/generic/generic_stub.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include "levee/v1/levee.pb.h"
#include "proto/wire.h"

namespace levee::client {
namespace {

// Fits the smallest limit on messages that a server can have.
constexpr size_t kChunkBytes = 512 << 10;
// Below this size a copy costs less than a slice of its own.
constexpr size_t kLendFromBytes = 4096;

// So many parts are in flight for an open upload, on each connection: one is sent while the answer to the other comes.
constexpr size_t kPartsInFlight = 2;

constexpr std::chrono::milliseconds kPauseAfterShedding{50};

using Slices = std::vector<grpc::Slice>;

v1::ProcessRequest HeadOf(const ProcessCall& call) {
  v1::ProcessRequest head;
  head.set_pipeline(call.job.pipeline);
  head.mutable_options()->insert(call.job.options.begin(), call.job.options.end());
  head.set_conditions(call.job.conditions);
  head.set_conditions_hash(call.conditions_hash);
  for (const std::string& table : call.job.tables) head.add_tables(table);
  for (const Event& event : call.events) {
    head.add_event_sizes(event.bytes.size());
    head.add_runs(event.id.run);
    head.add_lumis(event.id.lumi);
    head.add_events(event.id.event);
  }
  if (call.staging != nullptr) call.staging->Describe(*head.mutable_region());
  return head;
}

Slices DataOf(const ProcessCall& call) {
  if (call.staging != nullptr) return {};
  Slices slices;
  std::string small;
  for (const Event& event : call.events) {
    if (event.bytes.size() < kLendFromBytes) {
      small.append(reinterpret_cast<const char*>(event.bytes.data()), event.bytes.size());
      continue;
    }
    if (!small.empty()) slices.emplace_back(std::exchange(small, {}));
    slices.push_back(wire::Lend(event.bytes, event.owner));
  }
  if (!small.empty()) slices.emplace_back(small);
  return slices;
}

std::vector<Slices> CutIntoChunks(const Slices& data) {
  std::vector<Slices> chunks;
  size_t left_in_chunk = 0;
  for (const grpc::Slice& slice : data) {
    for (size_t at = 0; at < slice.size();) {
      if (left_in_chunk == 0) {
        chunks.emplace_back();
        left_in_chunk = kChunkBytes;
      }
      const size_t size = std::min(left_in_chunk, slice.size() - at);
      chunks.back().push_back(slice.sub(at, at + size));
      at += size;
      left_in_chunk -= size;
    }
  }
  return chunks;
}

wire::Data Decode(const grpc::ByteBuffer& message, v1::ProcessResponse& head) {
  std::optional<wire::Data> data = wire::Decode(message, head);
  if (!data) ThrowMalformed("it is no ProcessResponse");
  return std::move(*data);
}

// Puts a response together from its one or more messages.
class Assembly {
 public:
  explicit Assembly(const ProcessCall& call) : call_(call) {}

  // Returns whether more messages follow.
  bool Add(const grpc::ByteBuffer& message) {
    v1::ProcessResponse later;
    v1::ProcessResponse& head = block_ ? later : head_;
    const wire::Data data = Decode(message, head);
    if (!block_) Reserve();
    if (data.size > block_->size - filled_) ThrowMalformed("it has more data than it announced");
    data.CopyTo(block_->data.get() + filled_);
    filled_ += data.size;
    return head.more();
  }

  Attempt Finish() {
    if (head_.has_refusal()) {
      const v1::Refusal& refusal = head_.refusal();
      Attempt attempt{.code = refusal.code(), .message = refusal.message(), .refused_by_server = true};
      if (refusal.retry_after_ms() > 0) attempt.retry_after = std::chrono::milliseconds(refusal.retry_after_ms());
      return attempt;
    }
    if (!block_ || filled_ != block_->size) ThrowMalformed("it has less data than it announced");
    return {std::make_shared<const Response>(head_, std::move(*block_), call_.events.size())};
  }

 private:
  void Reserve() {
    if (head_.in_region() && call_.staging != nullptr) {
      filled_ = block_.emplace(call_.staging->Answer(head_.data_size())).size;
      return;
    }
    if (head_.data_size() > call_.max_response_bytes) {
      throw CallError(grpc::StatusCode::RESOURCE_EXHAUSTED,
                      fmt::format("the answer has {} bytes, and this client takes {}", head_.data_size(),
                                  call_.max_response_bytes));
    }
    block_.emplace(head_.data_size());
  }

  const ProcessCall& call_;
  v1::ProcessResponse head_;
  std::optional<Block> block_;
  size_t filled_ = 0;
};

// The generic stub is the only one that takes raw bytes, and it is asynchronous. This waits for each of its steps.
// The sending thread thus polls its own socket, which spares a hand-over to one of gRPC's threads.
class BlockingCall {
 public:
  BlockingCall(const std::shared_ptr<grpc::Channel>& channel, const ProcessCall& call) : stub_(channel), call_(call) {
    context_.set_deadline(std::chrono::system_clock::now() + (call.deadline - Clock::now()));
  }
  BlockingCall(const BlockingCall&) = delete;
  BlockingCall& operator=(const BlockingCall&) = delete;
  ~BlockingCall() {
    queue_.Shutdown();
    while (Wait()) {
    }
  }

  Attempt Unary() {
    grpc::ByteBuffer message;
    const grpc::Status status = Ask(wire::kProcessMethod, wire::Encode(HeadOf(call_), DataOf(call_)), message);
    if (!status.ok()) return FailureOf(status);
    Assembly assembly(call_);
    assembly.Add(message);
    return assembly.Finish();
  }

  // A call that is left early, by an exception, is cancelled with its context.
  Attempt Stream() {
    const auto rpc = stub_.PrepareCall(&context_, wire::kProcessStreamMethod, &queue_);
    rpc->StartCall(this);
    if (Wait()) WriteChunks(*rpc);
    return ReadAnswer(*rpc, Assembly(call_), /*more=*/true);
  }

  // Returns nothing if a part did not arrive, as behind a balancer that gives each connection another server.
  std::optional<Attempt> SharedUpload() {
    const auto rpc = stub_.PrepareCall(&context_, wire::kProcessStreamMethod, &queue_);
    rpc->StartCall(this);
    v1::ProcessRequest head = HeadOf(call_);
    head.set_more(true);
    head.set_open_upload(true);
    grpc::ByteBuffer message;
    Assembly assembly(call_);
    if (!Wait() || !Write(*rpc, head) || !Read(*rpc, message)) return ReadAnswer(*rpc, std::move(assembly), true);
    v1::ProcessResponse opened;
    Decode(message, opened);
    const bool refused = opened.upload_key().empty();
    const bool sent = refused || SendParts(opened.upload_key());
    // After a failure the stream is closed and read to its end, which shows that the server has given the memory back.
    if (!sent || Write(*rpc, {})) EndWrites(*rpc);
    const bool more = !refused || assembly.Add(message);
    if (sent) return ReadAnswer(*rpc, std::move(assembly), more);
    while (Read(*rpc, message)) {
    }
    End(*rpc);
    return std::nullopt;
  }

 private:
  using Rpc = grpc::GenericClientAsyncReaderWriter;

  grpc::Status Ask(const char* method, const grpc::ByteBuffer& request, grpc::ByteBuffer& response) {
    const auto rpc = stub_.PrepareUnaryCall(&context_, method, request, &queue_);
    grpc::Status status;
    rpc->StartCall();
    rpc->Finish(&response, &status, this);
    Wait();
    return status;
  }

  bool Read(Rpc& rpc, grpc::ByteBuffer& message) {
    rpc.Read(&message, this);
    return Wait();
  }

  bool Write(Rpc& rpc, const v1::ProcessRequest& head, Slices data = {}) {
    rpc.Write(wire::Encode(head, std::move(data)), this);
    return Wait();
  }

  void EndWrites(Rpc& rpc) {
    rpc.WritesDone(this);
    Wait();
  }

  grpc::Status End(Rpc& rpc) {
    grpc::Status status;
    rpc.Finish(&status, this);
    Wait();
    return status;
  }

  Attempt ReadAnswer(Rpc& rpc, Assembly assembly, bool more) {
    for (grpc::ByteBuffer message; more && Read(rpc, message);) more = assembly.Add(message);
    const grpc::Status status = End(rpc);
    return more && !status.ok() ? FailureOf(status) : assembly.Finish();
  }

  bool SendParts(const std::string& key) const {
    const Event& event = call_.events.front();
    std::atomic<size_t> next = 0;
    std::atomic<bool> failed = false;
    const auto send = [&](const std::shared_ptr<grpc::Channel>& channel) {
      v1::UploadRequest part;
      part.set_upload_key(key);
      for (size_t at = 0; !failed && (at = next.fetch_add(kChunkBytes)) < event.bytes.size();) {
        part.set_offset(at);
        const auto bytes = event.bytes.subspan(at, std::min(kChunkBytes, event.bytes.size() - at));
        grpc::ByteBuffer response;
        BlockingCall call(channel, call_);
        if (!call.Ask(wire::kUploadMethod, wire::Encode(part, {wire::Lend(bytes, event.owner)}), response).ok()) {
          failed = true;
        }
      }
    };
    std::vector<std::jthread> senders;
    for (size_t i = 0; i < kPartsInFlight * call_.upload_channels.size(); ++i) {
      senders.emplace_back(send, call_.upload_channels[i / kPartsInFlight]);
    }
    senders.clear();
    return !failed;
  }

  bool Wait() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  // The head goes alone, so that the server can admit the request before its data comes.
  void WriteChunks(Rpc& rpc) {
    std::vector<Slices> chunks = CutIntoChunks(DataOf(call_));
    chunks.emplace(chunks.begin());
    v1::ProcessRequest head = HeadOf(call_);
    for (Slices& chunk : chunks) {
      head.set_more(&chunk != &chunks.back());
      if (!Write(rpc, head, std::move(chunk))) return;
      head.Clear();
    }
    EndWrites(rpc);
  }

  Attempt FailureOf(const grpc::Status& status) const {
    Attempt attempt{.code = status.error_code(), .message = status.error_message()};

    const auto& trailers = context_.GetServerTrailingMetadata();
    attempt.refused_by_server = trailers.contains(wire::kRefusalTrailer);
    // Without the server's word, this code is gRPC's: the message was too large, or its memory for messages was full.
    // Chunks and requests in shared memory are never too large, and any other request is tried again in chunks.
    const bool is_small = call_.in_chunks || call_.staging != nullptr;
    if (is_small && !attempt.refused_by_server && attempt.code == grpc::StatusCode::RESOURCE_EXHAUSTED)
      attempt.retry_after = kPauseAfterShedding;
    if (const auto hint = trailers.find(wire::kRetryTrailer); hint != trailers.end()) {
      uint32_t milliseconds = 0;
      if (std::from_chars(hint->second.begin(), hint->second.end(), milliseconds).ec == std::errc()) {
        attempt.retry_after = std::chrono::milliseconds(milliseconds);
      }
    }
    return attempt;
  }

  grpc::GenericStub stub_;
  const ProcessCall& call_;
  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
};

}  // namespace

Attempt Process(const std::shared_ptr<grpc::Channel>& channel, const ProcessCall& call) {
  try {
    if (!call.upload_channels.empty()) {
      if (std::optional<Attempt> attempt = BlockingCall(channel, call).SharedUpload()) return std::move(*attempt);
    }
    BlockingCall blocking(channel, call);
    Attempt attempt = call.in_chunks ? blocking.Stream() : blocking.Unary();
    attempt.sharing_failed = !call.upload_channels.empty();
    return attempt;
  } catch (const CallError& error) {
    return {.code = error.code(), .message = error.what()};
  } catch (const std::bad_alloc&) {
    return {.code = grpc::StatusCode::RESOURCE_EXHAUSTED, .message = "this client has no memory left for the answer"};
  }
}

}  // namespace levee::client
