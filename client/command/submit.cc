#include <fmt/format.h>

#include <csignal>
#include <deque>
#include <filesystem>
#include <utility>

#include "client/command/commands.h"
#include "client/command/error_text.h"
#include "client/command/error_words.h"
#include "client/command/output_directory.h"
#include "client/command/progress.h"
#include "client/command/session.h"
#include "client/command/summary.h"
#include "kernels/guard/invalid_input.h"

namespace levee::client {
namespace {

// Results are written in the order of the input, so those that come early have to wait. This bounds how many.
constexpr size_t kMaxWaitingEvents = 1 << 16;

volatile std::sig_atomic_t interrupted = 0;

// The first Ctrl-C leaves complete files of what was sent. The second ends the program.
void CatchFirstInterrupt() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { interrupted = 1; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
}

// 0 for a pipe.
uint64_t StoredSize(const std::string& path) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  return error ? 0 : size;
}

class Submission {
 public:
  Submission(const SubmitArguments& arguments, const PipelineFiles& files, const Plan& plan)
      : arguments_(arguments), files_(files), plan_(plan), summary_(plan.catalog), client_(plan.client) {
    if (!arguments.out.empty()) output_.emplace(arguments.out, arguments.format, plan.catalog, files);
    for (const std::string& path : arguments.files) {
      if (output_ && output_->Replaces(path)) throw UsageError("--out would replace " + path + " with a table");
      total_bytes_ += StoredSize(path);
    }
  }

  Exit Run() {
    const auto started = std::chrono::steady_clock::now();
    for (const std::string& path : arguments_.files) {
      if (!stopping()) ReadFile(path);
      finished_bytes_ += StoredSize(path);
    }
    while (!waiting_.empty()) TakeOldest();
    if (interrupted != 0) Report("interrupted; the rest of the input was not sent");
    if (unanswered_ > 0) Report(Counted(unanswered_, "event") + " had no answer, and no more were sent");
    const bool missed = (arguments_.choice.run || arguments_.choice.event) && summary_.events() == 0;
    if (missed && (read_any_ || events_read_ > 0) && !stopping())
      Report(NoSuchEventText(arguments_.choice, events_read_));
    progress_.Clear();
    // A slip in a file's name or in an option must not replace the tables of an earlier job with empty ones.
    if (summary_.events() > 0 || (read_any_ && unanswered_ == 0 && !missed)) {
      Conclude(std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count());
    }
    if (exit_ != Exit::kOk) return exit_;
    const bool damaged = summary_.events(Status::kDegraded) + summary_.events(Status::kFailed) > 0;
    return arguments_.strict && damaged ? Exit::kStrict : Exit::kOk;
  }

 private:
  struct Sent {
    std::future<Result> result;
    size_t bytes;
  };

  // The first event with the number that --event gives.
  struct Shown {
    Event event;
    Settings options;
    std::optional<Result> result;
  };

  bool stopping() const { return unanswered_ > 0 || output_failed_ || interrupted != 0; }

  void Report(std::string_view problem) {
    progress_.Clear();
    PrintProblem(problem);
    if (exit_ == Exit::kOk) exit_ = Exit::kIncomplete;
  }

  // A bad file costs what is left of it, and the job goes on with the next.
  void ReadFile(const std::string& path) {
    std::unique_ptr<EventSource> source;
    try {
      source = files_.open({path, arguments_.options, events_read_, plan_.catalog.max_event_bytes});
      SendAll(*source);
      read_any_ = true;
    } catch (const WrongSetting&) {
      throw;
    } catch (const InvalidInput& error) {
      Report(error.what());
    }
    if (!source) return;
    for (const FileFault& fault : source->faults()) TakeFault(fault, path);
  }

  // A source may add to its notices and options as it reads.
  void Follow(EventSource& source) {
    for (const std::string& notice : std::exchange(source.notices, {})) {
      progress_.Clear();
      PrintProblem(notice);
    }
    // Files with the same options share batches.
    if (!submitter_ || source.options != submitter_options_) {
      Job job = plan_.job;
      job.options = submitter_options_ = source.options;
      submitter_ = client_.Open(std::move(job));
    }
  }

