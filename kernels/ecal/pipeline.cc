#include "kernels/ecal/pipeline.h"

#include <cstring>

#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/reco/reconstruct.h"
#include "kernels/ecal/schema.h"
#include "kernels/ecal/unpack/unpack.h"
#include "kernels/pipeline/batch.h"
#include "kernels/pipeline/options.h"

namespace levee::ecal {
namespace {

InputKind InputOf(const Task& task) {
  return static_cast<InputKind>(ChoiceOption(task.options, "input", {"frd", "fragments"}));
}

DigiCapacity CapacityOf(const Task& task) { return {Min(task.capacity[kDigiBuffer], kSlots), task.in_reserve}; }

const Conditions& HostConditionsOf(const Task& task) {
  if (task.host_conditions.size() < sizeof(Conditions)) throw std::logic_error("the task has no ECAL conditions");
  return *reinterpret_cast<const Conditions*>(task.host_conditions.data());
}

Calibrated CalibratedFor(const Task& task) {
  const uint32_t needed = CalibrationsFor(task.selection);
  if (needed == 0) return {true, true};
  const Conditions& conditions = HostConditionsOf(task);
  return {(needed & ~conditions.barrel.supplied) == 0, (needed & ~conditions.endcap.supplied) == 0};
}

// Bare fragments have their run in each DCC header. One header may be damaged, so the majority decides (Boyer and
// Moore's vote). Returns 0 if there is no header.
uint32_t RunOfFragments(Words payload) {
  std::array<uint32_t, kFedIdLimit / 32> seen{};
  ErrorRecord fault;
  uint32_t run = 0;
  int lead = 0;
  FindFragments(payload, {seen.data(), seen.size()}, fault, [&](uint32_t fed, size_t first, size_t words) {
    if (!IsEcalFed(fed) || words <= 2) return;
    const uint32_t own = Bits(payload[first + 1], 32, 55);
    if (lead == 0) run = own;
    lead += own == run ? 1 : -1;
  });
  return run;
}

struct Unpacked {
  DigiList all;
  DigiList to_fit;  // This list leaves out the events that lack conditions.
  Span<FitCounts> fit_counts;
};

Unpacked RunUnpack(const Task& task, Batch& batch, const Conditions* conditions, Span<uint32_t> accepted) {
  const Segments& events = batch.events();
  const DigiCapacity capacity = CapacityOf(task);
  const size_t tiles = DigiList::TilesFor(batch.needs().rows[kDigis]);
  const DigiList digis{events, capacity, batch.Scratch<DigiRef>(capacity.Before(events.size(), events.bytes.size())),
                       batch.Scratch<uint32_t>(events.size() + 1), batch.Scratch<uint32_t>(tiles)};
  const Calibrated calibrated = CalibratedFor(task);
  const bool lists_differ = !calibrated.everywhere() && task.selection.Has(kDigis);
  DigiList to_fit = digis;
  if (lists_differ) {
    to_fit.offsets = batch.Scratch<uint32_t>(events.size() + 1);
    to_fit.tile_events = batch.Scratch<uint32_t>(tiles);
  }
  const Span<FitCounts> fit_counts = batch.Scratch<FitCounts>(events.size());
  const Unpack unpack{digis,
                      &conditions->wiring,
                      InputOf(task),
                      batch.errors(),
                      batch.demand(),
                      calibrated,
                      to_fit.offsets,
                      accepted,
                      task.selection.event_flags != 0};
  if (events.size() <= WideUnpack::kMaxEvents) {
    Launch(batch.stream(), events.size(), WideUnpack{unpack});
  } else {
    Launch(batch.stream(), events.size(), unpack);
  }
  Launch(batch.stream(), 1, IndexRows{digis, fit_counts});
  if (lists_differ) Launch(batch.stream(), 1, IndexRows{to_fit});
  return {digis, to_fit, fit_counts};
}

void RunWriteDigis(Batch& batch, const DigiList& digis, const Conditions* conditions) {
  WriteDigis kernel{digis, &conditions->wiring, batch.Column<uint16_t>(kDigis, DigiColumns::kFed),
                    batch.Column<uint32_t>(kDigis, DigiColumns::kElectronicsId),
                    batch.Column<uint32_t>(kDigis, DigiColumns::kDetId)};
  for (int i = 0; i < kSamples; ++i)
    kernel.samples.at(i) = batch.Column<uint16_t>(kDigis, DigiColumns::kFirstSample + i);
  Launch(batch.stream(), CeilDiv(batch.needs().rows[kDigis], WriteDigis::kThreads), kernel);
  batch.SetOffsets(kDigis, digis.offsets);
}

class EcalPipeline : public Pipeline {
 public:
  const Schema& schema() const override { return schema_; }

