// The engine is the service without its transports. It knows nothing of gRPC, Protobuf or Prometheus, and never touches
// a device.
//
// A transport takes each request through these steps:
//   1. It reads a message within the bounds of messages(), parses the request's head, and calls Admit. If it cannot
//      get that far, it calls Reject.
//   2. It copies the events into the Reservation.
//   3. It calls Submit, and keeps the PendingRequest for as long as the caller waits.
//   4. It sends the Answer.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "server/admission/message_memory.h"
#include "server/base/ticker.h"
#include "server/engine/error_summary.h"
#include "server/engine/request_handler.h"
#include "server/response/downloads.h"
#include "server/supervision/worker_board.h"

namespace levee::server {

class WorkerLoop;

struct EngineStatus {
  EngineState state = EngineState::kStarting;
  double uptime_seconds = 0;
  std::vector<WorkerStatus> workers;
  std::vector<PipelineCounts> pipelines;  // The pipelines are in the order of Counters::Read.
  Usage used;
  uint64_t allocations_since_ready = 0;
  uint64_t quarantined_events = 0;
  uint64_t stalled_calls = 0;
  uint64_t host_memory_bytes = 0;
  uint64_t host_memory_limit_bytes = 0;
  CaptureStats captures;
};

// Any thread may use the engine. It must outlive its reservations and pending requests, but replies may outlive it.
class Engine {
 public:
  // Returns when every worker is ready. `conditions` are the sets by name; without any, "default" is built in.
  // Throws std::runtime_error, with a message of one line.
  explicit Engine(Config config, std::map<std::string, ConditionsSource> conditions = {});
  ~Engine();

  // Checks the request, and reserves its memory. The transport need not count a refusal from here.
  Expected<Reservation> Admit(const Caller& caller, const RequestSpec& spec);
  // `on_answer` is called exactly once, in any thread and possibly at once. It must not block.
  [[nodiscard]] PendingRequest Submit(Reservation reservation, AnswerCallback on_answer) {
    return requests_->Submit(std::move(reservation), std::move(on_answer));
  }
  // Counts a request that did not get as far as Admit, and returns its refusal. `pipeline` is the name that it gave.
  Refused Reject(std::string_view pipeline, Refusal refusal) { return requests_->Reject(pipeline, std::move(refusal)); }
  // Writes a part of an upload that Reservation::OpenUpload has opened.
  Expected<void> Upload(const std::string& key, uint64_t offset, std::span<const wire::Bytes> pieces) {
    return requests_->uploads().Write(key, offset, pieces);
  }
  // Returns when no upload or download is open, or at the deadline.
  void AwaitStripes(Clock::time_point deadline) {
    requests_->uploads().AwaitNone(deadline);
    downloads_.AwaitNone(deadline);
  }
  // Logs and counts a call that is cut off because it missed a TransferDeadline while "sending" or "reading".
  void ReportStall(const Caller& caller, std::string_view doing);

  // Makes the engine refuse all new requests.
  void Drain() { board_->Drain(); }
  // Refuses what is still unanswered, and ends the workers.
  void Stop();

  EngineStatus Status() const;
  EngineState state() const { return board_->state(); }
  const WorkerBoard& board() const { return *board_; }
  // Returns how many requests are admitted and not yet answered.
  uint64_t unanswered() const { return requests_->used().requests; }

  const Config& config() const { return config_; }
  // Returns how long threads that serve a lone caller poll before they sleep.
  std::chrono::microseconds spin() const { return spin_; }
  // Says why the engine fell back from the GPU to the CPU. The text is empty if it did not.
  const std::string& no_gpu_reason() const { return no_gpu_reason_; }

  ConditionsStore& conditions() { return conditions_; }
  const ConditionsStore& conditions() const { return conditions_; }
  MessageMemory& messages() { return messages_; }
  Downloads& downloads() { return downloads_; }
  RegionPool& regions() { return pools_.regions(); }
  // Returns null if captures are off.
  const CaptureStore* captures() const { return captures_.get(); }

 private:
  void StartWorkers(Backend backend);

  const Config config_;
  const Clock::time_point started_at_ = Clock::now();

  // The constructor sets these members, and each synchronises itself.
  ConditionsStore conditions_;
  SharedPools pools_;
  MessageMemory messages_{config_};
  Downloads downloads_;
  std::unique_ptr<CaptureStore> captures_;
  std::unique_ptr<RequestHandler> requests_;
  std::unique_ptr<WorkerBoard> board_;
  std::vector<std::unique_ptr<WorkerLoop>> workers_;
  std::string no_gpu_reason_;
  std::chrono::microseconds spin_{};
  uint64_t host_memory_limit_bytes_ = 0;
  std::atomic<uint64_t> stalled_calls_ = 0;

  // Only the housekeeper uses the summary, and Stop does once the housekeeper has ended.
  std::optional<ErrorSummary> error_summary_;
  std::optional<Ticker> housekeeper_;
  std::optional<Ticker> message_check_;
};

}  // namespace levee::server
