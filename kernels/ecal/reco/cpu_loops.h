// The fit and the timing on a CPU core, with a digi in each element of a pack. A pack holds one subdetector at a time.
//
// Each width is compiled in a file of its own, for its instruction set. The loops are flattened there, so that the
// linker is offered no copy of a shared inline function that another CPU could not run.
#pragma once

#include <array>

#include "kernels/ecal/reco/time_kernel.h"

namespace levee::ecal {

// Fits take different numbers of passes, so an element that has finished is refilled before the next pass.
template <class Real>
class FitPack {
 public:
  FitPack(const FitJob& job, const SubdetectorConstants& subdetector) : job_(job), subdetector_(subdetector) {
    for (int element = 0; element < kPackSize<Real>; ++element)
      SetElement(of_pulse_, element, subdetector.pulse_covariance);
  }

  void Add(uint32_t row, const Digi& digi) {
    const int element = LowestBit(~busy_);
    const FitInput<float> input = job_.ReadoutOf(digi).ForFit();
    // Idle elements run too, and must not hold the others up.
    for (int other = element; other < (used_ ? element + 1 : kPackSize<Real>); ++other)
      SetElement(input_, other, input);
    if (job_.conditions->has_crystal_covariances)
      SetElement(of_pulse_, element, job_.conditions->CovarianceOf(digi.rank, subdetector_));
    SetElement(fit_, element, Fit<float>{});
    rows_[element] = row;
    digis_[element] = digi;
    busy_ |= uint64_t{1} << element;
    used_ = true;
  }

  bool full() const { return busy_ == (uint64_t{1} << kPackSize<Real>)-1; }
  bool empty() const { return busy_ == 0; }

  void Pass() {
    const PassResult<Real> results = RunPass(input_, of_pulse_, job_.limits, fit_);
    for (uint64_t elements = busy_; elements != 0; elements &= elements - 1) {
      const int element = LowestBit(elements);
      const FitStatus status = ElementOf(results, element).status();
      if (status == FitStatus::kUnsettled) continue;
      job_.Finish(rows_[element], digis_[element], ElementOf(fit_, element), status);
      busy_ &= ~(uint64_t{1} << element);
    }
  }

 private:
  FitInput<Real> input_{};
  PulseCovariance<Real> of_pulse_{};
  Fit<Real> fit_{};
  std::array<uint32_t, kPackSize<Real>> rows_{};
  std::array<Digi, kPackSize<Real>> digis_{};
  uint64_t busy_ = 0;
  bool used_ = false;
  const FitJob& job_;
  const SubdetectorConstants& subdetector_;
};

// Hands out the digis of one subdetector, in order.
class DigiSource {
 public:
  DigiSource(const DigiList& digis, const Conditions& conditions, bool barrel)
      : digis_(digis), conditions_(conditions), barrel_(barrel) {}

  bool Next(uint32_t& row, Digi& digi) {
    while (next_ < digis_.rows()) {
      row = next_++;
      while (row >= digis_.offsets[event_ + 1]) ++event_;
      digi = digis_.At(event_, row - digis_.offsets[event_]);
      if (Crystal(conditions_, digi.rank).barrel == barrel_) return true;
    }
    return false;
  }

 private:
  const DigiList& digis_;
  const Conditions& conditions_;
  bool barrel_;
  uint32_t next_ = 0;
  size_t event_ = 0;
};

template <class Real>
[[gnu::flatten]] void FitSubdetector(const FitJob& job, bool barrel) {
  DigiSource source(job.digis, *job.conditions, barrel);
  FitPack<Real> elements(job, barrel ? job.conditions->barrel : job.conditions->endcap);
  while (true) {
    uint32_t row = 0;
    for (Digi digi; !elements.full() && source.Next(row, digi);) {
      if (job.Start(row, digi)) elements.Add(row, digi);
    }
    if (elements.empty()) return;
    elements.Pass();
  }
}

template <class Real>
[[gnu::flatten]] void TimeSubdetector(const TimeDigis& job, bool barrel) {
  DigiSource source(job.digis, *job.conditions, barrel);
  const RatioConstants constants = RatioConstants::Of(PulseShapeOf(barrel));
  TimingInput<Real> input{};
  std::array<uint32_t, kPackSize<Real>> rows{};
  while (true) {
    int elements = 0;
    for (Digi digi; elements < kPackSize<Real> && source.Next(rows[elements], digi);) {
      if (!job.Start(rows[elements])) continue;
      SetElement(input, elements++, DigiReadout(Crystal(*job.conditions, digi.rank), digi.record).ForTiming());
    }
    if (elements == 0) return;
    const Timing<Real> timing = RatioMethod<Real>(input, constants).Run();
    for (int element = 0; element < elements; ++element) job.Finish(rows[element], ElementOf(timing, element));
  }
}

struct CpuLoops {
  void (*fit)(const FitJob& job, bool barrel);
  void (*time)(const TimeDigis& job, bool barrel);
};

extern const CpuLoops kAvx2Loops;
extern const CpuLoops kAvx512Loops;

}  // namespace levee::ecal
