#include "client/simulate/tpc/detector_layout.h"

#include <array>
#include <cstring>
#include <map>
#include <utility>

#include "kernels/tpc/format.h"

namespace levee::tpc {
namespace {

using PageBytes = std::span<const uint8_t>;

// The link ids of the monitors of integrated digital currents and of sampled analogue currents.
constexpr uint32_t kIdcLink = 20;
constexpr uint32_t kSacLink = 25;
constexpr uint32_t kIdcPayloadBytes = 32;

class PageWriter {
 public:
  struct Place {
    uint32_t stream;
    uint32_t orbit;
    bool starts_frame;
    uint32_t counter = 0;
  };

  void AppendData(PageBytes page, const Place& place) {
    bytes_.resize(bytes_.size() + page.size());
    std::memcpy(&bytes_[bytes_.size() - page.size()], page.data(), page.size());
    Stamp(page.size(), place);
    Put(page.size(), rdh::kPacketCounter, packets_.at(place.stream)++, 1);
  }

  void AppendEmpty(const Place& place, uint32_t tag, bool stop) {
    AppendHeader(rdh::kBytes, place, tag, kZeroSuppressedField);
    Put(rdh::kBytes, rdh::kPacketCounter, packets_.at(place.stream)++, 1);
    Put(rdh::kBytes, rdh::kStop, stop ? 1 : 0, 1);
  }

  // The page is filled up to `size` with zeros.
  void AppendHeader(size_t size, const Place& place, uint32_t link, DetectorField field) {
    bytes_.resize(bytes_.size() + size);
    Put(size, rdh::kVersion, 7, 1);
    Put(size, rdh::kHeaderSize, rdh::kBytes, 1);
    Put(size, rdh::kFeeId, place.stream << kTagBits | link, 2);
    Put(size, rdh::kMemorySize, size, 2);
    Put(size, rdh::kLinkId, link, 1);
    Put(size, rdh::kDetectorField, field, 4);
    Stamp(size, place);
  }

  std::vector<std::byte> Finish() { return std::move(bytes_); }

 private:
  void Stamp(size_t size, const Place& place) {
    Put(size, rdh::kNextPage, size, 2);
    Put(size, rdh::kOrbit, place.orbit, 4);
    Put(size, rdh::kTriggerType, kOrbitTriggers | (place.starts_frame ? kFrameMark : 0), 4);
    Put(size, rdh::kPageCounter, place.counter, 2);
  }

  // Sets a field of the last page, which has `size` bytes.
  void Put(size_t size, uint32_t field, uint64_t value, size_t width) {
    std::memcpy(&bytes_[bytes_.size() - size + field], &value, width);
  }

  std::vector<std::byte> bytes_;
  std::array<uint8_t, kStreams> packets_{};
};

}  // namespace

std::vector<std::byte> InDetectorLayout(std::span<const std::byte> pages, uint32_t first_orbit, uint32_t orbits,
                                        bool padded) {
  std::map<std::pair<uint32_t, uint32_t>, std::vector<PageBytes>> data;  // It is indexed by orbit and stream.
  uint32_t tag = TagOf(2);
  for (size_t at = 0; at + (padded ? kPageBytes : rdh::kBytes) <= pages.size();) {
    const auto* page = reinterpret_cast<const uint8_t*>(&pages[at]);
    const uint32_t fee = Read16(page + rdh::kFeeId), size = Read16(page + rdh::kMemorySize);
    at += padded ? kPageBytes : size;
    if (size == rdh::kBytes) continue;
    tag = fee % (1U << kTagBits);
    data[{Read32(page + rdh::kOrbit), fee >> kTagBits}].emplace_back(page, size);
  }

  PageWriter writer;
  for (uint32_t orbit = first_orbit; orbit != first_orbit + orbits; ++orbit) {
    for (uint32_t stream = 0; stream < kStreams; ++stream) {
      PageWriter::Place place{stream, orbit, orbit == first_orbit};
      if (const auto found = data.find({orbit, stream}); found != data.end()) {
        for (const PageBytes& page : found->second) {
          writer.AppendData(page, place);
          ++place.counter;
          writer.AppendHeader(rdh::kBytes + kIdcPayloadBytes, place, kIdcLink, kIdcField);
        }
      } else {
        writer.AppendEmpty(place, tag, /*stop=*/false);
        ++place.counter;
      }
      writer.AppendEmpty(place, tag, /*stop=*/true);
    }
    writer.AppendHeader(rdh::kBytes, {0, orbit, orbit == first_orbit}, kSacLink, kSacField);
  }
  return writer.Finish();
}

}  // namespace levee::tpc
