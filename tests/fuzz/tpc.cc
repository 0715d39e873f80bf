// The TPC pipeline. The first byte says whether the GPU's code runs too, and the rest is a frame.
#include <algorithm>

#include "client/simulate/tpc/encoder.h"
#include "kernels/tpc/conditions/link_map.h"
#include "kernels/tpc/pipeline.h"
#include "tests/fuzz/compared_run.h"
#include "tests/support/tpc_frames.h"

namespace levee::fuzz {
namespace {

constexpr char kEmulated = 'g';

// The pages with data, packed, so that mutations seldom fall on padding.
std::string Packed(const testing::Bytes& frame) {
  std::string packed;
  for (size_t at = 0; at < frame.size(); at += tpc::kPageBytes) {
    const uint32_t size = tpc::Read16(reinterpret_cast<const uint8_t*>(&frame[at + tpc::rdh::kMemorySize]));
    std::string page = AsText(std::span(frame).subspan(at, size));
    page.replace(tpc::rdh::kNextPage, 2, page.substr(tpc::rdh::kMemorySize, 2));
    if (size > tpc::rdh::kBytes) packed += page;
  }
  return packed;
}

}  // namespace

void RunInput(std::string_view input) {
  static ComparedRun run(tpc::ThePipeline(), testing::MadeUpTpcConditions());
  if (input.empty()) return;
  const testing::EventResult result = run({{"orbits", "2"}}, testing::BytesOf(input.substr(1)), input[0] == kEmulated);
  const std::vector<testing::Numbers> digits = testing::TpcRows(result, "digits");
  Require(std::ranges::adjacent_find(digits, std::greater_equal()) == digits.end(), "digits rise");
  for (const testing::Numbers& digit : digits) {
    Require(
        digit[1] < tpc::kRows && digit[2] < tpc::TimeBinsIn(2) && digit[3] < tpc::PadsIn(static_cast<int>(digit[1])),
        "digits lie in the frame");
  }
  Require(std::ranges::is_sorted(testing::TpcRows(result, "clusters")), "clusters are in order");
}

std::vector<std::string> Seeds() {
  const tpc::LinkMap map = tpc::ReadLinkMap(testing::MadeUpTpcConditions().begin()->second);
  const std::vector<tpc::SectorDigit> few{{3, 0, 0, 90},  {3, 0, 1, 400},     {3, 0, 5, 60},     {3, 1, 65, 4095},
                                          {4, 0, 1, 400}, {63, 151, 137, 80}, {64, 151, 136, 0}, {446, 20, 7, 70}};
  std::vector<tpc::SectorDigit> continued;
  for (uint32_t i = 0; i < 5000; ++i)
    continued.push_back({i / 66, 0, static_cast<uint8_t>(i % 66), static_cast<uint16_t>(i * i % 997)});
  const std::string by_row = Packed(EncodeSector(0, few, {}));
  std::string version1 = by_row;
  version1[tpc::rdh::kBytes] = 1;
  return {"c" + by_row, "c" + version1.substr(0, static_cast<uint8_t>(version1[tpc::rdh::kMemorySize])),
          "c" + testing::Version3Page(), "c" + Packed(EncodeSector(35, few, {0, &map})),
          "c" + Packed(EncodeSector(1, continued, {0, &map}))};
}

}  // namespace levee::fuzz
