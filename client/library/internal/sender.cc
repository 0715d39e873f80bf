#include "client/library/internal/sender.h"

#include <grpcpp/support/status_code_enum.h>

#include <algorithm>

#include <fmt/core.h>
#include "client/library/internal/channel.h"
#include "client/library/internal/process_call.h"

namespace levee::client {
namespace {

// Beyond this, a batch goes in chunks without first being tried as one message.
constexpr size_t kUnaryBytes = 8 << 20;
// From this size an event goes over all connections to its server at once.
constexpr size_t kSharedUploadBytes = 16 << 20;

// An answer gets its expected size times this margin in shared memory. One that is larger comes through the socket.
constexpr double kAnswerMargin = 1.25;
constexpr size_t kMinAnswerBytes = 64 << 10;

// One address may stand for several servers, so it is asked this often before it counts as lacking a set.
constexpr int kAttemptsWithoutConditions = 4;

// Returns whether the fault lay with the server or the way to it. Processing has no side effects, so it is safe to ask
// again.
bool IsTransient(const Attempt& attempt) {
  using grpc::StatusCode;
  return attempt.code == StatusCode::UNAVAILABLE || attempt.code == StatusCode::CANCELLED ||
         attempt.code == StatusCode::ABORTED || attempt.code == StatusCode::DEADLINE_EXCEEDED;
}

// A busy server uses the same code, but gives a hint.
bool IsTooLarge(const Attempt& attempt) {
  return !attempt.retry_after &&
         (attempt.code == grpc::StatusCode::RESOURCE_EXHAUSTED || attempt.code == grpc::StatusCode::OUT_OF_RANGE);
}

// Returns whether the server lacks the job's set of conditions, or has other contents under its name. Another server
// may have it.
bool LacksConditions(const Attempt& attempt) {
  return attempt.code == grpc::StatusCode::NOT_FOUND || attempt.code == grpc::StatusCode::FAILED_PRECONDITION;
}

class Sender {
 public:
  Sender(const ClientOptions& options, ServerPool& servers, const EventBatch& batch)
      : options_(options), servers_(servers), batch_(batch), deadline_(batch.opened + options.timeout) {}

  // A refusal for size is met with chunks, then with halves, so that it ends with the one event that causes it.
  // The events are `count` of the batch's, from `first`.
  void Deliver(size_t first, size_t count) {
    const std::optional<ArrayPart>& array = batch_.array;
    const Event range = array ? array->Range(first, count) : Event{};
    const EventList events =
        array ? EventList(range, array->events.event_bytes) : EventList(std::span(batch_.events).subspan(first, count));
    const bool in_chunks = batch_.bytes > kUnaryBytes || batch_.job->needs_stream;
    Attempt attempt = Persist(events, in_chunks);
    if (IsTooLarge(attempt) && !in_chunks) {
      attempt = Persist(events, /*in_chunks=*/true);
      if (attempt.response) batch_.job->needs_stream = true;
    }
    if (IsTooLarge(attempt) && count > 1) {
      Deliver(first, count / 2);
      Deliver(first + count / 2, count - count / 2);
      return;
    }
    answered_ |= attempt.response != nullptr;
    const auto error = attempt.response ? nullptr : std::make_shared<const CallError>(attempt.code, attempt.message);
    if (array) return (*array->done)({array->first + first, count, range.id, attempt.response, error});
    for (uint32_t i = 0; i < count; ++i) {
      const EventId id = batch_.events[first + i].id;
      batch_.callbacks[first + i](error ? Result(id, error) : Result(id, attempt.response, i));
    }
  }

  bool answered() const { return answered_; }

