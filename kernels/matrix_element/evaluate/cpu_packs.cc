#include "kernels/matrix_element/evaluate/cpu_packs.h"

#include <array>
#include <memory>

#include "kernels/device/simd_width.h"

namespace levee::matrix_element {

void Interpret::RunOnCpu() const {
  struct alignas(kWidestPackBytes) Slot {
    std::array<std::byte, 4 * kWidestPackBytes> bytes;
  };
  const auto slots = std::make_unique_for_overwrite<Slot[]>(program.slots);
#if defined(__x86_64__)
  if (SimdWidth() == 16) return InterpretWithAvx512(*this, slots.get());
  if (SimdWidth() == 8) return InterpretWithAvx2(*this, slots.get());
#endif
  InterpretPacks<double>(*this, slots.get());
}

}  // namespace levee::matrix_element
