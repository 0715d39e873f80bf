// What follows the fit: its errors, the calibrated hits and their sums. On a GPU, one block takes one event.
#pragma once

#include <cstdint>
#include <limits>

#include "kernels/device/each_item.h"
#include "kernels/ecal/cluster/hit.h"
#include "kernels/ecal/errors.h"
#include "kernels/ecal/reco/time_kernel.h"
#include "kernels/guard/error_log.h"
#include "kernels/reduce/place.h"
#include "kernels/reduce/summary.h"

namespace levee::ecal {

// The column `flags` has exactly the bits that CMSSW sets, so this one stands in a column of its own.
inline constexpr uint8_t kTimeNotMeasured = 1;

// The laser correction is a factor of the energy. Outside these limits, which are those of CMS's High Level Trigger, a
// hit is flagged as poorly calibrated.
inline constexpr float kMinLaser = 0.5F;
inline constexpr float kMaxBarrelLaser = 3;
inline constexpr float kMaxEndcapLaser = 8;

// The kernels after the fit find the fitted digis of each event through this list.
struct FitList {
  Span<const uint32_t> offsets;
  Span<const Fitted> fitted;
  Span<const FitCounts> counts;
  const Conditions* conditions;

  LEVEE_HD Span<const Fitted> Of(uint32_t event) const {
    return fitted.Sub(offsets[event], offsets[event + 1] - offsets[event]);
  }
  // There are none past the last event.
  LEVEE_HD uint32_t HitsOf(size_t event) const {
    return event < counts.size() ? offsets[event + 1] - offsets[event] - counts[event].without_hit : 0;
  }
};

using reduce::Compact;

LEVEE_HD uint32_t FlagsOf(const Crystal& crystal, uint32_t uncalibrated) {
  const auto carry = [&](uint32_t from, uint32_t to) { return (uncalibrated & from) != 0 ? to : 0; };
  const uint32_t bad =
      carry(UncalibFlags::kOutOfTime, HitFlags::kOutOfTime) | carry(UncalibFlags::kSaturated, HitFlags::kSaturated);
  const float laser = crystal.constants.laser;
  const bool poor = laser < kMinLaser || laser > (crystal.barrel ? kMaxBarrelLaser : kMaxEndcapLaser);
  return (bad == 0 ? HitFlags::kGood : bad) | (poor ? HitFlags::kPoorCalibration : 0U) |
         carry(UncalibFlags::kHasGain6, HitFlags::kHasGain6) | carry(UncalibFlags::kHasGain1, HitFlags::kHasGain1);
}

LEVEE_HD float TimeOf(const Crystal& crystal, const Jitter& jitter) {
  return kSampleNs * jitter.value + TimeOffsetNs(crystal);
}

// Adds the errors of the fit to those of the unpacker, in order of DetId. The first block also works out where each
// event's hits start, which saves a launch.
struct ReportFits {
  static constexpr int kThreads = 256;
  using Shared = reduce::ScanShared<kThreads>;

  FitList fits;
  FitLimits limits;
  ErrorLog errors;
  Span<uint32_t> hit_offsets;  // This is empty if no table needs it.

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    if (thread.block() == 0)
      reduce::WriteOffsets(thread, shared, hit_offsets, [&](size_t event) { return fits.HitsOf(event); });
    if (fits.counts[thread.block()].unsettled == 0) return;
    const Span<const Fitted> event = fits.Of(thread.block());
    const EventLog log = errors.Of(thread.block());
    const uint32_t earlier = log.count();
    const uint32_t count = Compact(
        thread, shared, event.size(), [&](uint32_t i) { return event[i].status != FitStatus::kSettled; },
        [&](uint32_t i, uint32_t place) {
          const ErrorRecord record = RecordOf(event[i]);
          log.Put(earlier + place, record, record.fed - static_cast<int>(kFirstFed));
        });
    if (thread.index() == 0) log.SetCount(earlier + count);
  }

 private:
  LEVEE_HD ErrorRecord RecordOf(const Fitted& fit) const {
    const Wiring::Ranked ranked = fits.conditions->wiring.channels[fit.rank];
    const Channel channel = Channel::WithId(ranked.electronics_id);
    return {.kind = fit.status == FitStatus::kOutOfIterations ? EcalError::kFitIterations
                    : fit.status == FitStatus::kNotPositive   ? EcalError::kFitFactorisation
                                                              : EcalError::kFitNotFinite,
            .fed = FedOf(ranked),
            .tower = static_cast<uint8_t>(channel.tower),
            .strip = static_cast<uint8_t>(channel.strip),
            .crystal = static_cast<uint8_t>(channel.xtal),
            .detid = ranked.detid,
            .limit = fit.status == FitStatus::kOutOfIterations ? limits.passes : 0};
  }
};

