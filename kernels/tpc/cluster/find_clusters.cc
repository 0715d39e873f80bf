#include "kernels/tpc/cluster/find_clusters.h"

#include "kernels/tpc/cluster/order_clusters.h"
#include "kernels/tpc/cluster/write_tables.h"
#include "kernels/tpc/decode/decode.h"
#include "kernels/tpc/errors.h"
#include "kernels/tpc/row_quota.h"

namespace levee::tpc {
namespace {

uint64_t CandidateCapacity(const Task& task, uint64_t bytes) {
  return Min(task.capacity[kKeptPeakBuffer], DigitCapacity(task, bytes));
}

}  // namespace

uint64_t ClusterCapacity(const Task& task, uint64_t bytes) {
  return Min(task.capacity[kClusterBuffer], CandidateCapacity(task, bytes));
}

uint64_t DigitTableCapacity(const Task& task, uint64_t bytes) {
  return Min(task.capacity[kDigitTableBuffer], DigitCapacity(task, bytes));
}

uint64_t FinderScratchBytes(const Task& task, uint64_t bytes) {
  return ScratchBytes<Cluster>(CandidateCapacity(task, bytes)) + ScratchBytes<PadFlags>(kSectorRows) +
         7 * ScratchBytes<uint32_t>(kSectorRows + 1) + ScratchBytes<uint32_t>(1) +
         2 * ScratchBytes<uint8_t>(kSectorRows);
}

FrameClusters FindClusters(const FrameJob& job, const FrameDigits& digits, const FinderOutput& output) {
  using enum Limit::Scope;
  Batch& batch = job.batch;
  Stream& stream = batch.stream();
  const FinderSettings settings = FinderSettingsOf(job.task.options);
  const auto noisy = batch.Scratch<PadFlags>(kSectorRows);
  LaunchStrided(stream, kSectorRows, FindNoisyPads{digits, job.conditions, settings.noise, noisy});

  const CandidatePool pool{batch.Scratch<Cluster>(CandidateCapacity(job.task, job.bytes.size())), digits.row_offsets,
                           batch.Scratch<uint32_t>(kSectorRows + 1), batch.ZeroedScratch<uint32_t>(1).data()};
  const auto zeros = [&] { return batch.ZeroedScratch<uint32_t>(kSectorRows); };
  const RowCounts counts{output.duplicates, zeros(), zeros(), zeros(), zeros()};
  const auto scan = [&](bool again) {
    const auto launch = [&]<class Scan>() {
      LaunchStrided(stream, Scan::kOwnRows, Scan{digits, job.conditions, noisy, settings, pool, counts, again});
    };
    const int v = getenv("SCAN") ? atoi(getenv("SCAN")) : 0;
    if (v == 0) launch.operator()<ScanRows<0, 106, 100, 256, 6, 1>>();
    if (v == 0) launch.operator()<ScanRows<106, 152, 138, 256, 5, 1>>();
    if (v == 1) launch.operator()<ScanRows<0, 106, 100, 192, 7, 1>>();
    if (v == 1) launch.operator()<ScanRows<106, 152, 138, 192, 5, 1>>();
    if (v == 2) launch.operator()<ScanRows<0, 106, 100, 256, 6, 0>>();
    if (v == 2) launch.operator()<ScanRows<106, 152, 138, 256, 5, 0>>();
    if (v == 3) launch.operator()<ScanRows<0, 106, 100, 128, 7, 1>>();
    if (v == 3) launch.operator()<ScanRows<106, 152, 138, 128, 5, 1>>();
  };
  scan(false);

  const auto lost = batch.ZeroedScratch<uint8_t>(kSectorRows);
  CutOffRows(job, TpcError::kTooManyPeaks, kMaxCrowdedPeaks, counts.crowded_peaks, lost);
  RowQuota(job, {kPeakBuffer, TpcError::kPeaksOverflow, kSector}, counts.peaks, lost);
  RowQuota(job, {kKeptPeakBuffer, TpcError::kKeptPeaksOverflow, kFrame}, counts.kept_peaks, lost, pool.exact_offsets);
  RowQuota(job, {kRowClusterBuffer, TpcError::kRowClustersOverflow, kRow}, counts.clusters, lost);
  RowQuota(job, {kSectorClusterBuffer, TpcError::kSectorClustersOverflow, kSector}, counts.clusters, lost);
  RowQuota(job, {kClusterBuffer, TpcError::kClustersOverflow, kFrame}, counts.clusters, lost, output.row_offsets);

  scan(true);
  LaunchStrided(stream, kSectorRows, OrderClusters{pool, counts.kept_peaks, output.row_offsets, output.clusters});
  return {output.clusters, output.row_offsets};
}

void WriteDigitTable(const FrameJob& job, const FrameDigits& digits, Span<const uint32_t> duplicates,
                     Span<uint32_t> offsets) {
  using C = DigitColumns;
  const Batch& batch = job.batch;
  const auto counts = batch.Scratch<uint32_t>(kSectorRows);
  const auto cells = batch.Scratch<uint32_t>(kSectorRows + 1);
  Launch(batch.stream(), 1, CountCells{digits.row_offsets, duplicates, counts});
  RowQuota(job, {kDigitTableBuffer, TpcError::kDigitTableOverflow, Limit::Scope::kFrame}, counts,
           batch.ZeroedScratch<uint8_t>(kSectorRows), cells);
  LaunchStrided(batch.stream(), kSectorRows,
                WriteDigits{digits, cells, offsets.Sub(job.event), batch.Column<uint8_t>(kDigitTable, C::kSector),
                            batch.Column<uint8_t>(kDigitTable, C::kRow), batch.Column<uint32_t>(kDigitTable, C::kTime),
                            batch.Column<uint8_t>(kDigitTable, C::kPad), batch.Column<uint16_t>(kDigitTable, C::kAdc)});
}

void WriteClusterTable(const FrameJob& job, const FrameClusters& clusters, Span<uint32_t> offsets) {
  LaunchStrided(job.batch.stream(), kSectorRows,
                WriteClusters{clusters, offsets.Sub(job.event), ClusterTableColumns::Of(job.batch, kClusterTable)});
}

}  // namespace levee::tpc
