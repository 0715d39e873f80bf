#include "kernels/ecal/reco/reconstruct.h"

#include <algorithm>
#include <array>

#include "kernels/ecal/reco/hit_kernels.h"
#include "kernels/ecal/schema.h"
#include "kernels/pipeline/options.h"

namespace levee::ecal {
namespace {

// A batch with room for so few digis, such as a lone event, cannot fill a GPU. Its work is spread over more threads and
// fewer launches, which shortens its time at some cost in efficiency.
bool IsSmall(size_t digi_capacity) { return digi_capacity <= 16384; }

bool HasClusterTable(const Selection& selection) {
  return std::ranges::any_of(std::array{kCleaning, kClusters, kClusterHits, kSuperclusters},
                             [&](ClusterTable table) { return selection.Has(kFirstClusterTable + int{table}); });
}

bool HasCalibratedTime(const Selection& selection) {
  return selection.Has(kRechits, HitColumns::kTime) ||
         selection.Has(kFirstClusterTable + int{kClusters}, ClusterColumns::kTime);
}

bool NeedsTiming(const Task& task) {
  const Selection& wanted = task.selection;
  if (HasCalibratedTime(wanted) || wanted.Has(kRechits, HitColumns::kJitter) ||
      wanted.Has(kRechits, HitColumns::kJitterError) || wanted.Has(kRechits, HitColumns::kTimeFlags)) {
    return true;
  }
  return (wanted.Has(kRechits, HitColumns::kFlags) || wanted.Has(kAmplitudes, AmplitudeColumns::kFlags) ||
          HasClusterTable(wanted)) &&
         reinterpret_cast<const Conditions*>(task.host_conditions.data())->flags_need_timing;
}

FitLimits LimitsOf(const Task& task) {
  FitLimits limits;
  limits.passes = static_cast<int>(WholeOption(task.options, "max_passes", kPassesInStep, limits.passes));
  return limits;
}

template <class Columns>
IdColumns IdColumnsOf(const Batch& batch, int table) {
  return {batch.Column<uint32_t>(table, Columns::kDetId), batch.Column<uint32_t>(table, Columns::kElectronicsId)};
}

FitColumns FitColumnsOf(const Batch& batch) {
  FitColumns columns{
      IdColumnsOf<AmplitudeColumns>(batch, kAmplitudes), batch.Column<float>(kAmplitudes, AmplitudeColumns::kChi2),
      batch.Column<float>(kAmplitudes, AmplitudeColumns::kPedestal),
      batch.Column<uint16_t>(kAmplitudes, AmplitudeColumns::kFlags), IdColumnsOf<PileupColumns>(batch, kPileup)};
  for (int pulse = 0, column = PileupColumns::kFirstPulse; pulse < kSamples; ++pulse) {
    columns.amplitudes.at(pulse) = pulse == kInTime ? batch.Column<float>(kAmplitudes, AmplitudeColumns::kAmplitude)
                                                    : batch.Column<float>(kPileup, column++);
  }
  return columns;
}

void RunFitsOfLargeBatch(Batch& batch, const FitJob& job) {
  const size_t capacity = job.fitted.size();
  const FitQueues queues{batch.Scratch<uint32_t>(capacity), batch.Scratch<UnsettledFit>(capacity),
                         batch.ZeroedScratch<FitQueues::Counters>(1).data()};
  Launch(batch.stream(), CeilDiv(capacity, StartFits::kThreads), StartFits{job, queues});
  LaunchStrided(batch.stream(), Min(CeilDiv(capacity, RestartFits::kThreads), RestartFits::kMaxBlocks),
                RestartFits{job, queues});
  LaunchStrided(batch.stream(), Min(CeilDiv(capacity, FinishFits::kThreads), FinishFits::kMaxBlocks),
                FinishFits{job, queues});
}

FitJob RunFit(const Task& task, Batch& batch, const DigiList& digis, Span<FitCounts> counts) {
  const size_t capacity = batch.needs().rows[kDigis];
  const FitJob job{digis,          task.conditions.As<const Conditions>().data(),
                   LimitsOf(task), batch.Scratch<Fitted>(capacity),
                   counts,         FitColumnsOf(batch)};
  if (IsSmall(capacity)) {
    Launch(batch.stream(), CeilDiv(capacity, WholeFits::kThreads), WholeFits{job});
  } else {
    RunFitsOfLargeBatch(batch, job);
  }
  batch.SetOffsets(kAmplitudes, digis.offsets);
  batch.SetOffsets(kPileup, digis.offsets);
  return job;
}

Span<const Jitter> RunTiming(Batch& batch, const FitJob& job) {
  const Span<Jitter> jitters = batch.Scratch<Jitter>(job.fitted.size());
  constexpr uint32_t kDigisOfSmallBatch = 16;
  const uint32_t per_block = IsSmall(jitters.size()) ? kDigisOfSmallBatch : PairPool::kDigis;
  Launch(batch.stream(), CeilDiv(jitters.size(), per_block),
         TimeDigis{per_block, job.digis, job.conditions, job.fitted, jitters, job.columns.flags});
  return jitters;
}

void RunHits(Batch& batch, const FitList& fits, Span<const Jitter> jitters, Span<const uint32_t> offsets) {
  // A small batch gets about so many blocks, however few its events are.
  constexpr uint32_t kBlocksOfSmallBatch = 16;
  const auto events = static_cast<uint32_t>(batch.events().size());
  const uint32_t slices = IsSmall(fits.fitted.size()) ? CeilDiv(kBlocksOfSmallBatch, events) : 1;
  const auto real = [&](int column) { return batch.Column<float>(kRechits, column); };
  Launch(batch.stream(), size_t{events} * slices,
         WriteHits{slices, fits, jitters, offsets, IdColumnsOf<HitColumns>(batch, kRechits), real(HitColumns::kEnergy),
                   real(HitColumns::kTime), real(HitColumns::kJitter), real(HitColumns::kJitterError),
                   real(HitColumns::kChi2), batch.Column<uint32_t>(kRechits, HitColumns::kFlags),
                   batch.Column<uint8_t>(kRechits, HitColumns::kTimeFlags)});
  batch.SetOffsets(kRechits, offsets);
}

void RunSums(Batch& batch, const FitList& fits, Span<uint32_t> accepted) {
  Launch(batch.stream(), 1, reduce::CountsToOffsets{accepted});
  Launch(batch.stream(), batch.events().size(),
         SumHits{fits, accepted, batch.Column<uint32_t>(kSums, SumColumns::kHits),
                 batch.Column<double>(kSums, SumColumns::kBarrel), batch.Column<double>(kSums, SumColumns::kEndcap),
                 batch.Column<float>(kSums, SumColumns::kLargest)});
  batch.SetOffsets(kSums, accepted);
}

void RunClustering(const Task& task, Batch& batch, const FitList& fits, Span<const Jitter> jitters) {
  const Span<Hit> hits = batch.Scratch<Hit>(fits.fitted.size());
  LaunchEach(batch.stream(), hits.size(), CalibrateHits{fits, jitters, hits});
  ClusteringOf(task).Run(batch, {batch.events(), hits, fits.offsets}, hits.size());
}

}  // namespace

bool NeedsFit(const Selection& selection) {
  return selection.Has(kAmplitudes) || selection.Has(kPileup) || selection.Has(kRechits) || selection.Has(kSums) ||
         HasClusterTable(selection);
}

uint32_t CalibrationsFor(const Selection& selection) {
  if (!NeedsFit(selection)) return 0;
  uint32_t needed = Calibration::kOfMultifit;
  if (selection.Has(kRechits, HitColumns::kEnergy) || selection.Has(kSums, SumColumns::kBarrel) ||
      selection.Has(kSums, SumColumns::kEndcap) || selection.Has(kSums, SumColumns::kLargest) ||
      HasClusterTable(selection)) {
    needed |= Calibration::kAdcToGev;
  }
  if (selection.Has(kRechits, HitColumns::kJitter)) needed |= Calibration::kTimeBias;
  // The out-of-time flag reads the offset too, but no offset below kHarmlessTimeOffsetNs can change it.
  if (HasCalibratedTime(selection)) needed |= Calibration::kTimeBias | Calibration::kTimeOffset;
  return needed;
}

void CheckFitOptions(const Task& task) { LimitsOf(task); }

uint64_t ReconstructionScratchBytes(const Task& task, uint64_t digis) {
  if (!NeedsFit(task.selection)) return 0;
  return digis * (sizeof(Fitted) + sizeof(UnsettledFit) + sizeof(uint32_t) + sizeof(Jitter)) + sizeof(uint32_t) +
         (HasClusterTable(task.selection) ? digis * sizeof(Hit) : 0);
}

void Reconstruct(const Task& task, Batch& batch, const DigiList& digis, Span<uint32_t> accepted,
                 Span<FitCounts> counts) {
  if (!NeedsFit(task.selection)) return;
  const FitJob job = RunFit(task, batch, digis, counts);
  const FitList fits{digis.offsets, job.fitted, job.counts, job.conditions};
  const Span<uint32_t> hit_offsets = batch.Scratch<uint32_t>(task.selection.Has(kRechits) ? digis.offsets.size() : 0);
  Launch(batch.stream(), digis.events.size(), ReportFits{fits, job.limits, batch.errors(), hit_offsets});
  const Span<const Jitter> jitters = NeedsTiming(task) ? RunTiming(batch, job) : Span<const Jitter>();
  if (task.selection.Has(kRechits)) RunHits(batch, fits, jitters, hit_offsets);
  if (task.selection.Has(kSums)) RunSums(batch, fits, accepted);
  if (HasClusterTable(task.selection)) RunClustering(task, batch, fits, jitters);
}

bool FlagsNeedTiming(const Conditions& conditions) {
  for (uint32_t rank = 0; rank < kSlots; ++rank) {
    if (std::abs(TimeOffsetNs(Crystal(conditions, rank))) >= kHarmlessTimeOffsetNs) return true;
  }
  return false;
}

}  // namespace levee::ecal
