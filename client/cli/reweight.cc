// `levee reweight` evaluates each event with the card that made it and with each new one, and multiplies its weight by
// the ratios (Mattelaer, Eur. Phys. J. C 76 (2016) 674).
#include <fmt/format.h>

#include <chrono>
#include <cmath>
#include <deque>
#include <filesystem>
#include <set>
#include <utility>

#include "client/cli/commands.h"
#include "client/cli/job/interrupt.h"
#include "client/cli/job/session.h"
#include "client/cli/pipelines/point_sources.h"
#include "client/cli/report/error_text.h"
#include "client/cli/report/progress.h"
#include "client/cli/report/terminal.h"
#include "client/formats/bytes/staging_directory.h"
#include "client/formats/tables/lhe_weights.h"
#include "common/mutex.h"
#include "common/text/words.h"
#include "kernels/matrix_element/model/param_card.h"

namespace levee::client {
namespace {

constexpr size_t kMaxCards = 1000;
// A block has so many events that they are evaluated about this many times, and this many blocks are under way.
constexpr size_t kValuesPerBlock = 16384, kBlocksInFlight = 3;
constexpr size_t kMaxNamedEvents = 10;

// Returns a card's file as the text of an option.
std::string CardOptionOf(const std::string& path) try {
  const std::string text = ReadCardFile(path);
  const matrix_element::ParamCard card = matrix_element::ReadParamCard(path, text);
  if (!card.foreign_block.empty())
    throw InvalidInput(fmt::format("{} has the block {} of another model", path, Quoted(card.foreign_block)));
  LheHeader header;
  header.Add("slha", WithoutByteOrderMark(text));
  return header.card();
} catch (const InvalidInput& problem) {
  throw UsageError(problem.what());
}

void CheckPaths(const ReweightArguments& arguments) {
  if (arguments.cards.size() > kMaxCards) throw UsageError(fmt::format("at most {} cards can be given", kMaxCards));
  std::error_code absent;
  if (std::filesystem::exists(arguments.file, absent) && !std::filesystem::is_regular_file(arguments.file, absent))
    throw UsageError(arguments.file + " is read twice, so it must be a file and no pipe");
  std::vector<std::string> inputs = arguments.cards;
  inputs.insert(inputs.end(), {arguments.file, arguments.old_card});
  for (const std::string& path : inputs) {
    if (std::filesystem::equivalent(path, arguments.out, absent)) throw UsageError("--out would replace " + path);
  }
}

// Events of one size lie back to back, so that each card costs one call for all of them.
struct SameSize {
  std::vector<double> numbers;
  std::vector<size_t> places;  // Each event has its place in the block here.
};

struct EventBlock {
  struct Entry {
    uint64_t line;
    double weight;
    LheWeightPlace place;
  };
  struct Answer {
    size_t job;  // The first job has the old card, and each other one a new card.
    const SameSize* events;
    ResultRange range;
  };

  // The library's threads call this.
  void Take(Answer answer) {
    const MutexLock lock(mutex);
    answered += answer.range.size();
    answers.push_back(std::move(answer));
    changed.notify_all();
  }
  std::vector<Answer> Wait(size_t jobs) {
    const MutexLock lock(mutex);
    while (answered < jobs * entries.size()) changed.wait(mutex);
    return std::move(answers);
  }

  std::vector<Entry> entries;
  std::map<size_t, SameSize> by_size;
  Mutex mutex{LockRank::kReweightedEvents};
  ConditionVariable changed;
  std::vector<Answer> answers LEVEE_GUARDED_BY(mutex);
  size_t answered LEVEE_GUARDED_BY(mutex) = 0;
};

class Reweighting {
 public:
  Reweighting(const ReweightArguments& arguments, const Plan& plan, LheSource& source,
              const std::filesystem::path& output)
      : arguments_(arguments),
        plan_(plan),
        source_(source),
        writer_(arguments.file, output),
        client_(plan.client),
        whole_(client_.Open(plan.job)),
        sums_(arguments.cards.size()) {}

