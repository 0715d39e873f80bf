#include <fmt/format.h>

#include <deque>
#include <numeric>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/job/interrupt.h"
#include "client/cli/job/job_output.h"
#include "client/cli/job/job_submitter.h"
#include "client/cli/job/session.h"
#include "client/cli/pipelines/job_input.h"
#include "client/cli/report/error_text.h"
#include "client/cli/report/error_words.h"
#include "client/cli/report/progress.h"
#include "client/cli/report/summary.h"
#include "kernels/errors/error_kinds.h"

namespace levee::client {
namespace {

// Results are written in the order of the input, so those that come early have to wait. This bounds how many.
constexpr size_t kMaxWaitingEvents = 1 << 16;
constexpr size_t kMaxProblems = 1000;  // The manifest lists so many.

class Submission : public InputListener {
 public:
  Submission(const SubmitArguments& arguments, const PipelineFiles& files, const Plan& plan, JobOutput* output)
      : arguments_(arguments),
        files_(files),
        plan_(plan),
        summary_(plan.catalog),
        output_(output),
        input_(files, arguments.files,
               {.options = arguments.options,
                .max_event_bytes = plan.catalog.max_event_bytes,
                .names_conditions = !arguments.conditions.empty()},
               *this),
        submitter_(plan, files) {
    if (output_ != nullptr || !arguments.tables.empty() || arguments.strict) return;
    submitter_.FallBackWithoutConditions([this](const EventId& id) {
      OnNotice(fmt::format("run {} has no calibration (no_conditions), so the summary shows only its {} and errors. {}",
                           id.run, files_.table_without_conditions, FindError(ErrorKind::kNoConditions)->advice));
    });
  }

  Exit Run() {
    const auto started = std::chrono::steady_clock::now();
    if (output_ != nullptr && output_->resumed()) Resume(*output_->resumed());
    SendAll();
    while (!waiting_.empty()) TakeOldest();
    Write([](JobOutput& output) { output.Drain(); });
    const bool missed = (arguments_.choice.run || arguments_.choice.event) && events() == 0;
    ReportShortfalls(missed);
    progress_.Clear();
    // A slip in a file's name or in an option leaves no empty tables behind.
    const bool has_outcome =
        events() > 0 || WasInterrupted() || (input_.read_a_whole_file() && unanswered_ == 0 && !missed);
    if (has_outcome && !output_failed_)
      Conclude(std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count());
    if (exit_ != Exit::kOk) return exit_;
    return arguments_.strict && events(Status::kDegraded) + events(Status::kFailed) > 0 ? Exit::kStrict : Exit::kOk;
  }

  void OnNotice(const std::string& notice) override {
    progress_.Clear();
    PrintProblem(notice);
  }

  void OnFault(const FileFault& fault, const std::string& path) override {
    Record(fault, path);
    if (fault.loses_input) Report(FaultText(fault, path));
  }

  void OnUnreadable(const std::string& message, const std::string& path) override {
    if (WasInterrupted()) return;
    Record({{.kind = ErrorKind::kFileUnreadable}}, path);
    Report(message);
  }

 private:
  struct Sent {
    std::future<Result> result;
    size_t bytes;
    EventOrigin origin;
    // The first event that is sent while an input is read says how many inputs and events came before that one.
    std::optional<std::pair<size_t, uint64_t>> done_before;
  };

  // The first event with the number that --event gives is kept, to show its errors in place.
  struct Shown {
    Event event;
    Settings options;
    std::optional<Result> result;
  };

  void Resume(const Checkpoint& earlier) {
    current_input_ = earlier.manifest.inputs.size();
    earlier_events_ = earlier.manifest.events;
    fmt::print("Resuming after {} of {}, with {}. The summary counts only the rest.\n", current_input_,
               Counted(arguments_.files.size(), "input"), Counted(events(), "event"));
    for (const std::string& problem : earlier.manifest.problems) {
      OnNotice(problem);
      exit_ = Exit::kIncomplete;
    }
    input_.Skip(current_input_, earlier.events_read);
  }

  // These two include the events of the job that this one resumes.
  uint64_t events() const { return std::reduce(earlier_events_.begin(), earlier_events_.end(), summary_.events()); }
  uint64_t events(Status status) const {
    return earlier_events_.at(static_cast<size_t>(status)) + summary_.events(status);
  }

  bool stopping() const { return unanswered_ > 0 || output_failed_ || WasInterrupted(); }

  void Report(const std::string& problem) {
    OnNotice(problem);
    if (output_ != nullptr && output_->problems.size() < kMaxProblems) output_->problems.push_back(problem);
    if (exit_ == Exit::kOk) exit_ = Exit::kIncomplete;
  }

  void ReportShortfalls(bool missed) {
    if (WasInterrupted()) Report("interrupted; the rest of the input was not sent");
    if (unanswered_ > 0) Report(Counted(unanswered_, "event") + " had no answer, and no more were sent");
    if (missed && (input_.read_a_whole_file() || input_.events_read() > 0) && !stopping()) {
      Report(NoSuchEventText(arguments_.choice, input_.events_read()));
    }
    if (events() > 0 && events(Status::kFailed) == events()) Report("every event failed" + summary_.CommonestFailure());
  }

