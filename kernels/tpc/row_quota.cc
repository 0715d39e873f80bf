#include "kernels/tpc/row_quota.h"

namespace levee::tpc {

void RowQuota(const FrameJob& job, const Limit& limit, Span<const uint32_t> counts, Span<uint8_t> lost,
              Span<uint32_t> offsets) {
  Launch(job.batch.stream(), 1,
         ApplyRowQuota{limit, job.task.capacity.at(limit.buffer), counts, lost, offsets, job.log()});
}

void CutOffRows(const FrameJob& job, ErrorKind kind, uint32_t most, Span<const uint32_t> counts, Span<uint8_t> lost) {
  Launch(job.batch.stream(), 1,
         ApplyRowQuota{{Limit::kNoBuffer, kind, Limit::Scope::kRow}, most, counts, lost, {}, job.log()});
}

}  // namespace levee::tpc
