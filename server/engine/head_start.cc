#include "server/engine/head_start.h"

#include <algorithm>
#include <utility>

namespace levee::server {

void HeadStart::Advance(const Request& whole, uint64_t bytes) {
  std::unique_lock lock(mutex_);
  if (given_up_) return;
  bool goes_on = cutter_->Advance(whole.BytesOf(0).first(bytes), ends_);
  std::vector<RequestPtr> fresh;
  for (size_t index = pieces_.size(); goes_on && index < ends_.size(); ++index) {
    const uint64_t start = index == 0 ? 0 : ends_[index - 1];
    auto piece = std::make_shared<Request>(whole, Extent{start, ends_[index] - start});
    goes_on = !quarantine_.Has(whole.job.pipeline, piece->BytesOf(0));
    if (!goes_on) break;
    piece->on_answer = [self = shared_from_this(), index](const Answer& answer) { self->OnAnswer(index, answer); };
    pieces_.push_back({piece});
    fresh.push_back(std::move(piece));
  }
  running_ += fresh.size();
  lock.unlock();
  for (const RequestPtr& piece : fresh) scheduler_.Submit(piece, {});
  if (!goes_on) GiveUp();
}

void HeadStart::GiveUp(std::optional<Refusal> refusal) {
  std::unique_lock lock(mutex_);
  if (!refusal_) refusal_ = std::move(refusal);
  given_up_ = true;
  const std::vector<Piece> pieces = std::exchange(pieces_, {});
  lock.unlock();
  for (const Piece& piece : pieces) scheduler_.Cancel(piece.request, {Reason::kCancelled, "it is not needed"});
}

void HeadStart::OnAnswer(size_t index, const Answer& answer) {
  const auto* reply = std::get_if<std::shared_ptr<const Reply>>(&answer);
  if (reply == nullptr || (*reply)->has_errors()) GiveUp();
  std::unique_lock lock(mutex_);
  if (!given_up_) pieces_[index].reply = *reply;
  const std::function<void()> then = --running_ == 0 ? std::exchange(then_, nullptr) : nullptr;
  lock.unlock();
  if (then) then();
}

void HeadStart::WhenIdle(std::function<void()> then) {
  std::unique_lock lock(mutex_);
  if (running_ > 0) {
    then_ = std::move(then);
    return;
  }
  lock.unlock();
  then();
}

bool HeadStart::Settle(Request& whole, Counters& counters) {
  const std::lock_guard lock(mutex_);
  const std::vector<Piece> pieces = std::exchange(pieces_, {});
  whole.refusal = refusal_;
  if (std::exchange(given_up_, true)) return refusal_.has_value();

  BufferDemands demands{};
  std::vector<std::shared_ptr<const Reply>> replies;
  for (const Piece& piece : pieces) {
    for (int buffer = 0; buffer < kMaxBuffers; ++buffer) {
      uint64_t& demand = demands.at(buffer);
      const uint64_t own = piece.request->demands.at(buffer);
      demand = cutter_->AddsUp(buffer) ? demand + own : std::max(demand, own);
      if (demand > whole.job.task.capacity.at(buffer)) return false;
    }
    replies.push_back(piece.reply);
  }
  std::shared_ptr<Reply> joined = Join(std::move(replies));
  if (joined->whole_size() > whole.max_response_bytes) return false;
  whole.reply = std::move(joined);
  whole.parts.emplace_back(0).AddEvent({}, KnownFaults());
  counters.CountJoined(whole.job.pipeline, demands, pieces.back().request->queue_seconds);
  return true;
}

}  // namespace levee::server