  void SendAll() {
    const InterruptibleReading interruptible;
    while (!stopping()) {
      std::optional<Event> event = input_.Next();
      if (output_ != nullptr) output_->Reach(input_.input());
      if (!event || WasInterrupted()) return;
      if (event->id.run == 0 && arguments_.assumed_run != 0)
        event->id = {arguments_.assumed_run, arguments_.assumed_lumi, event->id.event};
      if (arguments_.choice.Has(event->id)) Send(std::move(*event));
      progress_.Show(input_.stored_bytes_read(), input_.stored_bytes(), summary_.events());
    }
  }

  void Send(Event event) {
    const size_t bytes = event.bytes.size();
    if (arguments_.choice.event && !shown_) shown_ = {event, input_.options()};
    waiting_.push_back({submitter_.Submit(std::move(event), input_.options()),
                        bytes,
                        {input_.events_read() - 1, input_.input_of_event()}});
    if (std::exchange(current_input_, input_.input()) != input_.input())
      waiting_.back().done_before = {input_.input(), input_.events_before_input()};
    waiting_bytes_ += bytes;
    if (input_.options() != last_options_)
      Write([this](JobOutput& output) { output.AddOptionsOfFile(last_options_ = input_.options()); });
    while (!waiting_.empty() && (IsFull() || IsOldestReady())) TakeOldest();
  }

  bool IsFull() const {
    return waiting_.size() >= kMaxWaitingEvents || waiting_bytes_ >= plan_.client.max_bytes_in_flight;
  }

  bool IsOldestReady() const {
    return waiting_.front().result.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  void TakeOldest() {
    Sent sent = std::move(waiting_.front());
    waiting_.pop_front();
    waiting_bytes_ -= sent.bytes;
    if (sent.done_before && unanswered_ == 0)
      Write([&](JobOutput& output) { output.MarkDone(sent.done_before->first, sent.done_before->second); });
    const Result result = sent.result.get();
    if (const CallError* error = result.call_error()) {
      constexpr int kInvalidArgument = 3;  // gRPC has this code for a request that is wrong in itself.
      if (unanswered_++ > 0) return;
      Report(EventText(result.id()) + ": " + error->what());
      if (error->code() == kInvalidArgument) exit_ = Exit::kUsage;
      return;
    }
    if (shown_ && !shown_->result && unanswered_ == 0) shown_->result = result;
    summary_.Add(result);
    Write([&](JobOutput& output) { output.Add(result, sent.origin); });
  }

  // The fault's row comes after those of the events before it.
  void Record(const FileFault& fault, const std::string& path) {
    while (!waiting_.empty()) TakeOldest();
    summary_.Add(fault, path);
    if (output_ != nullptr) output_->Reach(input_.input());
    if (std::exchange(current_input_, input_.input()) != input_.input() && !stopping())
      Write([&](JobOutput& output) { output.MarkDone(input_.input(), input_.events_before_input()); });
    Write([&](JobOutput& output) { output.Add(fault, std::min(input_.input(), arguments_.files.size() - 1)); });
  }

  template <class Step>
  void Write(Step step) {
    if (output_ == nullptr || output_failed_) return;
    try {
      step(*output_);
    } catch (const std::runtime_error& error) {
      output_failed_ = true;
      Report(std::string(error.what()) + "; no table was written, and earlier ones are unchanged");
    }
  }

  void Conclude(double seconds) {
    const std::string written = output_ != nullptr ? output_->Commit(exit_ == Exit::kOk, stopping()).string() : "";
    if (written != arguments_.out) PrintProblem(IncompleteText(arguments_.out, written));
    summary_.PrintOutcome(files_.name, seconds);
    if (output_ != nullptr) {
      fmt::print("Written to {}:\n", Printable(written));
      summary_.PrintCounts();
    } else {
      summary_.PrintProducts();
      summary_.PrintErrors();
    }
    if (!shown_ || !shown_->result || shown_->result->error_count() == 0) return;
    fmt::print("\nThe errors of {}, in place:\n", EventText(shown_->event.id));
    PrintErrorsInPlace(shown_->result->errors(), shown_->event.bytes, files_, shown_->options);
  }

  const SubmitArguments& arguments_;
  const PipelineFiles& files_;
  const Plan& plan_;
  Summary summary_;
  JobOutput* output_;  // The output is null without --out.
  std::array<uint64_t, 4> earlier_events_{};
  size_t current_input_ = 0;  // This input was being read at the last event that was sent, or the last fault.
  Settings last_options_;
  Progress progress_;
  JobInput input_;
  JobSubmitter submitter_;
  std::optional<Shown> shown_;
  std::deque<Sent> waiting_;
  size_t waiting_bytes_ = 0;
  uint64_t unanswered_ = 0;
  bool output_failed_ = false;
  Exit exit_ = Exit::kOk;
};

}  // namespace

Exit Submit(const SubmitArguments& arguments) {
  const PipelineFiles& files = FindPipelineFiles(arguments.pipeline);
  const Session session(arguments.target, arguments.conditions);
  Plan plan = session.MakePlan(std::string(files.name), arguments.tables, arguments.options, files.table_of_every_job);
  std::optional<JobOutput> output;
  if (!arguments.out.empty()) output.emplace(arguments, files, session, plan);
  return Submission(arguments, files, plan, output ? &*output : nullptr).Run();
}

}  // namespace levee::client
