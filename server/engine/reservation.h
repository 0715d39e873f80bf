// A transport holds a Reservation while a request's bytes arrive, and then a PendingRequest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include "server/admission/incoming_request.h"
#include "server/engine/counters.h"
#include "server/scheduling/scheduler.h"

namespace levee::server {

using Answer = Expected<std::shared_ptr<const Reply>>;
using AnswerCallback = std::function<void(const Answer&)>;

// A Reservation holds the memory of an admitted request. If it is destroyed without having been submitted, the memory
// goes back, and the request is counted as refused: for the last reason that one of its methods gave, and else as
// cancelled.
class Reservation {
 public:
  Reservation(std::unique_ptr<IncomingRequest> request, Uploads& uploads, Counters& counters)
      : request_(std::move(request)), uploads_(uploads), counters_(counters) {}
  Reservation(Reservation&&) = default;
  ~Reservation() {
    if (request_) counters_.CountRefusal(request_->item().job.pipeline, reason_);
  }

  uint64_t data_bytes() const { return request_->item().data_bytes; }

  // IncomingRequest describes these three ways to bring the bytes.
  Expected<void> Write(std::span<const std::byte> bytes) { return Noted(request_->Write(bytes)); }
  Expected<void> Fill(const std::function<Expected<void>(std::span<std::byte>)>& fill) {
    return Noted(request_->Fill(fill));
  }
  Expected<std::string> OpenUpload(std::function<void()> on_progress) {
    return Noted(request_->OpenUpload(uploads_, std::move(on_progress)));
  }
  // Sets the reason under which the request is counted when the reservation is dropped.
  void Reject(Reason reason) { reason_ = reason; }

 private:
  friend class RequestHandler;

  template <class T>
  Expected<T> Noted(Expected<T> result) {
    if (!result) reason_ = result.error().reason;
    return result;
  }

  std::unique_ptr<IncomingRequest> request_;
  Uploads& uploads_;
  Counters& counters_;
  Reason reason_ = Reason::kCancelled;
};

// A PendingRequest stands for a submitted request. Destroying it cancels the request, unless that is answered already.
// The answer can then come in the same thread, so no lock that the answer needs may be held.
class PendingRequest {
 public:
  PendingRequest() = default;
  PendingRequest(Scheduler& scheduler, const WorkItemPtr& item) : scheduler_(&scheduler), item_(item) {}
  PendingRequest(PendingRequest&&) = default;
  // Assignment cancels the request that was held before.
  PendingRequest& operator=(PendingRequest other) {
    std::swap(scheduler_, other.scheduler_);
    std::swap(item_, other.item_);
    return *this;
  }
  ~PendingRequest() {
    const WorkItemPtr item = item_.lock();
    if (!item) return;
    // A caller that gives up at its deadline does so by its own clock, which started a little before ours.
    constexpr Milliseconds kClockSlack{5};
    const bool expired = item->deadline != kNever && Clock::now() + kClockSlack >= item->deadline;
    scheduler_->Cancel(*item, expired ? Refusal{Reason::kExpired, "the deadline passed"}
                                      : Refusal{Reason::kCancelled, "the caller cancelled the request"});
  }

  // Lets the request run to its answer, even if this object is destroyed.
  void Detach() { item_.reset(); }

 private:
  Scheduler* scheduler_ = nullptr;
  std::weak_ptr<const WorkItem> item_;
};

}  // namespace levee::server
