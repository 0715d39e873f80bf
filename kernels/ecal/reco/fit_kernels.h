// Digis to amplitudes. On a GPU, a thread fits one digi.
//
// Every fit takes two passes, so those run in step. The quarter that need more are listed for a second kernel, in
// which a thread that finishes one takes the next.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ecal/digis.h"
#include "kernels/ecal/reco/crystal.h"
#include "kernels/guard/append_buffer.h"
#include "kernels/guard/finite.h"

namespace levee::ecal {

// The later stages need only this much of each digi's fit.
struct alignas(16) Fitted {
  float amplitude;
  float chi2;
  uint32_t rank;
  uint16_t flags;
  FitStatus status;
};

LEVEE_HD float EnergyOf(const Crystal& crystal, float amplitude) {
  return amplitude * crystal.subdetector.adc_to_gev * (crystal.constants.intercalibration * crystal.constants.laser);
}

// Every table names a crystal by these two columns.
struct IdColumns {
  Span<uint32_t> detid;
  Span<uint32_t> electronics_id;

  LEVEE_HD void Store(uint32_t row, const Crystal& crystal) const {
    detid.Store(row, crystal.detid);
    electronics_id.Store(row, crystal.electronics_id);
  }
};

// The fit writes these columns of the tables `amplitudes` and `pileup`.
struct FitColumns {
  IdColumns ids;
  Span<float> chi2;
  Span<float> pedestal;
  Span<uint16_t> flags;
  IdColumns pileup_ids;
  std::array<Span<float>, kSamples> amplitudes;  // Each of the ten pulses has its own column.
};

struct FitJob {
  DigiList digis;
  const Conditions* conditions;
  FitLimits limits;
  Span<Fitted> fitted;
  // Each event counts here, from zero, the fits that did not settle, so that a clean event is not searched for them.
  Span<uint32_t> faults;
  FitColumns columns;

  LEVEE_HD Readout ReadoutOf(const Digi& digi) const { return {Crystal(*conditions, digi.rank), digi.record}; }

  // Writes what is known before the fit. Returns false if the digi needs none, and is then done.
  LEVEE_HD bool Start(uint32_t row, const Digi& digi) const {
    const Crystal crystal(*conditions, digi.rank);
    const Readout readout(crystal, digi.record);
    columns.ids.Store(row, crystal);
    columns.pileup_ids.Store(row, crystal);
    columns.pedestal.Store(row, readout.pedestal());
    if (readout.needs_fit()) return true;
    Fit<float> fit{};
    fit.amplitudes[kInTime] = readout.PeakAmplitude();
    Finish(row, digi, fit, FitStatus::kSettled);
    return false;
  }

  LEVEE_HD void Finish(uint32_t row, const Digi& digi, const Fit<float>& fit, FitStatus status) const {
    const Crystal crystal(*conditions, digi.rank);
    if (status != FitStatus::kNotPositive && !IsFinite(EnergyOf(crystal, fit.amplitudes[kInTime]))) {
      status = FitStatus::kNotFinite;
    }
    const bool failed = status == FitStatus::kNotPositive || status == FitStatus::kNotFinite;
    const auto flags = static_cast<uint16_t>(ReadoutOf(digi).flags() | (failed ? UncalibFlags::kFitFailed : 0));
    const float chi2 = failed ? 0 : fit.chi2;
    if (status != FitStatus::kSettled) AtomicAdd(faults[digis.EventOf(row)], 1);
    fitted.Store(row, {failed ? 0 : fit.amplitudes[kInTime], chi2, digi.rank, flags, status});
    columns.chi2.Store(row, chi2);
    columns.flags.Store(row, flags);
    LEVEE_UNROLL
    for (int j = 0; j < kSamples; ++j) columns.amplitudes[j].Store(row, failed ? 0 : fit.amplitudes[j]);
  }

  LEVEE_HD FitStatus Pass(const Digi& digi, Fit<float>& fit) const {
    const Crystal crystal(*conditions, digi.rank);
    const PulseCovariance<float>& of_pulse = conditions->CovarianceOf(digi.rank, crystal.subdetector);
    return RunPass(Readout(crystal, digi.record).ForFit(), of_pulse, limits, fit).status();
  }
};

struct alignas(16) UnsettledFit {
  Vector<float> amplitudes;
  float chi2;
  uint32_t row;
};

// Both counters start at zero. Products do not depend on the order of the list.
struct UnsettledFits {
  Span<UnsettledFit> fits;  // The list can hold every digi, so it never overflows.
  uint32_t* listed;
  uint32_t* taken;
};

inline constexpr int kPassesInStep = 2;

struct StartFits {
  static constexpr int kThreads = 128;
  static constexpr int kBlocksPerProcessor = 3;
  using Shared = NoShared;

  FitJob job;
  UnsettledFits unsettled;

  // Takes every fit to its end.
  void RunOnCpu() const;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    const uint32_t row = thread.block() * kThreads + thread.index();
    if (row >= job.digis.rows()) return;
    const Digi digi = job.digis.AtRow(row);
    if (!job.Start(row, digi)) return;
    Fit<float> fit{};
    FitStatus status = FitStatus::kUnsettled;
    LEVEE_NO_UNROLL
    for (int pass = 0; pass < kPassesInStep && status == FitStatus::kUnsettled; ++pass) status = job.Pass(digi, fit);
    if (status != FitStatus::kUnsettled) return job.Finish(row, digi, fit, status);
    AppendBuffer(unsettled.fits, *unsettled.listed).TryAppend({fit.amplitudes, fit.chi2, row});
  }
};

struct FinishFits {
  static constexpr int kThreads = 128;
  static constexpr int kBlocksPerProcessor = 3;
  static constexpr int kMaxBlocks = 512;  // This many blocks fill a large GPU.
  using Shared = NoShared;

  FitJob job;
  UnsettledFits unsettled;

  void RunOnCpu() const {}

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    const Span<const UnsettledFit> list = unsettled.fits.Sub(0, *unsettled.listed);
    uint32_t row = 0;
    Digi digi{};
    Fit<float> fit{};
    bool busy = false;
    for (bool more = true;;) {
      if (!busy && more) {
        const uint32_t next = AtomicAdd(*unsettled.taken, 1);
        busy = more = next < list.size();
        if (busy) {
          row = list[next].row;
          digi = job.digis.AtRow(row);
          fit = {list[next].amplitudes, list[next].chi2, kPassesInStep};
        }
      }
      if (thread.Ballot(busy) == 0) return;
      if (!busy) continue;
      const FitStatus status = job.Pass(digi, fit);
      busy = status == FitStatus::kUnsettled;
      if (!busy) job.Finish(row, digi, fit, status);
    }
  }
};

}  // namespace levee::ecal
