// The FRD reader, plain and gzipped, and the stripping of other detectors' fragments.
#include <sys/mman.h>
#include <zlib.h>

#include <cstring>
#include <fstream>
#include <iterator>

#include "client/io/frd_file.h"
#include "client/simulate/ecal_damage.h"
#include "kernels/ecal/frd.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {
namespace {

// A file in memory.
const std::string& Path() {
  static const std::string kPath = "/proc/self/fd/" + std::to_string(memfd_create("frd", 0));
  return kPath;
}

std::string Contents() {
  std::ifstream file(Path(), std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace

void RunInput(std::string_view input) {
  std::ofstream(Path(), std::ios::binary) << input;
  FrdReader reader(Path());
  while (auto event = reader.Next()) {
    ecal::FrdEventHeader header{};
    Require(event->bytes.size() >= sizeof header, "an event has a header");
    std::memcpy(&header, event->bytes.data(), sizeof header);
    Require(event->bytes.size() == sizeof header + header.payload_bytes, "an event is whole");
    SealFrdEvent(event->bytes);
    if (KeepEcalFragments(event->bytes)) Require(!KeepEcalFragments(event->bytes), "only ECAL's fragments are left");
  }
  for (const FrdFault& fault : reader.faults()) Require(FindError(fault.record.kind) != nullptr, "a fault has a kind");
}

std::vector<std::string> Seeds() {
  const std::vector<ecal::FragmentSpec> fragments{{.dcc = 10}, {.dcc = 100}};  // FED 700 is not ECAL's.
  const std::vector<std::byte> event = ecal::BuildEvent({1, 1, 1}, fragments);
  FrdWriter writer(Path());
  writer.Write(event);
  writer.Write(MakeFrdEvent({1, 1, 2}, {}));
  writer.Close();
  const std::string plain = Contents();
  gzFile zipped = gzopen(Path().c_str(), "wb");
  gzwrite(zipped, plain.data(), static_cast<unsigned>(plain.size()));
  gzclose(zipped);
  return {plain, Contents(), AsText(event), "RAW_0001" + plain.substr(8)};
}

}  // namespace levee::fuzz
