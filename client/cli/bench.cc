#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/job/scratch_directory.h"
#include "client/cli/job/session.h"
#include "client/cli/job/usage_meter.h"
#include "client/cli/pipelines/job_input.h"
#include "client/cli/report/error_text.h"
#include "client/cli/report/terminal.h"
#include "common/mutex.h"

namespace levee::client {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Far more than any cache holds, and little enough for any host.
constexpr size_t kMaxSampleBytes = 256 << 20;
constexpr size_t kMaxSampleEvents = 1 << 16;

// The events that are sent over and over.
struct Sample {
  std::vector<Event> events;
  size_t bytes = 0;
  Settings options;
};

class StopAtUnreadableFile : public InputListener {
 public:
  void OnNotice(const std::string& /*notice*/) override {}
  void OnFault(const FileFault& fault, const std::string& path) override { PrintProblem(FaultText(fault, path)); }
  void OnUnreadable(const std::string& message, const std::string& /*path*/) override {
    throw std::runtime_error(message);
  }
};

Sample ReadSample(const PipelineFiles& files, const std::vector<std::string>& paths, const Plan& plan) {
  StopAtUnreadableFile listener;
  JobInput input(files, paths,
                 {.options = plan.job.options,
                  .max_event_bytes = plan.catalog.max_event_bytes,
                  .names_conditions = !plan.job.conditions.empty()},
                 listener);
  Sample sample;
  while (sample.bytes < kMaxSampleBytes && sample.events.size() < kMaxSampleEvents) {
    std::optional<Event> event = input.Next();
    if (!event) break;
    if (!sample.events.empty() && input.options() != sample.options) {
      throw UsageError(EventText(event->id) + " needs other options than those before it; measure its file on its own");
    }
    sample.options = input.options();
    sample.bytes += event->bytes.size();
    sample.events.push_back(std::move(*event));
  }
  if (sample.events.empty()) throw std::runtime_error("the input has no events");
  return sample;
}

Sample GenerateSample(const PipelineFiles& files, const Plan& plan) {
  if (files.generate == nullptr) throw UsageError(fmt::format("{} has no generator; name a file", files.name));
  const ScratchDirectory scratch;
  GenerateRequest request{.path = scratch.path() / "events"};
  // An option of the job, such as a process, also says what to generate.
  request.settings = plan.job.options;
  for (const GeneratorSetting& setting : files.generator_settings)
    request.settings.emplace(setting.name, setting.default_value);
  files.generate(request);
  return ReadSample(files, {request.path}, plan);
}

// Counts the answers, in the library's threads.
class AnswerCounts {
 public:
  void Add(const Result& result) {
    ++finished;
    if (const CallError* error = result.call_error()) {
      const MutexLock lock(mutex_);
      if (unanswered++ == 0) first_error_ = error->what();
      return;
    }
    if (result.status() >= Status::kDegraded) ++damaged;
    size_t bytes = 0;
    for (const Table& table : result.tables()) {
      for (const Column& column : table.columns) bytes += column.bytes.size();
    }
    product_bytes += bytes;
  }

  std::atomic<uint64_t> finished = 0;
  std::atomic<uint64_t> unanswered = 0;
  std::atomic<uint64_t> damaged = 0;
  std::atomic<uint64_t> product_bytes = 0;

  std::string first_error() const {
    const MutexLock lock(mutex_);
    return first_error_;
  }

