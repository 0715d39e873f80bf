#include "kernels/tpc/sector_cutter.h"

#include <utility>

#include "kernels/tpc/decode/page.h"
#include "kernels/tpc/schema.h"
#include "kernels/tpc/settings.h"

namespace levee::tpc {
namespace {

// Follows the pages' headers. It gives up at anything that a piece would judge otherwise than the whole frame.
class SectorCutter : public Cutter {
 public:
  SectorCutter(uint64_t frame_bytes, FrameSettings settings)
      : frame_bytes_(frame_bytes), first_orbit_given_(settings.has_first_orbit) {}

  bool Advance(std::span<const std::byte> arrived, std::vector<uint64_t>& ends) override {
    const RawBytes raw(reinterpret_cast<const uint8_t*>(arrived.data()), arrived.size());
    // Where a page ends is certain once the next one's header can have arrived.
    const uint64_t margin = raw.size() == frame_bytes_ ? 0 : kPageBytes + rdh::kBytes;
    while (at_ + margin < raw.size()) {
      const PageStep step = StepFrom(raw, at_);
      PageHeader page{.offset = at_};
      if (ReadHeaders(raw, step, page) || !Take(page, ends)) return false;
      at_ = step.next;
      if (at_ >= frame_bytes_) return !ends.empty() && EndPiece(frame_bytes_, ends);
    }
    return true;
  }

  bool AddsUp(int buffer) const override {
    return buffer != kPeakBuffer && buffer != kRowClusterBuffer && buffer != kSectorClusterBuffer;
  }

 private:
  struct Orbits {
    uint32_t first = UINT32_MAX;
    uint32_t last = 0;
  };

  bool Take(const PageHeader& page, std::vector<uint64_t>& ends) {
    const uint32_t sector = page.stream / (2 * kRegions);
    if (version_ == 0) version_ = page.version;
    if (sector < sector_ || (page.version != 0 && page.version != version_)) return false;
    const bool starts_piece = std::exchange(sector_, sector) < sector && page.offset % kEventAlignment == 0 &&
                              page.offset - (ends.empty() ? 0 : ends.back()) >= kLeastPieceBytes;
    if (starts_piece && !EndPiece(page.offset, ends)) return false;
    orbits_ = {Min(orbits_.first, page.orbit), Max(orbits_.last, page.orbit)};
    return true;
  }

  // Unless the caller gave it, each piece takes the first orbit from its own pages, so they have to agree on it. A
  // piece may take the frame for shorter than it is: that changes no row, and can only add errors.
  bool EndPiece(uint64_t end, std::vector<uint64_t>& ends) {
    const Orbits own = std::exchange(orbits_, {});
    if (ends.empty()) first_orbit_ = own.first;
    if (!first_orbit_given_ && (own.first != first_orbit_ || own.last - own.first >= kMaxOrbits)) return false;
    ends.push_back(end);
    return true;
  }

  const uint64_t frame_bytes_;
  const bool first_orbit_given_;
  uint64_t at_ = 0;
  uint32_t sector_ = 0;
  uint32_t version_ = 0;
  Orbits orbits_;  // Of the piece that is being read.
  uint32_t first_orbit_ = 0;
};

}  // namespace

std::unique_ptr<Cutter> NewSectorCutter(uint64_t frame_bytes, const Task& task) {
  // Tracks cross sectors.
  for (const Table table : {kTrackTable, kTrackClusterTable, kCompressedTable}) {
    if (task.selection.Has(table)) return nullptr;
  }
  if (frame_bytes < 2 * kLeastPieceBytes) return nullptr;
  return std::make_unique<SectorCutter>(frame_bytes, FrameSettingsOf(task.options));
}

}  // namespace levee::tpc
