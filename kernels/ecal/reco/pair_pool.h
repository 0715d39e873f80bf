// The ratio method on a GPU. A digi has between 0 and 45 pairs of samples to try, so a thread for each digi would leave
// most of a warp idle. The digis of a block therefore put their pairs into one pool, and all threads share the work.
//
// Few loops are unrolled here, because the kernel slows down by a tenth once its code outgrows the instruction cache.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/ecal/reco/ratio_time.h"

namespace levee::ecal {

// The pool lies in a block's shared memory. Each of the first kDigis threads may own one digi.
class PairPool {
 public:
  static constexpr uint32_t kDigis = 128;

  template <class Thread>
  LEVEE_HD void SetDigi(const Thread& thread, const TimingInput<float>& input, bool barrel) {
    digis_[thread.index()] = {input, barrel ? 1U : 0U, BitsOf(Method::kNever)};
  }

  // Every thread of the block calls this. Those that have set a digi get its time.
  template <class Thread>
  LEVEE_HD Timing<float> Run(const Thread& thread, bool has_digi) {
    Prepare(thread);
    const PairSet own = has_digi ? PairsOf(thread.index()) : PairSet{};
    const uint32_t pairs = own.size();
    Method::Mean best{};
    // The digis whose pairs do not fit wait for a later round.
    bool waiting = pairs > 0;
    for (bool more = true; more;) {
      const uint32_t first = waiting ? AtomicAdd(wanted_, pairs) : 0;
      const bool listed = waiting && first + pairs <= kSlots;
      if (listed) ListPairs(thread.index(), own, first);
      if (waiting && !listed) AtomicMin(first_refused_, first);
      if (thread.index() == 0) early_ = late_ = 0;
      thread.SyncBlock();
      more = wanted_ > kSlots;
      EstimatePairs(thread, Min(wanted_, first_refused_));
      thread.SyncBlock();
      if (thread.index() == 0) Empty();
      MatchCandidates(thread);
      thread.SyncBlock();
      if (listed) {
        best = Method::MeanOfBest(&candidates_[first], static_cast<int>(pairs),
                                  BitCast<float>(digis_[thread.index()].least_chi2_bits));
        waiting = false;
      }
      if (more) thread.SyncBlock();
    }
    if (!has_digi) return {};
    const Method method = MethodOf(thread.index());
    return method.Combine(best, MeanOfNeighbours(method, own));
  }

 private:
  using Method = RatioMethod<float>;

  // A digi has about 15 pairs, so a block usually takes two rounds. A larger pool would leave room for fewer blocks.
  static constexpr uint32_t kSlots = 1280;
  static_assert(kSlots >= Method::kPairs);

  struct alignas(16) PooledDigi {
    TimingInput<float> input;
    uint32_t barrel;
    uint32_t least_chi2_bits;  // Positive floats sort as their bits do.
  };

  // Each mask has a bit for each sample that can begin a pair, or end one.
  struct PairSet {
    uint32_t beginnings;
    uint32_t ends;

    // Returns a bit for the first sample of each pair with this gap.
    LEVEE_HD uint32_t WithGap(int gap) const { return beginnings & ends >> gap; }
    LEVEE_HD uint32_t size() const {
      uint32_t count = 0;
      LEVEE_UNROLL
      for (int gap = 1; gap < kSamples; ++gap) count += PopCount32(WithGap(gap));
      return count;
    }
  };

  // Until a candidate has its chi2, that field says which pair it is. The lowest set bit gives the first sample.
  struct Pair {
    uint32_t bits;

    LEVEE_HD static Pair Of(uint32_t digi, int gap, uint32_t firsts) { return {digi << 24 | gap << 16 | firsts}; }
    LEVEE_HD uint32_t digi() const { return bits >> 24; }
    LEVEE_HD int gap() const { return static_cast<int>(bits >> 16 & 0xFF); }
    LEVEE_HD int first() const { return LowestBit32(bits); }
    LEVEE_HD bool exists() const { return (bits & 0xFFFF) != 0; }
    LEVEE_HD Pair next() const { return {bits & (bits - 1)}; }
  };

  LEVEE_HD Method MethodOf(uint32_t digi) const { return {digis_[digi].input, constants_[digis_[digi].barrel]}; }

  LEVEE_HD void Empty() {
    wanted_ = 0;
    first_refused_ = kSlots;
  }

