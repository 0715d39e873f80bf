#include "tests/support/tpc_frames.h"

#include <algorithm>

#include "kernels/tpc/conditions/link_map.h"
#include "tests/support/environment.h"

namespace levee::testing {

std::vector<Numbers> TpcRows(const EventResult& result, const std::string& table) {
  std::vector<Numbers> rows(result.columns.at(table + ".sector").size());
  for (const std::string& name : table == "digits" ? kDigitColumns : kClusterColumns) {
    const Bytes& column = result.columns.at(std::string(table).append(".").append(name));
    for (size_t row = 0; row < rows.size(); ++row) {
      const size_t width = column.size() / rows.size();
      std::memcpy(&rows[row].emplace_back(0), &column[row * width], width);
    }
  }
  return rows;
}

std::string Version3Page() {
  std::string page(112, '\0');
  const auto put = [&page](size_t at, std::initializer_list<uint8_t> bytes) { std::ranges::copy(bytes, &page[at]); };
  put(0, {7, 64, 21, 0, 0, 0, 0, 0, 112, 0, 112});
  put(tpc::rdh::kDetectorField, {tpc::kZeroSuppressedField});
  put(64, {3, 0, 0, 0, 0, 0, 10, 0, 0, 0, 1, 0, 0, 0, 0, 0xFD});
  put(80, {0xFF, 3, 0, 0, 0, 0, 0, 0, 0, 0, 8, 0x10, 0, 1, 0, 0xFC, 0x44, 0x33, 0x22, 0x11});
  return page;
}

size_t RepeatOrbits(const Bytes& pages, OrbitRange repeated, uint32_t orbits, std::span<std::byte> out) {
  std::array<uint8_t, tpc::kStreams> packets{};
  size_t size = 0;
  for (uint32_t start = 0; start < orbits; start += repeated.count) {
    for (size_t at = 0; at + tpc::kPageBytes <= pages.size(); at += tpc::kPageBytes) {
      const auto* page = reinterpret_cast<const uint8_t*>(&pages[at]);
      const uint32_t within = tpc::Read32(page + tpc::rdh::kOrbit) - repeated.first, orbit = start + within;
      if (within >= repeated.count || orbit >= orbits) continue;
      size += tpc::kPageBytes;
      if (size > out.size()) continue;
      std::byte* copy = &out[size - tpc::kPageBytes];
      const uint32_t trigger_type = tpc::kOrbitTriggers | (orbit == 0 ? tpc::kFrameMark : 0);
      std::memcpy(copy, page, tpc::kPageBytes);
      std::memcpy(copy + tpc::rdh::kOrbit, &orbit, sizeof orbit);
      std::memcpy(copy + tpc::rdh::kTriggerType, &trigger_type, sizeof trigger_type);
      copy[tpc::rdh::kPacketCounter] = std::byte{packets.at(tpc::Read16(page + tpc::rdh::kFeeId) >> tpc::kTagBits)++};
    }
  }
  return size;
}

std::filesystem::path TpcDataPath(const std::string& name) { return SharedDir() / "tpc" / "data" / name; }

ConditionsFiles ReferenceTpcConditions() {
  return {{std::string(tpc::kLinkMapFile), ReadFile(TpcDataPath("link_map.csv.gz"))}};
}

ConditionsFiles MadeUpTpcConditions() {
  tpc::LinkMap map{};
  for (int region = 0; region < tpc::kRegions; ++region) {
    tpc::WiredPad* next = map[region].data();
    for (int row = 0; row < tpc::RegionAt(region).rows; ++row) {
      for (int pad = 0; pad < tpc::PadsIn(tpc::RegionAt(region).first_row + row); ++pad) {
        *next++ = {static_cast<uint8_t>(row), static_cast<uint8_t>(pad)};
      }
    }
  }
  return {{std::string(tpc::kLinkMapFile), tpc::WriteLinkMap(map)}};
}

}  // namespace levee::testing
