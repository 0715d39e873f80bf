// A sweep follows many tracks through the rows together, a band of rows in each launch.
//
// If each thread followed its track from end to end, a large frame would have threads in all its rows at once. Nearly
// every point would then come from device memory, and that would set the pace. The points of one band stay in the cache,
// and a track that has ended holds no thread.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/tpc/tracking/workspace.h"
#include "kernels/tpc/uneven_work.h"

namespace levee::tpc {

// The step has items(), and a Progress that says how far an item's track has come. step.Start(item, progress) and
// step.Advance(progress) return whether the track goes on. step.RowsBehind(progress) counts from where the sweep starts.
template <class Step>
struct Sweep {
  static constexpr int kBlocksPerProcessor = BlocksWantedBy<Step>();
  static constexpr int kStart = -1;
  struct alignas(16) Parked {
    typename Step::Progress progress;
  };

  Step step;
  // A track waits for its band here, under the number of its item. One that has no place is followed to its end at once.
  Span<Parked> parked;
  Span<uint32_t> lists;  // Each band has as many entries as `parked`. Their order depends on the threads.
  uint32_t* listed;      // Each band has the count of its list, which starts at zero.
  int band;              // The first launch has kStart, and starts all tracks.
  int kBandRows;

  LEVEE_HD size_t count() const { return band == kStart ? step.items().count() : listed[band]; }
  LEVEE_HD void operator()(uint32_t i) const {
    const uint32_t number = band == kStart ? i : lists[band * parked.size() + i];
    Parked own{};
    if (band != kStart) {
      own = parked[number];
    } else if (!step.Start(step.items()[number], own.progress)) {
      return;
    }
    const int last_band = number < parked.size() ? Max(band, 0) : kRows;
    int next_band = 0;
    while ((next_band = BandOf(own.progress)) <= last_band) {
      if (!step.Advance(own.progress)) return;
    }
    parked[number] = own;
    lists[next_band * parked.size() + AtomicAdd(listed[next_band], 1)] = number;
  }

 private:
  // A track that has passed the last row still has to end, which it does in the last band.
  LEVEE_HD int BandOf(const typename Step::Progress& progress) const {
    return Min(step.RowsBehind(progress), kRows - 1) / kBandRows;
  }
};

// `most` bounds the step's items. The tracks wait in `memory`, and without any there is only one launch.
template <class Step>
void LaunchSweep(Stream& stream, size_t most, Span<std::byte> memory, uint32_t* listed, const Step& step) {
  using Parked = typename Sweep<Step>::Parked;
  const int kBandRows = Knob("BAND", 16), kBands = CeilDiv(kRows, kBandRows);
  const size_t places = Min(most, memory.size() / (sizeof(Parked) + kBands * sizeof(uint32_t)));
  Sweep<Step> sweep{step, memory.As<Parked>().Sub(0, places), memory.Sub(places * sizeof(Parked)).template As<uint32_t>(), listed,
                    Sweep<Step>::kStart, kBandRows};
  LaunchEach(stream, most, sweep);
  for (sweep.band = 1; sweep.band < kBands; ++sweep.band) LaunchEach(stream, Min<size_t>(places, 1 << 19), sweep);
}

}  // namespace levee::tpc
