#include "client/library/client.h"

#include <stdexcept>
#include <thread>
#include <utility>

#include <fmt/core.h>
#include "client/library/internal/batch_queue.h"
#include "client/library/internal/response.h"
#include "client/library/internal/sender.h"
#include "client/library/internal/server_pool.h"

namespace levee::client {
namespace {

constexpr int kMaxConnections = 64;
constexpr size_t kMaxServers = 64;
// The ids and sizes of this many events still fit the smallest message.
constexpr size_t kMaxBatchEvents = 32768;

ClientOptions Checked(ClientOptions options) {
  const auto require = [](bool holds, const std::string& rule) {
    if (!holds) throw std::invalid_argument(rule);
  };
  require(options.make_channel || (!options.servers.empty() && options.servers.size() <= kMaxServers),
          fmt::format("a client takes 1 to {} servers", kMaxServers));
  require(options.connections >= 1 && options.connections <= kMaxConnections,
          fmt::format("a client takes 1 to {} connections to a server", kMaxConnections));
  require(options.batch_events >= 1 && options.batch_events <= kMaxBatchEvents,
          fmt::format("a batch takes 1 to {} events", kMaxBatchEvents));
  require(options.timeout.count() > 0 && options.timeout <= std::chrono::hours(24),
          "the timeout must be 1 ms to a day");
  require(options.batch_delay < options.timeout, "the delay of a batch must be shorter than the timeout");
  return options;
}

void CopyUnlessOwned(std::span<const std::byte>& bytes, std::shared_ptr<const void>& owner) {
  if (owner) return;
  auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  bytes = *copy;
  owner = std::move(copy);
}

}  // namespace

struct Client::State {
  explicit State(ClientOptions given) : options(Checked(std::move(given))), queue(options), servers(options) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { queue.Close(); }

  void SendUntilClosed() {
    while (const std::optional<EventBatch> batch = queue.Pop()) {
      queue.Finish(*batch, Send(options, servers, *batch));
    }
  }

  const ClientOptions options;
  BatchQueue queue;
  ServerPool servers;
  std::vector<std::jthread> senders;  // The threads are declared last, so that they end before what they use.
};

void Submitter::Submit(Event event, Callback done) const {
  CopyUnlessOwned(event.bytes, event.owner);
  queue_->Push(job_, std::move(event), std::move(done));
}

void Submitter::SubmitArray(EventArray events, RangeCallback done) const {
  if (events.event_bytes == 0 || events.bytes.size() % events.event_bytes != 0) {
    throw std::invalid_argument(fmt::format("an array of {} bytes is no whole number of events of {} bytes",
                                            events.bytes.size(), events.event_bytes));
  }
  const auto shared_done = std::make_shared<const RangeCallback>(std::move(done));
  for (size_t first = 0; !events.bytes.empty();) {
    const size_t count = std::min(events.bytes.size() / events.event_bytes, queue_->EventsPerBatch(events.event_bytes));
    ArrayPart part{events, first, shared_done};
    part.events.bytes = events.bytes.first(count * events.event_bytes);
    CopyUnlessOwned(part.events.bytes, part.events.owner);
    queue_->Push(job_, std::move(part));
    first += count;
    events.first.event += count;
    events.bytes = events.bytes.subspan(count * events.event_bytes);
  }
}

std::future<Result> Submitter::Submit(Event event) const {
  auto promise = std::make_shared<std::promise<Result>>();
  std::future<Result> future = promise->get_future();
  Submit(std::move(event), [promise = std::move(promise)](const Result& result) { promise->set_value(result); });
  return future;
}

Client::Client(ClientOptions options) : state_(std::make_unique<State>(std::move(options))) {
  const size_t calls = state_->queue.max_calls();
  for (size_t i = 0; i < calls; ++i) state_->senders.emplace_back([state = state_.get()] { state->SendUntilClosed(); });
}

Client::~Client() { Wait(); }

Submitter Client::Open(Job job) {
  auto open = std::make_shared<OpenJob>();
  open->pin = std::make_shared<ConditionsPin>(job.conditions_hash);
  open->job = std::move(job);
  return {state_->queue, std::move(open)};
}

Submitter Client::OpenPart(const Submitter& whole, Job part) {
  Submitter submitter = Open(std::move(part));
  submitter.job_->pin = whole.job_->pin;
  return submitter;
}

Buffer Client::Allocate(size_t bytes) {
  for (size_t server = 0; server < state_->servers.size(); ++server) {
    const std::shared_ptr<Region> region = state_->servers.RegionOf(server);
    if (const auto piece = region ? region->Take(bytes) : nullptr) return {piece->bytes(), piece};
  }
  const Block block(bytes);
  return {{block.data.get(), bytes}, block.data};
}

void Client::Wait() { state_->queue.WaitUntilIdle(); }

std::vector<ServerCounts> Client::counts() const { return state_->servers.counts(); }

}  // namespace levee::client
