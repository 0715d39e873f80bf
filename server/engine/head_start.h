// Runs the pieces of one large event as they arrive, each as a request of its own, and joins their answers. Whatever
// goes wrong with a piece, the event then runs whole, so its answer never depends on how it arrived.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "server/engine/counters.h"
#include "server/engine/scheduler.h"

namespace levee::server {

// Safe in any thread.
class HeadStart : public std::enable_shared_from_this<HeadStart> {
 public:
  HeadStart(std::unique_ptr<Cutter> cutter, Scheduler& scheduler, Quarantine& quarantine)
      : cutter_(std::move(cutter)), scheduler_(scheduler), quarantine_(quarantine) {}

  // The first `bytes` of the event are there.
  void Advance(const Request& whole, uint64_t bytes);
  // Starts no more pieces, and drops those that wait. With a refusal, the whole request is not to run either.
  void GiveUp(std::optional<Refusal> refusal = {});
  // For after the last Advance. Calls `then`, possibly at once, when no piece reads the event any more.
  void WhenIdle(std::function<void()> then);
  // Once it is idle, gives the request its reply or its refusal. Returns false if the event has to run whole.
  bool Settle(Request& whole, Counters& counters);

 private:
  struct Piece {
    RequestPtr request;
    std::shared_ptr<const Reply> reply;
  };

  void OnAnswer(size_t index, const Answer& answer);

  std::mutex mutex_;  // It is never held while the scheduler is called.
  const std::unique_ptr<Cutter> cutter_;
  Scheduler& scheduler_;
  Quarantine& quarantine_;
  std::vector<uint64_t> ends_;
  std::vector<Piece> pieces_;
  size_t running_ = 0;
  bool given_up_ = false;
  std::optional<Refusal> refusal_;
  std::function<void()> then_;
};

}  // namespace levee::server
