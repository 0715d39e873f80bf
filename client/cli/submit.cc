#include <fmt/format.h>

#include <deque>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/job/interrupt.h"
#include "client/cli/job/job_submitter.h"
#include "client/cli/job/output_directory.h"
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
  Submission(const SubmitArguments& arguments, const PipelineFiles& files, const Plan& plan)
      : arguments_(arguments),
        files_(files),
        plan_(plan),
        summary_(plan.catalog),
        input_(files, arguments.files,
               {.options = arguments.options,
                .max_event_bytes = plan.catalog.max_event_bytes,
                .names_conditions = !arguments.conditions.empty()},
               *this),
        submitter_(plan, files) {
    if (!arguments.out.empty()) OpenOutput();
    if (output_ || !arguments.tables.empty() || arguments.strict) return;
    submitter_.FallBackWithoutConditions([this](const EventId& id) {
      OnNotice(fmt::format("run {} has no calibration (no_conditions), so the summary shows only its {} and errors. {}",
                           id.run, files_.table_without_conditions, FindError(ErrorKind::kNoConditions)->advice));
    });
  }

  Exit Run() {
    const auto started = std::chrono::steady_clock::now();
    SendAll();
    while (!waiting_.empty()) TakeOldest();
    const bool missed = (arguments_.choice.run || arguments_.choice.event) && summary_.events() == 0;
    ReportShortfalls(missed);
    progress_.Clear();
    // A slip in a file's name or in an option leaves no empty tables behind.
    const bool has_outcome =
        summary_.events() > 0 || WasInterrupted() || (input_.read_a_whole_file() && unanswered_ == 0 && !missed);
    if (has_outcome && !output_failed_)
      Conclude(std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count());
    if (exit_ != Exit::kOk) return exit_;
    return arguments_.strict && summary_.events(Status::kDegraded) + summary_.events(Status::kFailed) > 0
               ? Exit::kStrict
               : Exit::kOk;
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
    uint64_t entry;
  };

  // The first event with the number that --event gives is kept, to show its errors in place.
  struct Shown {
    Event event;
    Settings options;
    std::optional<Result> result;
  };

  void OpenOutput() {
    Manifest& manifest =
        output_.emplace(arguments_.out, arguments_.format, plan_.catalog, files_, arguments_.files).manifest();
    for (const auto& [name, value] : arguments_.options) manifest.options[name] = value;
    manifest.choice = arguments_.choice;
    digests_.emplace(arguments_.files);
  }

  bool stopping() const { return unanswered_ > 0 || output_failed_ || WasInterrupted(); }

  void Report(const std::string& problem) {
    OnNotice(problem);
    if (output_ && output_->manifest().problems.size() < kMaxProblems) output_->manifest().problems.push_back(problem);
    if (exit_ == Exit::kOk) exit_ = Exit::kIncomplete;
  }

  void ReportShortfalls(bool missed) {
    if (WasInterrupted()) Report("interrupted; the rest of the input was not sent");
    if (unanswered_ > 0) Report(Counted(unanswered_, "event") + " had no answer, and no more were sent");
    if (missed && (input_.read_a_whole_file() || input_.events_read() > 0) && !stopping()) {
      Report(NoSuchEventText(arguments_.choice, input_.events_read()));
    }
    if (summary_.events() > 0 && summary_.events(Status::kFailed) == summary_.events())
      Report("every event failed" + summary_.CommonestFailure());
  }

  void SendAll() {
    const InterruptibleReading interruptible;
    while (!stopping()) {
      std::optional<Event> event = input_.Next();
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
    waiting_.push_back({submitter_.Submit(std::move(event), input_.options()), bytes, input_.events_read() - 1});
    waiting_bytes_ += bytes;
    if (output_ && input_.options() != last_options_)
      output_->manifest().AddOptionsOfFile(last_options_ = input_.options());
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
    Write(result, sent.entry);
  }

  // The fault's row comes after those of the events before it.
  void Record(const FileFault& fault, const std::string& path) {
    while (!waiting_.empty()) TakeOldest();
    summary_.Add(fault, path);
    Write(fault);
  }

  template <class... Arguments>
  void Write(const Arguments&... arguments) {
    if (!output_ || output_failed_) return;
    try {
      output_->Add(arguments...);
    } catch (const std::runtime_error& error) {
      output_failed_ = true;
      Report(std::string(error.what()) + "; no table was written, and earlier ones are unchanged");
    }
  }

  void Conclude(double seconds) {
    if (output_ && digests_) output_->manifest().inputs = digests_->Finish(/*wait=*/!WasInterrupted());
    const std::string written = output_ ? output_->Commit(exit_ == Exit::kOk).string() : "";
    if (written != arguments_.out) PrintProblem(IncompleteText(arguments_.out, written));
    summary_.PrintOutcome(files_.name, seconds);
    if (output_) {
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
  std::optional<OutputDirectory> output_;
  std::optional<InputDigests> digests_;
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
  const Plan plan =
      session.MakePlan(std::string(files.name), arguments.tables, arguments.options, files.table_of_every_job);
  return Submission(arguments, files, plan).Run();
}

}  // namespace levee::client
