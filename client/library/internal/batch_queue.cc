#include "client/library/internal/batch_queue.h"

#include <algorithm>
#include <utility>

#include "client/library/internal/channel.h"

namespace levee::client {
namespace {

// What an event takes beside its bytes, so that empty events are bounded too.
constexpr size_t kEventOverhead = 256;
// One call of a connection is on the wire while the server works on the other.
constexpr size_t kMinCallsPerConnection = 2;

thread_local bool is_sending_thread = false;

}  // namespace

BatchQueue::BatchQueue(const ClientOptions& options)
    : options_(options),
      window_(options.timeout),
      calls_(AddressesOf(options).size() * static_cast<size_t>(options.connections) * kMinCallsPerConnection) {}

size_t BatchQueue::max_calls() const {
  const MutexLock lock(mutex_);
  return calls_.most();
}

void BatchQueue::Push(const std::shared_ptr<OpenJob>& job, Event event, Callback done) {
  bool changed = false;
  {
    const MutexLock lock(mutex_);
    Admit(1, event.bytes.size());
    changed = Add(job, std::move(event), std::move(done)) && sending_ < calls_.size();
  }
  if (changed) batch_due_.notify_one();
}

void BatchQueue::Push(const std::shared_ptr<OpenJob>& job, ArrayPart part) {
  const size_t bytes = part.events.bytes.size();
  {
    const MutexLock lock(mutex_);
    Admit(part.size(), bytes);
    waiting_.push_back({.job = job, .opened = Clock::now(), .bytes = bytes, .full = true, .array = std::move(part)});
  }
  batch_due_.notify_one();
}

size_t BatchQueue::EventsPerBatch(size_t event_bytes) const {
  const MutexLock lock(mutex_);
  return std::max<size_t>(std::min({options_.batch_bytes / event_bytes, options_.batch_events, window_.size()}), 1);
}

// Those that wait go in turn, or a steady flow of small events would keep a large one out for good.
void BatchQueue::Admit(size_t events, size_t bytes) {
  const size_t cost = bytes + events * kEventOverhead;
  if (!is_sending_thread) {
    const uint64_t ticket = tickets_++;
    space_freed_.wait(mutex_, [&]() LEVEE_REQUIRES(mutex_) {
      const bool fits =
          in_flight_ + cost <= options_.max_bytes_in_flight && events_in_flight_ + events <= window_.size();
      return turn_ == ticket && (in_flight_ == 0 || fits);
    });
    if (++turn_ != tickets_) space_freed_.notify_all();
  }
  in_flight_ += cost;
  events_in_flight_ += events;
}

bool BatchQueue::Add(const std::shared_ptr<OpenJob>& job, Event event, Callback done) {
  const auto last = std::find_if(waiting_.rbegin(), waiting_.rend(), [&](const EventBatch& b) { return b.job == job; });
  EventBatch* batch = last == waiting_.rend() ? nullptr : &*last;
  if (batch != nullptr && batch->bytes + event.bytes.size() > options_.batch_bytes) batch->full = true;
  if (batch == nullptr || batch->full) batch = &waiting_.emplace_back(EventBatch{job, Clock::now()});
  batch->bytes += event.bytes.size();
  batch->events.push_back(std::move(event));
  batch->callbacks.push_back(std::move(done));
  batch->full = batch->bytes >= options_.batch_bytes || batch->events.size() >= options_.batch_events;
  return batch->full || batch->events.size() == 1;
}

std::optional<EventBatch> BatchQueue::Pop() {
  is_sending_thread = true;
  const MutexLock lock(mutex_);
  for (;;) {
    batch_due_.wait(
        mutex_, [this]() LEVEE_REQUIRES(mutex_) { return closed_ || (!waiting_.empty() && sending_ < calls_.size()); });
    if (waiting_.empty()) return std::nullopt;
    const Clock::time_point oldest_due = waiting_.front().opened + options_.batch_delay;
    const bool take_oldest = sending_ == 0 || closed_ || Clock::now() >= oldest_due;
    const auto due = take_oldest ? waiting_.begin() : std::ranges::find_if(waiting_, &EventBatch::full);
    if (due == waiting_.end()) {
      batch_due_.wait_until(mutex_, oldest_due);
      continue;
    }
    EventBatch batch = std::move(*due);
    waiting_.erase(due);
    ++sending_;
    batch.sent = Clock::now();
    if (!waiting_.empty() && sending_ < calls_.size()) batch_due_.notify_one();
    return batch;
  }
}

void BatchQueue::Finish(const EventBatch& batch, bool answered) {
  {
    const MutexLock lock(mutex_);
    in_flight_ -= batch.bytes + batch.size() * kEventOverhead;
    if (answered) {
      const Clock::time_point now = Clock::now();
      window_.Learn(batch.size(), now - batch.opened, events_in_flight_);
      calls_.Learn(now - batch.sent, sending_);
    }
    events_in_flight_ -= batch.size();
    --sending_;
  }
  space_freed_.notify_all();
}

void BatchQueue::WaitUntilIdle() {
  const MutexLock lock(mutex_);
  space_freed_.wait(mutex_, [this]() LEVEE_REQUIRES(mutex_) { return in_flight_ == 0; });
}

void BatchQueue::Close() {
  {
    const MutexLock lock(mutex_);
    closed_ = true;
  }
  batch_due_.notify_all();
}

}  // namespace levee::client
