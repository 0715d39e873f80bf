// The sorting of raw TPC pages into time frames. The first byte says whether files may be joined, and the rest is the
// files of a job, with a separator between them.
#include "client/formats/readers/tpc_frames.h"
#include "client/simulate/tpc/encoder.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/input_parts.h"
#include "tests/fuzz/memory_file.h"

namespace levee::fuzz {
namespace {

constexpr std::string_view kSeparator = "NEXT";
constexpr uint64_t kMaxFrameBytes = 64 << 10;

// Gives a sector's pages, without padding, with one digit in each of its orbits.
std::string SectorPages(int sector, uint32_t first_orbit, uint32_t orbits) {
  constexpr uint32_t kBinsOfOrbit = 446;
  std::vector<tpc::SectorDigit> digits;
  for (uint32_t orbit = 0; orbit < orbits; ++orbit) digits.push_back({orbit * kBinsOfOrbit + 1, 0, 0, 400});
  return AsText(tpc::EncodeSector(sector, digits, {.first_orbit = first_orbit, .padded = false}));
}

}  // namespace

void RunInput(std::string_view input) {
  if (input.empty()) return;
  static const MemoryFile kFile;
  client::FrameSorter sorter(kMaxFrameBytes, /*joins_files=*/input[0] == 'j');
  uint64_t files = 0, bytes_in = 0, bytes_out = 0;
  const auto check = [&](const client::TpcFrame& frame) {
    Require(!frame.bytes.empty() && frame.bytes.size() <= kMaxFrameBytes, "a frame has pages, within the limit");
    Require(frame.file >= 1 && frame.file <= files, "a frame starts in one of the files");
    Require(frame.orbits.value_or(1) >= 1 && frame.orbits.value_or(1) <= tpc::kMaxOrbits, "a length is possible");
    bytes_out += frame.bytes.size();
  };
  for (std::string_view rest = input.substr(1); !rest.empty();) {
    const std::string_view bytes = TakeUpTo(kSeparator, rest);
    client::InputFile file(kFile.Holding(bytes));
    // A gzipped file has another length than its pages.
    if (file.Peek(bytes.size()) != bytes) return;
    sorter.StartFile();
    ++files;
    bytes_in += bytes.size();
    while (const std::optional<client::TpcFrame> frame = sorter.Next(file)) check(*frame);
  }
  while (const std::optional<client::TpcFrame> frame = sorter.NextOfRest()) check(*frame);
  Require(bytes_out >= bytes_in && bytes_out <= bytes_in + files * tpc::kPageBytes, "frames hold every byte, once");
}

std::vector<std::string> Seeds() {
  const std::string next(kSeparator);
  return {"j" + SectorPages(0, 0, 2) + SectorPages(0, 2, 2) + SectorPages(0, 4, 1),
          "j" + SectorPages(0, UINT32_MAX, 3) + next + SectorPages(19, UINT32_MAX, 3),
          "s" + SectorPages(5, 7, 1) + next + SectorPages(5, 8, 4)};
}

}  // namespace levee::fuzz
