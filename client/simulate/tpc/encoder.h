// Writes digits as raw pages.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/tpc/conditions/conditions.h"

namespace levee::tpc {

struct SectorDigit {
  uint32_t time;
  uint8_t row;
  uint8_t pad;
  uint16_t adc;  // In quarter counts.

  auto operator<=>(const SectorDigit&) const = default;
};

struct Encoding {
  uint32_t first_orbit = 0;
  const LinkMap* link_map = nullptr;  // With it the pages have version 4, and without it version 2.
  bool padded = true;  // Without padding, a page takes only its memory size. ForEachPadded adds the padding later.
};

// The sector's 20 streams, one after another, in pages that are padded to kPageBytes. Each starts in the first orbit,
// with an empty page if need be. `digits` are in rising order, and each names a pad that exists.
std::vector<std::byte> EncodeSector(int sector, std::span<const SectorDigit> digits, const Encoding& encoding);

// Calls visit(page) with the kPageBytes of each page that was encoded without padding.
void ForEachPadded(std::span<const std::byte> unpadded, const std::function<void(std::span<const std::byte>)>& visit);

}  // namespace levee::tpc