 private:
  mutable Mutex mutex_{LockRank::kBenchTotals};
  std::string first_error_ LEVEE_GUARDED_BY(mutex_);
};

// Whether the events that are still out would, at the rate so far, take more than a quarter of the duration.
bool IsFarAhead(uint64_t sent, uint64_t finished, Seconds elapsed, Seconds duration) {
  constexpr uint64_t kFewEvents = 64;
  return sent - finished > kFewEvents &&
         static_cast<double>(sent - finished) * elapsed > static_cast<double>(finished) * duration / 4;
}

// Sends as fast as the answers allow. The time runs until the last answer.
Grid MeasureThroughput(Client& client, const Submitter& submitter, const Sample& sample, Seconds duration) {
  AnswerCounts answers;
  uint64_t events = 0;
  uint64_t bytes = 0;
  const Clock::time_point start = Clock::now();
  do {
    const Event& event = sample.events[events++ % sample.events.size()];
    bytes += event.bytes.size();
    submitter.Submit(event, [&answers](const Result& result) { answers.Add(result); });
    while (IsFarAhead(events, answers.finished, Clock::now() - start, duration))
      std::this_thread::sleep_for(std::chrono::microseconds(50));
  } while (answers.unanswered == 0 && Clock::now() - start < duration);
  client.Wait();
  const double seconds = Seconds(Clock::now() - start).count();
  if (answers.unanswered > 0)
    throw std::runtime_error(Counted(answers.unanswered, "event") + " had no answer: " + answers.first_error());
  const auto rate = [seconds](uint64_t amount) { return static_cast<double>(amount) / seconds; };
  return {{"Throughput", fmt::format("{:.0f} events/s, {:.1f} MB/s in, {:.1f} MB/s out", rate(events),
                                     rate(bytes) / 1e6, rate(answers.product_bytes) / 1e6)},
          {"", fmt::format("{} in {:.2f} s, all answered, {} degraded or failed", Counted(events, "event"), seconds,
                           answers.damaged.load())}};
}

std::string MeasureLatency(const Submitter& submitter, const Sample& sample, Seconds duration) {
  std::vector<double> microseconds;
  const Clock::time_point start = Clock::now();
  do {
    const Clock::time_point sent = Clock::now();
    const Result result = submitter.Submit(sample.events[microseconds.size() % sample.events.size()]).get();
    if (result.call_error() != nullptr) throw CallError(*result.call_error());
    microseconds.push_back(1e6 * Seconds(Clock::now() - sent).count());
  } while (Clock::now() - start < duration);
  std::ranges::sort(microseconds);
  const auto percentile = [&](size_t percent) { return microseconds[(microseconds.size() - 1) * percent / 100]; };
  return fmt::format("median {:.0f} us, 99th percentile {:.0f} us, longest {:.0f} us, over {}", percentile(50),
                     percentile(99), percentile(100), Counted(microseconds.size(), "event"));
}

}  // namespace

Exit Bench(const BenchArguments& arguments) {
  const PipelineFiles& files = FindPipelineFiles(arguments.pipeline);
  const Session session(arguments.target, arguments.conditions);
  Plan plan = session.MakePlan(std::string(files.name), arguments.tables, arguments.options);
  const Sample sample =
      arguments.files.empty() ? GenerateSample(files, plan) : ReadSample(files, arguments.files, plan);
  plan.job.options = sample.options;
  fmt::print("{}: {} {}, {} each on average, sent over and over\n", files.name, Counted(sample.events.size(), "event"),
             arguments.files.empty() ? "from the generator" : "from the input",
             ByteText(sample.bytes / sample.events.size()));

  Client client(plan.client);
  const Submitter submitter = client.Open(plan.job);
  const Seconds duration(arguments.seconds);
  MeasureThroughput(client, submitter, sample, duration / 10);  // Opens the connections and their windows.
  Grid grid;
  UsageMeter meter(session);
  if (!arguments.latency_only) {
    meter.Start();
    grid = MeasureThroughput(client, submitter, sample, duration);
    meter.Stop();
  }
  grid.push_back(
      {"One at a time", MeasureLatency(submitter, sample, arguments.latency_only ? duration : duration / 4)});
  for (const ServerCounts& server : client.counts()) {
    grid.push_back({server.address, fmt::format("{} answered, {} refused or failed and sent again",
                                                Counted(server.answered_calls, "call"), server.failed_calls)});
  }
  PrintGrid(grid);
  if (!arguments.latency_only) {
    const size_t event_bytes = std::max<size_t>(sample.bytes / sample.events.size(), 1);
    meter.PrintBottlenecks(arguments.target, std::max<size_t>(plan.client.max_bytes_in_flight / event_bytes, 1));
  }
  return Exit::kOk;
}

}  // namespace levee::client