  template <class Thread>
  LEVEE_HD void Prepare(const Thread& thread) {
    // The last threads are the least likely to have a digi to load.
    const uint32_t index = Thread::kThreads - 1 - thread.index();
    if (index < 2 * kSamples) {
      const PulseShape shape = PulseShapeOf(index % 2 == 1);
      if (index < 2) constants_[index].SetShape(shape);
      constants_[index % 2].SetGap(shape, static_cast<int>(index / 2));
    }
    if (index == 0) Empty();
    thread.SyncBlock();
  }

  LEVEE_HD PairSet PairsOf(uint32_t digi) const {
    const Vector<float>& variances = digis_[digi].input.variances;
    float least_variance = variances[0];
    LEVEE_UNROLL
    for (int i = 1; i < kSamples; ++i) least_variance = Min(least_variance, variances[i]);
    PairSet pairs{};
    LEVEE_UNROLL
    for (int i = 0; i < kSamples; ++i) {
      if (MethodOf(digi).IsHighEnough(i)) pairs.beginnings |= 1U << i;
      if (MethodOf(digi).CanEndPair(i, least_variance)) pairs.ends |= 1U << i;
    }
    return pairs;
  }

  LEVEE_HD void ListPairs(uint32_t digi, const PairSet& pairs, uint32_t first_slot) {
    Method::Candidate* slot = &candidates_[first_slot];
    LEVEE_NO_UNROLL
    for (int gap = 1; pairs.ends >> gap != 0; ++gap) {
      LEVEE_NO_UNROLL
      for (Pair pair = Pair::Of(digi, gap, pairs.WithGap(gap)); pair.exists(); pair = pair.next())
        slot++->chi2 = BitCast<float>(pair);
    }
  }

  // Gives each pair its time, and queues those that are usable.
  template <class Thread>
  LEVEE_HD void EstimatePairs(const Thread& thread, uint32_t count) {
    LEVEE_NO_UNROLL
    for (uint32_t slot = thread.index(); slot < count; slot += Thread::kThreads) {
      Method::Candidate& candidate = candidates_[slot];
      const Pair pair = BitCast<Pair>(candidate.chi2);
      const Method method = MethodOf(pair.digi());
      const Method::Estimate estimate =
          method.EstimateOf(pair.first(), pair.gap(), method.RatioOf(pair.first(), pair.gap()));
      candidate.time = estimate.time;
      candidate.weight = Method::Mean::WeightOf(estimate.sigma);
      if (!estimate.usable) {
        candidate.chi2 = Method::kNever;
        continue;
      }
      const bool early = method.HasBegun(Method::kLateSample - 1, estimate.time);
      const uint32_t place = AtomicAdd(early ? early_ : late_, 1);
      queue_[early ? place : kSlots - 1 - place] = static_cast<uint16_t>(slot);
    }
  }

  // Gives each queued candidate its chi2. The early ones are padded with late ones to whole warps.
  template <class Thread>
  LEVEE_HD void MatchCandidates(const Thread& thread) {
    const uint32_t early = early_;
    const uint32_t count = early + late_;
    LEVEE_NO_UNROLL
    for (uint32_t index = thread.index(); index < count; index += Thread::kThreads) {
      Method::Candidate& candidate = candidates_[queue_[index < early ? index : kSlots - count + index]];
      const uint32_t digi = BitCast<Pair>(candidate.chi2).digi();
      const Method method = MethodOf(digi);
      const float chi2 = method.Chi2At(candidate.time, index >= RoundUp(early, Thread::kWarp));
      candidate.chi2 = chi2;
      AtomicMin(digis_[digi].least_chi2_bits, BitsOf(chi2));
    }
  }

  LEVEE_HD static Method::Mean MeanOfNeighbours(const Method& method, const PairSet& pairs) {
    Method::Mean mean{};
    LEVEE_NO_UNROLL
    for (int i = 0; i + 1 < kSamples; ++i) {
      if ((pairs.WithGap(1) >> i & 1) != 0) method.AddNeighbours(i, method.RatioOf(i, 1), mean);
    }
    return mean;
  }

  std::array<PooledDigi, kDigis> digis_;
  std::array<RatioConstants, 2> constants_;  // The endcaps' constants come first.
  std::array<Method::Candidate, kSlots> candidates_;
  // The queue holds the slots of early pulses from its front, and those of late pulses from its back.
  std::array<uint16_t, kSlots> queue_;
  uint32_t early_;
  uint32_t late_;
  uint32_t wanted_;         // The digis have asked for this many slots in this round.
  uint32_t first_refused_;  // The slots from this one on were given to no digi.
};

}  // namespace levee::ecal
