// nanoarrow allocates whatever size a file announces, and has no setting to limit that. So the build renames its calls
// of malloc and realloc to these functions, and a damaged file is refused before it can take the host's memory.
#include <cstdlib>

namespace {

constexpr size_t kMaxArrowBufferBytes = size_t{1} << 30;

}  // namespace

extern "C" void* LeveeArrowRealloc(void* memory, size_t bytes) {
  if (bytes <= kMaxArrowBufferBytes) return std::realloc(memory, bytes);
  std::free(memory);  // nanoarrow forgets a buffer that could not grow.
  return nullptr;
}

extern "C" void* LeveeArrowMalloc(size_t bytes) { return LeveeArrowRealloc(nullptr, bytes); }