  // `cards` has the option new_card of each job, and `old_card` takes the place of the header's unless it is empty.
  void Run(const std::vector<std::string>& cards, const std::string& old_card) {
    const InterruptibleReading interruptible;
    std::deque<std::shared_ptr<EventBlock>> waiting;
    while (const std::shared_ptr<EventBlock> block = ReadBlock()) {
      if (ids_.empty()) Start(old_card);
      Send(block, cards, old_card);
      waiting.push_back(block);
      for (; waiting.size() >= kBlocksInFlight; waiting.pop_front()) Finish(*waiting.front());
    }
    for (const std::shared_ptr<EventBlock>& block : waiting) Finish(*block);
    progress_.Clear();
    if (!source_.faults().empty()) throw std::runtime_error(FaultText(source_.faults().front(), arguments_.file));
    if (failed_ == events_)
      throw std::runtime_error(events_ == 0 ? arguments_.file + " has no events"
                                            : "no event got all its weights, so nothing was written");
    writer_.Close();
  }

  Exit Report(double seconds) const {
    fmt::print("{}: {} with {}, in {:.2f} s\n", Printable(arguments_.out), Counted(events_, "event"),
               Counted(ids_.size(), "new weight"), seconds);
    Grid grid{{"id", "card", "sum of weights, new over old"}};
    for (size_t card = 0; card < ids_.size(); ++card)
      grid.push_back({ids_[card], Printable(arguments_.cards[card]),
                      fmt::format("{:.6g}", sums_[card].second / sums_[card].first)});
    PrintGrid(grid);
    if (failed_ == 0) return Exit::kOk;
    PrintProblem(Counted(failed_, "event") +
                 " could not be evaluated with every card; those weights are nan, and are left out of the sums");
    return Exit::kIncomplete;
  }

 private:
  size_t jobs() const { return 1 + arguments_.cards.size(); }

  void Say(const std::string& text) {
    progress_.Clear();
    PrintProblem(text);
  }

  // Returns null at the end of the file.
  std::shared_ptr<EventBlock> ReadBlock() {
    auto block = std::make_shared<EventBlock>();
    while (block->entries.size() < std::max<size_t>(kValuesPerBlock / jobs(), 256)) {
      const std::optional<LheEvent> event = source_.NextOfFile();
      if (!event) break;
      const std::vector<double> numbers = source_.NumbersOf(*event);
      SameSize& same = block->by_size[numbers.size()];
      same.numbers.insert(same.numbers.end(), numbers.begin(), numbers.end());
      same.places.push_back(block->entries.size());
      block->entries.push_back({event->line, event->weight, event->weight_place});
    }
    if (WasInterrupted()) throw std::runtime_error("interrupted; nothing was written");
    if (source_.reader().landmarks().files > 1)
      throw InvalidInput(arguments_.file + " is several LHE files joined; reweight each of them by itself");
    for (const std::string& notice : std::exchange(source_.notices, {})) Say(notice);
    std::error_code unknown;
    progress_.Show(source_.stored_bytes_read(), std::filesystem::file_size(arguments_.file, unknown), events_);
    return block->entries.empty() ? nullptr : block;
  }

  void Start(const std::string& old_card) {
    ids_ = writer_.Declare(source_.reader().landmarks(), arguments_.cards);
    if (old_card.empty() && arguments_.conditions.empty() && source_.reader().header().card().empty())
      Say(arguments_.file +
          " has no card, so its events are taken as made with that of the default conditions; --old-card names "
          "another");
  }

  void Send(const std::shared_ptr<EventBlock>& block, const std::vector<std::string>& cards,
            const std::string& old_card) {
    Job job = plan_.job;
    job.options = source_.options;
    job.options.emplace("frame", "partons");
    if (!old_card.empty()) job.options["lhe_card"] = old_card;
    for (size_t index = 0; index < jobs(); ++index) {
      job.options["new_card"] = cards[index];
      const Submitter submitter = client_.OpenPart(whole_, job);
      for (const auto& [size, same] : block->by_size) {
        submitter.SubmitArray({{}, size * sizeof(double), std::as_bytes(std::span(same.numbers)), block},
                              [block, index, events = &same](const ResultRange& range) {
                                block->Take({index, events, range});
                              });
      }
    }
  }