  void SendAll(EventSource& source) {
    Follow(source);
    while (!stopping()) {
      std::optional<Event> event = source.Next();
      Follow(source);
      if (!event) return;
      ++events_read_;
      if (arguments_.choice.Has(event->id)) Send(std::move(*event));
      progress_.Show(finished_bytes_ + source.stored_bytes_read(), total_bytes_, summary_.events());
    }
  }

  void Send(Event event) {
    const size_t bytes = event.bytes.size();
    if (arguments_.choice.event && !shown_) shown_ = {event, submitter_options_};
    waiting_.push_back({submitter_->Submit(std::move(event)), bytes});
    waiting_bytes_ += bytes;
    while (!waiting_.empty() && (IsFull() || IsOldestReady())) TakeOldest();
  }

  bool IsFull() const {
    return waiting_.size() >= kMaxWaitingEvents || waiting_bytes_ >= plan_.client.max_bytes_in_flight;
  }

  bool IsOldestReady() const {
    return waiting_.front().result.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }

  void TakeOldest() {
    const Result result = waiting_.front().result.get();
    waiting_bytes_ -= waiting_.front().bytes;
    waiting_.pop_front();
    if (const CallError* error = result.call_error()) {
      constexpr int kInvalidArgument = 3;  // gRPC's code for a request that is wrong in itself.
      if (unanswered_++ > 0) return;
      Report(EventText(result.id()) + ": " + error->what());
      if (error->code() == kInvalidArgument) exit_ = Exit::kUsage;
      return;
    }
    if (!conditions_hash_) conditions_hash_ = result.conditions_hash();
    if (result.conditions_hash() != *conditions_hash_ && !std::exchange(mixed_conditions_, true)) {
      progress_.Clear();
      PrintProblem(
          EventText(result.id()) +
          " had other conditions than the first event, so the results mix two sets; see levee conditions list");
    }
    if (shown_ && !shown_->result && unanswered_ == 0) shown_->result = result;
    summary_.Add(result);
    Write(result);
  }

  void TakeFault(const FileFault& fault, const std::string& path) {
    while (!waiting_.empty()) TakeOldest();
    summary_.Add(fault, path);
    Write(fault);
    if (FindError(fault.record.kind)->severity != Severity::kWarning) Report(FaultText(fault, path));
  }

  template <class Item>
  void Write(const Item& item) {
    if (!output_ || output_failed_) return;
    try {
      output_->Add(item);
    } catch (const std::runtime_error& error) {
      output_failed_ = true;
      Report(error.what());
    }
  }

  void Conclude(double seconds) {
    if (output_) output_->Close();
    summary_.PrintOutcome(files_.name, seconds);
    if (output_) {
      fmt::print("Written to {}:\n", Printable(arguments_.out));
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
  Progress progress_;
  Client client_;
  std::optional<Submitter> submitter_;
  Settings submitter_options_;
  std::optional<Shown> shown_;
  std::deque<Sent> waiting_;
  size_t waiting_bytes_ = 0;
  uint64_t total_bytes_ = 0;
  uint64_t finished_bytes_ = 0;
  uint64_t events_read_ = 0;
  uint64_t unanswered_ = 0;
  bool read_any_ = false;                       // To its end.
  std::optional<std::string> conditions_hash_;  // Of the first answer.
  bool mixed_conditions_ = false;
  bool output_failed_ = false;
  Exit exit_ = Exit::kOk;
};

}  // namespace

Exit Submit(const SubmitArguments& arguments) {
  const PipelineFiles& files = FindPipelineFiles(arguments.pipeline);
  const Session session(arguments.target, arguments.conditions);
  const Plan plan = session.MakePlan(std::string(files.name), arguments.tables, arguments.options);
  CatchFirstInterrupt();
  return Submission(arguments, files, plan).Run();
}

}  // namespace levee::client
