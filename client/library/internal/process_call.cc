#include "client/library/internal/process_call.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include <fmt/core.h>
#include "client/library/internal/blocking_call.h"
#include "client/library/internal/stripes.h"
#include "levee/v1/levee.pb.h"
#include "proto/wire.h"

namespace levee::client {
namespace {

// Below this size a copy costs less than a slice of its own.
constexpr size_t kLendFromBytes = 4096;

// A smaller answer comes faster on the stream that is open than on new calls.
constexpr size_t kStripedAnswerBytes = 4 << 20;

constexpr std::chrono::milliseconds kPauseAfterShedding{50};

using Slices = std::vector<grpc::Slice>;

v1::ProcessRequest HeadOf(const ProcessCall& call) {
  v1::ProcessRequest head;
  head.set_pipeline(call.job.pipeline);
  head.mutable_options()->insert(call.job.options.begin(), call.job.options.end());
  head.set_conditions(call.job.conditions);
  head.set_conditions_hash(call.conditions_hash);
  for (const std::string& table : call.job.tables) head.add_tables(table);
  const bool has_runs = std::ranges::any_of(call.events.pieces(),
                                            [](const Event& event) { return event.id.run != 0 || event.id.lumi != 0; });
  head.mutable_event_sizes()->Reserve(static_cast<int>(call.events.size()));
  head.mutable_events()->Reserve(static_cast<int>(call.events.size()));
  call.events.ForEach([&](const EventId& id, wire::Bytes bytes) {
    head.add_event_sizes(bytes.size());
    head.add_events(id.event);
    if (!has_runs) return;
    head.add_runs(id.run);
    head.add_lumis(id.lumi);
  });
  if (call.staging != nullptr) call.staging->Describe(*head.mutable_region());
  return head;
}

// Takes the first event, with all that follow it in the same owner's memory, and returns their bytes.
wire::Bytes TakeAdjacent(std::span<const Event>& events) {
  const Event& first = events.front();
  size_t size = 0;
  for (; !events.empty() && events.front().owner == first.owner; events = events.subspan(1)) {
    if (events.front().bytes.data() != first.bytes.data() + size) break;
    size += events.front().bytes.size();
  }
  return {first.bytes.data(), size};
}

Slices DataOf(const ProcessCall& call) {
  if (call.staging != nullptr) return {};
  Slices slices;
  std::string small;
  for (std::span events = call.events.pieces(); !events.empty();) {
    const std::shared_ptr<const void>& owner = events.front().owner;
    const wire::Bytes bytes = TakeAdjacent(events);
    if (bytes.size() < kLendFromBytes) {
      small.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      continue;
    }
    if (!small.empty()) slices.emplace_back(std::exchange(small, {}));
    slices.push_back(wire::Lend(bytes, owner));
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

  // Fetches the data, if the server holds it instead of sending it. Returns false if that fails.
  bool Download() {
    if (head_.download_key().empty()) return true;
    filled_ = block_->size;
    return DownloadStripes(call_, head_.download_key(), {block_->data.get(), block_->size});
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

// Makes the call in one of three ways. Each object serves for one call.
class Exchange {
 public:
  Exchange(const std::shared_ptr<grpc::Channel>& channel, const ProcessCall& call)
      : call_(call), rpc_(channel, call.deadline), assembly_(call) {}

  Attempt Unary() {
    grpc::ByteBuffer message;
    const grpc::Status status = rpc_.Ask(wire::kProcessMethod, wire::Encode(HeadOf(call_), DataOf(call_)), message);
    if (!status.ok()) return FailureOf(status);
    assembly_.Add(message);
    return assembly_.Finish();
  }

  Attempt InChunks() {
    if (rpc_.Open(wire::kProcessStreamMethod)) WriteChunks();
    return End(ReadAnswer());
  }

  // Returns nothing if a stripe did not arrive.
  std::optional<Attempt> InStripes() {
    v1::ProcessRequest head = HeadOf(call_);
    head.set_more(true);
    head.set_open_upload(true);
    head.set_download_from_bytes(kStripedAnswerBytes);
    grpc::ByteBuffer message;
    if (!rpc_.Open(wire::kProcessStreamMethod) || !Write(head) || !rpc_.Read(message)) return End(/*whole=*/false);
    v1::ProcessResponse opened;
    Decode(message, opened);
    if (opened.upload_key().empty()) {  // The message is a refusal.
      const bool whole = !assembly_.Add(message);
      Write({});
      rpc_.EndWrites();
      return End(whole);
    }
    if (!UploadStripes(call_, opened.upload_key())) return Abandon();
    const bool whole = Write({}) && ReadAnswer();
    if (whole && !assembly_.Download()) return Abandon();
    rpc_.EndWrites();
    // A whole answer needs no status, which would take one more round trip.
    return whole ? assembly_.Finish() : End(/*whole=*/false);
  }

 private:
  // The stream is read to its end, which shows that the server has given the memory back.
  std::nullopt_t Abandon() {
    rpc_.EndWrites();
    rpc_.Finish();
    return std::nullopt;
  }

  bool Write(const v1::ProcessRequest& head, Slices data = {}) {
    return rpc_.Write(wire::Encode(head, std::move(data)));
  }

  // The head goes alone, so that the server can admit the request before its data comes.
  void WriteChunks() {
    std::vector<Slices> chunks = CutIntoChunks(DataOf(call_));
    chunks.emplace(chunks.begin());
    v1::ProcessRequest head = HeadOf(call_);
    for (Slices& chunk : chunks) {
      head.set_more(&chunk != &chunks.back());
      if (!Write(head, std::move(chunk))) return;
      head.Clear();
    }
    rpc_.EndWrites();
  }

  // Returns whether the answer's last message came.
  bool ReadAnswer() {
    for (grpc::ByteBuffer message; rpc_.Read(message);) {
      if (!assembly_.Add(message)) return true;
    }
    return false;
  }

  Attempt End(bool whole) {
    const grpc::Status status = rpc_.Finish();
    return whole || status.ok() ? assembly_.Finish() : FailureOf(status);
  }

  Attempt FailureOf(const grpc::Status& status) const {
    Attempt attempt{.code = status.error_code(), .message = status.error_message()};

    const auto& trailers = rpc_.context().GetServerTrailingMetadata();
    attempt.refused_by_server = trailers.contains(wire::kRefusalTrailer);
    // Without the server's trailer, this code is gRPC's: the message was too large, or its memory for messages was
    // full. Chunks and requests in shared memory are never too large, and any other request is tried again in chunks.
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

  const ProcessCall& call_;
  BlockingCall rpc_;
  Assembly assembly_;
};

}  // namespace

Attempt Process(const std::shared_ptr<grpc::Channel>& channel, const ProcessCall& call) {
  try {
    if (!call.stripe_channels.empty()) {
      if (std::optional<Attempt> attempt = Exchange(channel, call).InStripes()) return std::move(*attempt);
    }
    Exchange exchange(channel, call);
    Attempt attempt = call.in_chunks ? exchange.InChunks() : exchange.Unary();
    attempt.sharing_failed = !call.stripe_channels.empty();
    return attempt;
  } catch (const CallError& error) {
    return {.code = error.code(), .message = error.what()};
  } catch (const std::bad_alloc&) {
    return {.code = grpc::StatusCode::RESOURCE_EXHAUSTED, .message = "this client has no memory left for the answer"};
  }
}

}  // namespace levee::client