  CompiledConditions CompileConditions(const ConditionsFiles& files) const override {
    CompiledConditions compiled = ecal::CompileConditions(files);
    auto& conditions = *reinterpret_cast<Conditions*>(compiled.bytes.data());
    conditions.flags_need_timing = FlagsNeedTiming(conditions);
    AppendClusterConditions(files, compiled);
    return compiled;
  }
  ConditionsFiles BuiltInConditions() const override { return ecal::BuiltInConditions(); }
  void CheckConditionsFile(std::string_view name, std::string_view text,
                           std::span<const std::string> others) const override {
    if (!IsClusterFile(name)) return ecal::CheckConditionsFile(name, text, others);
    CompiledConditions unused;
    AppendClusterConditions({{std::string(name), std::string(text)}}, unused);
  }
  bool UsesBuiltIn(std::string_view record, const Task& task) const override {
    return IsClusterFile(record) ? ClusteringOf(task).wants_clusters() : NeedsFit(task.selection);
  }

  void Check(const Task& task) const override {
    InputOf(task);
    CheckFitOptions(task);
    ClusteringOf(task).IsOffline();
  }

  std::optional<EventName> Identify(std::span<const std::byte> event, const Task& task) const override {
    const Span<const std::byte> bytes(event.data(), event.size());
    if (InputOf(task) == InputKind::kFragments) {
      const std::optional<uint64_t> number = TcdsEventNumber(bytes.As<const uint64_t>());
      const uint32_t run = RunOfFragments(bytes.As<const uint64_t>());
      return number || run != 0 ? std::optional(EventName{run, 0, number.value_or(0)}) : std::nullopt;
    }
    FrdEventHeader header{};
    if (event.size() < sizeof(header)) return std::nullopt;
    std::memcpy(&header, event.data(), sizeof(header));
    return EventName{header.run, header.lumi,
                     TcdsEventNumber(bytes.Sub(sizeof header).As<const uint64_t>()).value_or(header.event)};
  }

  std::vector<std::string> Notices(const Task& task) const override {
    std::vector<std::string> notices;
    ClusteringOf(task).AddNotices(notices);
    if (!NeedsFit(task.selection) || (HostConditionsOf(task).barrel.supplied & Calibration::kCrystals) != 0)
      return notices;
    notices.push_back(
        "The conditions have no " + std::string(kCrystalsFile) +
        ", nor all pedestals and intercalibrations in files of their own, so amplitudes and energies rest on the "
        "built-in constants, which serve only simulated events (run 1)");
    return notices;
  }

  EventNeeds NeedsOf(uint64_t event_bytes, const Task& task) const override {
    const DigiCapacity capacity = CapacityOf(task);
    const uint64_t digis = capacity.For(event_bytes);
    const uint64_t refs = capacity.Before(1, event_bytes + kEventAlignment) + 1;
    // There may be two lists of digis, each with an offset and tiles, and there is the event's entry of `accepted`.
    const uint64_t indices = 2 * (1 + DigiList::TilesFor(digis)) + 1;
    EventNeeds needs{refs * sizeof(DigiRef) + indices * sizeof(uint32_t) + sizeof(FitCounts) +
                         ReconstructionScratchBytes(task, digis),
                     {digis, digis, digis, digis, 1}};
    if (ClusteringOf(task).is_wanted()) ClusteringOf(task).AddNeeds(digis, needs);
    return needs;
  }

  void Run(const Task& task, Batch& batch) const override {
    if (task.conditions.size() < sizeof(Conditions)) throw std::logic_error("the task has no ECAL conditions");
    const Conditions* conditions = task.conditions.As<const Conditions>().data();
    const Span<uint32_t> accepted = batch.Scratch<uint32_t>(batch.events().size() + 1);
    const Unpacked digis = RunUnpack(task, batch, conditions, accepted);
    if (task.selection.Has(kDigis)) RunWriteDigis(batch, digis.all, conditions);
    Reconstruct(task, batch, digis.to_fit, accepted, digis.fit_counts);
  }

 private:
  Schema schema_ = MakeSchema();
};

}  // namespace

const Pipeline& ThePipeline() {
  static const EcalPipeline kPipeline;
  return kPipeline;
}

}  // namespace levee::ecal