 private:
  // Tries until there is an answer, a refusal that asking again cannot cure, or no time left.
  Attempt Persist(EventList events, bool in_chunks) {
    std::string cause;
    ConditionsPin& pin = *batch_.job->pin;
    // Each entry counts how often a server was found to lack the conditions.
    std::vector<int> lacking(servers_.size());
    const auto preference = [&](size_t server) {
      using enum ServerPool::Preference;
      return lacking[server] >= kAttemptsWithoutConditions ? kNever : pin.IsLacking(server) ? kLastResort : kNormal;
    };
    while (const std::optional<ServerPool::Lease> lease = servers_.Acquire(deadline_, preference)) {
      const std::optional<Staging> staging = Stage(*lease, events);
      Attempt attempt = Try(*lease, events, in_chunks, staging);
      // Batches that left before the first answer came could not ask for its set.
      if (attempt.response && !pin.Accept(attempt.response->conditions_hash())) {
        attempt = {.code = grpc::StatusCode::FAILED_PRECONDITION,
                   .message = "the server answered with the conditions " + attempt.response->conditions_hash() +
                              ", and the job has " + pin.hash(),
                   .refused_by_server = true};
      }
      if (attempt.response) {
        if (attempt.sharing_failed) servers_.StopSharing(*lease);
        servers_.Answered(*lease, staging.has_value());
        LearnAnswerSize(events, attempt.response->bytes());
        return attempt;
      }
      timed_out_ |= attempt.code == grpc::StatusCode::DEADLINE_EXCEEDED;
      if (staging && !attempt.refused_by_server) staging->region().Retire();
      const CallError error = ExplainFailure(options_, lease->address, attempt.code, attempt.message);
      cause = attempt.message = error.what();
      if (attempt.retry_after) {
        servers_.Refused(*lease, std::max(*attempt.retry_after, std::chrono::milliseconds(1)));
      } else if (IsTransient(attempt)) {
        servers_.Failed(*lease, error);
      } else {
        servers_.Refused(*lease, {});
        if (!LacksConditions(attempt)) return attempt;
        pin.NoteLacking(lease->server);
        ++lacking[lease->server];
        if (std::ranges::min(lacking) >= kAttemptsWithoutConditions) return attempt;
      }
    }
    return TimedOut(cause.empty() ? servers_.last_failure() : cause);
  }

  Attempt Try(const ServerPool::Lease& lease, EventList events, bool in_chunks,
              const std::optional<Staging>& staging) const {
    ProcessCall call{batch_.job->job, batch_.job->pin->hash(), events,
                     in_chunks,       AttemptDeadline(),       options_.max_response_bytes};
    if (staging) {
      call.staging = &*staging;
    } else if (events.size() == 1 && events.bytes() >= kSharedUploadBytes && options_.connections > 1) {
      call.stripe_channels = servers_.UploadChannelsOf(lease);
    }
    return Process(lease.channel, call);
  }

  std::optional<Staging> Stage(const ServerPool::Lease& lease, EventList events) const {
    std::shared_ptr<Region> region = servers_.RegionOf(lease.server);
    if (!region) return std::nullopt;
    const double expected = batch_.job->answer_ratio * static_cast<double>(events.bytes());
    return Staging::In(std::move(region), events, static_cast<size_t>(kAnswerMargin * expected) + kMinAnswerBytes);
  }

  // The estimate rises at once with a larger answer, and falls gradually with smaller ones.
  void LearnAnswerSize(EventList events, size_t answer_bytes) const {
    const double ratio = static_cast<double>(answer_bytes) / (static_cast<double>(events.bytes()) + kMinAnswerBytes);
    batch_.job->answer_ratio = std::max(ratio, (ratio + 3 * batch_.job->answer_ratio) / 4);
  }

  // A server that hangs must leave time to ask another. That one gets all the rest, since the batch may just be slow.
  Clock::time_point AttemptDeadline() const {
    return servers_.size() == 1 || timed_out_ ? deadline_ : std::min(deadline_, Clock::now() + options_.timeout / 3);
  }

  Attempt TimedOut(const std::string& cause) const {
    return {.code = grpc::StatusCode::DEADLINE_EXCEEDED,
            .message = fmt::format("no answer within {} ms: {}", options_.timeout.count(),
                                   cause.empty() ? "earlier batches took all that time" : cause)};
  }

  const ClientOptions& options_;
  ServerPool& servers_;
  const EventBatch& batch_;
  Clock::time_point deadline_;
  bool timed_out_ = false;  // An earlier attempt ran out of time.
  bool answered_ = false;
};

}  // namespace

bool Send(const ClientOptions& options, ServerPool& servers, const EventBatch& batch) {
  Sender sender(options, servers, batch);
  sender.Deliver(0, batch.size());
  return sender.answered();
}

}  // namespace levee::client