// Fills the table `rechits`. Each event is cut into `slices` parts, and each part has a block.
struct WriteHits {
  static constexpr int kThreads = 512;
  static constexpr int kBlocksPerProcessor = 4;
  using Shared = reduce::ScanShared<kThreads>;

  uint32_t slices;
  FitList fits;
  Span<const Jitter> jitters;  // The timing is skipped, and this list is empty, if no column needs it.
  Span<const uint32_t> offsets;
  IdColumns ids;
  Span<float> energy;
  Span<float> time;
  Span<float> jitter;
  Span<float> jitter_error;
  Span<float> chi2;
  Span<uint32_t> flags;
  Span<uint8_t> time_flags;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t event = thread.block() / slices;
    const Span<const Fitted> all = fits.Of(event);
    const uint32_t length = CeilDiv(static_cast<uint32_t>(all.size()), slices);
    const uint32_t first = thread.block() % slices * length;
    const Span<const Fitted> slice = all.Sub(first, length);
    uint32_t first_row = offsets[event];
    const auto write = [&](uint32_t i, uint32_t place) {
      Write(first_row + place, slice[i], jitters.Load(fits.offsets[event] + first + i, {}));
    };
    if (fits.counts[event].without_hit == 0)
      return ForEachInBlock(thread, slice.size(), [&](size_t i) { write(i, first + i); });

    uint32_t earlier = 0;
    ForEachInBlock(thread, Min<size_t>(first, all.size()), [&](size_t i) { earlier += all[i].gives_hit ? 1 : 0; });
    first_row += reduce::BlockScan(thread, shared, earlier).total;
    Compact(
        thread, shared, slice.size(), [&](uint32_t i) { return slice[i].gives_hit; }, write);
  }

 private:
  LEVEE_HD void Write(uint32_t row, const Fitted& fit, const Jitter& timed) const {
    const Crystal crystal(*fits.conditions, fit.rank);
    ids.Store(row, crystal);
    energy.Store(row, EnergyOf(crystal, fit.amplitude));
    time.Store(row, TimeOf(crystal, timed));
    jitter.Store(row, timed.value);
    jitter_error.Store(row, timed.error);
    chi2.Store(row, fit.chi2);
    flags.Store(row, FlagsOf(crystal, fit.flags));
    time_flags.Store(row, timed.error == 0 || timed.error >= kUntimedSigma ? kTimeNotMeasured : 0);
  }
};

// This step gives the clustering a record for each digi. One that gives no hit has no energy, and so takes no part.
struct CalibrateHits {
  FitList fits;
  Span<const Jitter> jitters;  // This list is empty if no column needs the timing.
  Span<Hit> hits;

  LEVEE_HD uint32_t count() const { return fits.offsets[fits.offsets.size() - 1]; }
  LEVEE_HD void operator()(uint32_t row) const {
    const Fitted fit = fits.fitted[row];
    const Crystal crystal(*fits.conditions, fit.rank);
    Hit hit{crystal.detid, 0, 0, 0};
    if (fit.gives_hit) {
      hit.energy = EnergyOf(crystal, fit.amplitude);
      hit.time = TimeOf(crystal, jitters.Load(row, {}));
      hit.flags = FlagsOf(crystal, fit.flags);
    }
    hits[row] = hit;
  }
};

// Fills the table `sums`: one row for each event that did not fail.
struct SumHits {
  static constexpr int kThreads = reduce::kLeaves;
  using Shared = reduce::Leaves<float>;

  FitList fits;
  Span<const uint32_t> offsets;
  Span<uint32_t> n_hits;
  Span<double> energy_eb;
  Span<double> energy_ee;
  Span<float> max_energy;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    const uint32_t row = offsets[thread.block()];
    if (row == offsets[thread.block() + 1]) return;
    const Span<const Fitted> event = fits.Of(thread.block());
    const auto summarise = [&](bool barrel) {
      return reduce::FoldLeaves(thread, shared, [&](uint32_t leaf) {
        reduce::Summary<float> summary;
        for (size_t i = leaf; i < event.size(); i += reduce::kLeaves) {
          const Crystal crystal(*fits.conditions, event[i].rank);
          if (crystal.barrel == barrel && event[i].gives_hit) summary.Add(EnergyOf(crystal, event[i].amplitude));
        }
        return summary;
      });
    };
    reduce::Summary<float> hits = summarise(true);
    const reduce::Summary<float> endcap = summarise(false);
    if (thread.index() != 0) return;
    energy_eb.Store(row, hits.sum);
    energy_ee.Store(row, endcap.sum);
    hits.Add(endcap);
    n_hits.Store(row, static_cast<uint32_t>(hits.count));
    max_energy.Store(row, hits.max());
  }
};

}  // namespace levee::ecal
