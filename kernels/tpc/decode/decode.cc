#include "kernels/tpc/decode/decode.h"

#include "kernels/tpc/decode/find_pages.h"
#include "kernels/tpc/decode/lost_pages.h"
#include "kernels/tpc/decode/settle_frame.h"
#include "kernels/tpc/decode/sort_digits.h"
#include "kernels/tpc/errors.h"
#include "kernels/tpc/row_quota.h"

namespace levee::tpc {
namespace {

uint32_t MaxOrbitsOf(const Task& task) {
  const uint32_t orbits = FrameSettingsOf(task.options).orbits;
  return orbits != 0 ? orbits : kMaxOrbits;
}

uint64_t SliceEntries(const Task& task) {
  return uint64_t{kSectorRows} * FrameDigits::EntriesPerRow(TimeBinsIn(MaxOrbitsOf(task)));
}

void FindPages(const FrameJob& job, Span<Page> pages, Span<uint16_t> streams, Heartbeats heartbeats) {
  Stream& stream = job.batch.stream();
  const auto stretches = job.batch.Scratch<Stretch>(CeilDiv(job.bytes.size(), Stretch::kBytes));
  const reduce::KeyCounter orbits{job.batch.ZeroedScratch<uint64_t>(reduce::KeyCounter::SlotsFor(pages.size()))};
  const FrameSettings settings = FrameSettingsOf(job.task.options);
  const size_t blocks = CeilDiv(stretches.size(), GuessStretches::kThreads);
  LaunchStrided(stream, blocks, GuessStretches{job.bytes, stretches});
  Launch(stream, 1, JoinStretches{job.bytes, stretches, pages.size(), job.frame, job.log()});
  LaunchStrided(stream, blocks, ListPages{job.bytes, stretches, pages, streams, orbits, job.frame});
  if (!settings.has_first_orbit) {
    LaunchStrided(stream, CeilDiv(orbits.slots.size(), WeighWindows::kThreads), WeighWindows{orbits, job.frame});
  }
  PageCensus* census = job.batch.ZeroedScratch<PageCensus>(1).data();
  LaunchStrided(stream, blocks, TakeCensus{job.bytes, stretches, settings, job.frame, census});
  Launch(stream, 1, SettleFrame{job.bytes, settings, census, job.conditions, job.frame, job.log()});
  LaunchStrided(stream, CeilDiv(heartbeats.all.size(), ClearHeartbeats::kThreads),
                ClearHeartbeats{heartbeats, job.frame});
  LaunchStrided(stream, blocks, CountHeartbeats{job.bytes, stretches, heartbeats, job.frame});
}

}  // namespace

// Each page with a header takes its 64 bytes, and at most two pieces of rubbish lie between two of them.
uint64_t PageCapacity(const Task& task, uint64_t bytes) {
  return Min(task.capacity[kPageBuffer], 3 * (bytes / rdh::kBytes + 1));
}

uint64_t HeartbeatCapacity(const Task& task) { return uint64_t{MaxOrbitsOf(task)} * kStreams; }

uint64_t DigitCapacity(const Task& task, uint64_t bytes) { return Min(task.capacity[kDigitBuffer], bytes); }

uint64_t DecodeScratchBytes(const Task& task, uint64_t bytes) {
  const uint64_t pages = PageCapacity(task, bytes);
  return ScratchBytes<Digit>(DigitCapacity(task, bytes)) + 2 * ScratchBytes<uint32_t>(kSectorRows + 1) +
         ScratchBytes<uint32_t>(SliceEntries(task)) + ScratchBytes<uint16_t>(pages) +
         ScratchBytes<Stretch>(CeilDiv(bytes, Stretch::kBytes)) +
         ScratchBytes<uint64_t>(reduce::KeyCounter::SlotsFor(pages)) + ScratchBytes<PageParts>(pages) +
         ScratchBytes<PageSlices>(pages) + ScratchBytes<uint8_t>(kSectorRows) + ScratchBytes<PageCensus>(1);
}

FrameDigits Decode(const FrameJob& job, Span<Page> pages, Heartbeats heartbeats) {
  Batch& batch = job.batch;
  Stream& stream = batch.stream();
  const FrameDigits digits{job.frame, batch.Scratch<Digit>(DigitCapacity(job.task, job.bytes.size())),
                           batch.Scratch<uint32_t>(kSectorRows + 1), batch.Scratch<uint32_t>(SliceEntries(job.task))};
  const auto streams = batch.Scratch<uint16_t>(pages.size());

  FindPages(job, pages, streams, heartbeats);

  const auto parts = batch.Scratch<PageParts>(pages.size());
  const auto page_slices = batch.Scratch<PageSlices>(pages.size());
  const auto row_counts = batch.Scratch<uint32_t>(kSectorRows);
  LaunchStrided(stream, CeilDiv(pages.size(), CheckPages::kThreads),
                CheckPages{job.bytes, pages, streams, parts, heartbeats, job.frame});
  LaunchStrided(stream, kRows, ClearSlices{digits});
  if (Knob("SORT") == 0)
    LaunchStrided(
        stream, pages.size(),
        SortDigits<SortPass::kCount, 128, 12, 1, 0>{job.bytes, pages, parts, page_slices, digits, job.conditions});
  if (Knob("SORT") == 1)
    LaunchStrided(
        stream, pages.size(),
        SortDigits<SortPass::kCount, 128, 12, 1, 0>{job.bytes, pages, parts, page_slices, digits, job.conditions});
  if (Knob("SORT") == 2)
    LaunchStrided(
        stream, pages.size(),
        SortDigits<SortPass::kCount, 128, 12, 1, 0>{job.bytes, pages, parts, page_slices, digits, job.conditions});
  if (Knob("SORT") == 3)
    LaunchStrided(
        stream, pages.size(),
        SortDigits<SortPass::kCount, 128, 12, 0, 0>{job.bytes, pages, parts, page_slices, digits, job.conditions});
  if (Knob("SORT") == 4)
    LaunchStrided(
        stream, pages.size(),
        SortDigits<SortPass::kCount, 128, 12, 1, 0>{job.bytes, pages, parts, page_slices, digits, job.conditions});
  LaunchEachByWarp(stream, kSectorRows, SumSlices{digits, row_counts});
  const auto lost = batch.ZeroedScratch<uint8_t>(kSectorRows);
  CutOffRows(job, TpcError::kTooManyDigits, kMaxRowDigits, row_counts, lost);
  RowQuota(job, {kDigitBuffer, TpcError::kDigitsOverflow, Limit::Scope::kFrame}, row_counts, lost, digits.row_offsets);
  if (Knob("SORT") == 0)
    LaunchStrided(
        stream, pages.size(),
        SortDigits<SortPass::kPlace, 128, 12, 1, 0>{job.bytes, pages, parts, page_slices, digits, job.conditions});
  if (Knob("SORT") == 1)
    LaunchStrided(
        stream, pages.size(),
        SortDigits<SortPass::kPlace, 128, 6, 1, 4096>{job.bytes, pages, parts, page_slices, digits, job.conditions});
  if (Knob("SORT") == 2)
    LaunchStrided(
        stream, pages.size(),
        SortDigits<SortPass::kPlace, 128, 8, 1, 2816>{job.bytes, pages, parts, page_slices, digits, job.conditions});
  if (Knob("SORT") == 3)
    LaunchStrided(
        stream, pages.size(),
        SortDigits<SortPass::kPlace, 128, 12, 0, 0>{job.bytes, pages, parts, page_slices, digits, job.conditions});
  if (Knob("SORT") == 4)
    LaunchStrided(
        stream, pages.size(),
        SortDigits<SortPass::kPlace, 192, 6, 1, 4096>{job.bytes, pages, parts, page_slices, digits, job.conditions});
  return digits;
}

void ReportPageFaults(const FrameJob& job, Span<const Page> pages, Heartbeats heartbeats,
                      Span<const uint32_t> duplicates) {
  Launch(job.batch.stream(), 1, ReportFaults{pages, duplicates, job.frame, job.log()});
  Launch(job.batch.stream(), 1, ReportLostPages{heartbeats, job.frame, job.log()});
}

void WriteFrameTable(const FrameJob& job, Span<uint32_t> offsets) {
  const Batch& batch = job.batch;
  Launch(batch.stream(), 1,
         WriteFrameRow{job.frame, offsets.Sub(job.event, 2),
                       batch.Column<uint32_t>(kFrameTable, FrameColumns::kFirstOrbit),
                       batch.Column<uint16_t>(kFrameTable, FrameColumns::kOrbits),
                       batch.Column<uint8_t>(kFrameTable, FrameColumns::kMarked)});
}

}  // namespace levee::tpc