  void Finish(EventBlock& block) {
    std::vector<EventBlock::Answer> answers = block.Wait(jobs());
    std::ranges::stable_sort(answers, {}, &EventBlock::Answer::job);
    std::vector<double> values(block.entries.size() * jobs(), NAN);
    std::map<size_t, std::string> causes;
    for (const EventBlock::Answer& answer : answers) TakeValues(answer, values, causes);

    std::vector<double> weights(arguments_.cards.size());
    for (size_t event = 0; event < block.entries.size(); ++event, ++events_) {
      const auto& [line, weight, place] = block.entries[event];
      const std::span<const double> me2 = std::span(values).subspan(event * jobs(), jobs());
      bool whole = true;
      for (size_t card = 0; card < weights.size(); ++card) {
        weights[card] = weight * (me2[1 + card] / me2[0]);
        whole &= std::isfinite(weights[card]);
        if (std::isfinite(weights[card]))
          sums_[card] = {sums_[card].first + weight, sums_[card].second + weights[card]};
      }
      writer_.Add(place, weights);
      if (whole || ++failed_ > kMaxNamedEvents) continue;
      causes.try_emplace(event, std::isfinite(weight) ? "its matrix element with the old card is 0"
                                                      : "its own weight is not a number");
      Say(fmt::format("{}, line {}: event {} gets the weight nan: {}", arguments_.file, line, events_, causes[event]));
    }
  }

  // `causes` gets the first error of each event that failed.
  void TakeValues(const EventBlock::Answer& answer, std::vector<double>& values,
                  std::map<size_t, std::string>& causes) {
    const ResultRange& range = answer.range;
    const std::string of_card = answer.job == 0 ? "" : arguments_.cards[answer.job - 1] + ": ";
    if (range.call_error() != nullptr) throw std::runtime_error(of_card + range.call_error()->what());
    const Result first = range.at(0);
    for (const std::string& notice : first.notices()) {
      const bool replaced =
          !arguments_.old_card.empty() && notice.starts_with("The card in the input's header is used");
      if (!replaced && !said_.contains(notice) && said_.insert(of_card + notice).second) Say(of_card + notice);
    }
    const std::span<const double> me2 = range.table("matrix_elements").values<double>("me2");
    const std::span<const uint32_t> offsets = range.offsets("matrix_elements");
    for (size_t i = 0; i < range.size(); ++i) {
      const size_t event = answer.events->places[range.first() + i];
      if (offsets[i + 1] > offsets[i]) {
        values[event * jobs() + answer.job] = me2[offsets[i]];
        continue;
      }
      const Result result = range.at(i);
      const EventError error = result.errors().at(0);
      if (error.kind == "mass_changed") {
        throw UsageError(
            fmt::format("{}it changes the mass of {}, which is an external particle; give --on-shell rescale to move "
                        "the momenta onto the new mass shells",
                        of_card, matrix_element::NameOfId(static_cast<int>(error.value))));
      }
      const ErrorInfo* info = FindError(error.kind);
      causes.try_emplace(event, of_card + LineOf(error) +
                                    (info == nullptr ? "" : fmt::format(". {}. {}", info->meaning, info->advice)));
    }
  }

  const ReweightArguments& arguments_;
  const Plan& plan_;
  LheSource& source_;
  LheWeightWriter writer_;
  Client client_;
  Submitter whole_;
  Progress progress_;
  std::vector<std::string> ids_;
  std::set<std::string> said_;
  std::vector<std::pair<double, double>> sums_;  // Each card has the sums of the old and of the new weights here.
  uint64_t events_ = 0, failed_ = 0;
};

}  // namespace

Exit Reweight(const ReweightArguments& arguments) {
  CheckPaths(arguments);
  std::vector<std::string> cards{""};
  for (const std::string& path : arguments.cards) cards.push_back(CardOptionOf(path));
  const std::string old_card = arguments.old_card.empty() ? "" : CardOptionOf(arguments.old_card);
  InputFile file(arguments.file);
  if (!LooksLikeLhe(file)) throw InvalidInput(arguments.file + " is not an LHE file");
  LheSource source(
      std::move(file),
      {.path = arguments.file, .options = arguments.options, .names_conditions = !arguments.conditions.empty()});
  const Session session(arguments.target, arguments.conditions);
  const Plan plan = session.MakePlan("matrix-element", {}, source.options);

  const auto started = std::chrono::steady_clock::now();
  std::optional<Reweighting> reweighting;
  WriteAside(arguments.out, [&](const std::filesystem::path& path) {
    reweighting.emplace(arguments, plan, source, path).Run(cards, old_card);
    if (!arguments.force) RequireNothingLost(path);
  });
  return reweighting->Report(std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count());
}

}  // namespace levee::client
