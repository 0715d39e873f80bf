#include "kernels/reduce/segments.h"

namespace levee::reduce {

template <class T>
void Summarise(Stream& stream, const SummariseSegments<T>& job) {
  Launch(stream, job.input.segments.size() == 0 ? 0 : job.input.tiles.size(), SummariseTiles<T>{job.input});
  Launch(stream, job.input.segments.size(), job);
}

template void Summarise(Stream&, const SummariseSegments<int32_t>&);
template void Summarise(Stream&, const SummariseSegments<int64_t>&);
template void Summarise(Stream&, const SummariseSegments<uint32_t>&);
template void Summarise(Stream&, const SummariseSegments<uint64_t>&);
template void Summarise(Stream&, const SummariseSegments<float>&);
template void Summarise(Stream&, const SummariseSegments<double>&);

}  // namespace levee::reduce
