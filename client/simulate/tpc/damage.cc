#include "client/simulate/tpc/damage.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "common/invalid_input.h"
#include "kernels/tpc/decode/page.h"
#include "kernels/tpc/errors.h"

namespace levee::tpc {
namespace {

constexpr std::array kOfVersion2{
    TpcError::kPageHeader,  TpcError::kPageOffset, TpcError::kPageTruncated, TpcError::kPageSize,   TpcError::kPageCru,
    TpcError::kPageVersion, TpcError::kPageOrbit,  TpcError::kBlockOverrun,  TpcError::kRowOffset,  TpcError::kRowRange,
    TpcError::kPadRange,    TpcError::kRunOrder,   TpcError::kTimeRange,     TpcError::kSampleCount};
constexpr std::array kOfVersion4{TpcError::kPageHeader,         TpcError::kPageOffset, TpcError::kPageTruncated,
                                 TpcError::kPageSize,           TpcError::kPageCru,    TpcError::kPageVersion,
                                 TpcError::kPageMagic,          TpcError::kPageOrbit,  TpcError::kBlockOverrun,
                                 TpcError::kLinkRange,          TpcError::kTimeRange,  TpcError::kSampleCount,
                                 TpcError::kMissingContinuation};

bool Set(uint8_t* at, uint32_t value, int bytes = 1) {
  for (int i = 0; i < bytes; ++i) at[i] = static_cast<uint8_t>(value >> 8 * i);
  return true;
}

// False, with the page unchanged, if it cannot have this fault.
bool Strike(uint8_t* page, const PageHeader& head, bool in_last_orbit, ErrorKind kind) {
  constexpr uint32_t kLateCrossing = 4095;
  const bool dense = head.version == 4;
  const uint32_t size = Read16(page + rdh::kMemorySize);
  uint8_t* own = page + (dense ? size - header::kLinkBytes : rdh::kBytes);
  uint8_t* block = page + head.first;
  const size_t rows = dense ? 0 : PopCount32(Read16(block) & 0x7FFF);
  uint8_t* record = block + 2 * rows;
  switch (kind) {
    case TpcError::kPageHeader: return Set(page + rdh::kVersion, 5);
    case TpcError::kPageOffset: return Set(page + rdh::kNextPage, rdh::kBytes, 2);
    case TpcError::kPageSize: return Set(page + rdh::kMemorySize, kPageBytes + 1, 2);
    case TpcError::kPageCru: return Set(own + header::kCru, kCrus, 2);
    case TpcError::kPageVersion: return Set(own + header::kVersion, 5);
    case TpcError::kPageMagic: return dense && Set(own + header::kMagic, 0);
    case TpcError::kPageOrbit: return Set(page + rdh::kOrbit, head.orbit + (1U << 30), 4);
    case TpcError::kBlockOverrun:
      return dense ? Set(own + header::kFirstData, size, 2) : Set(page + rdh::kMemorySize, size - 1, 2);
    case TpcError::kRowOffset: return rows > 1 && Set(block + 2, kPageBytes, 2);
    case TpcError::kRowRange: return rows > 0 && Set(block + 1, block[1] | 0x40);
    case TpcError::kPadRange: return rows > 0 && Set(record + 1, kMaxPads);
    case TpcError::kRunOrder: return rows > 0 && record[0] > 1 && Set(record + 4, 0);
    case TpcError::kLinkRange: return dense && Set(block + 2, block[2] | 0x1F);
    case TpcError::kTimeRange:
      return in_last_orbit && (dense ? Set(block, (block[0] & 0xF) | kLateCrossing << 4, 2)
                                     : Set(own + header::kTimeOffset, kLateCrossing, 2));
    case TpcError::kSampleCount: return !head.continued && Set(own + header::kSamples, head.samples + 1, 2);
    case TpcError::kMissingContinuation: return head.continued && Set(page + rdh::kPageCounter, head.counter - 1, 2);
    default: return false;
  }
}

uint64_t LastPageOf(std::span<const std::byte> pages) {
  return RoundUp(std::max<size_t>(pages.size(), 1), kPageBytes) - kPageBytes;
}

struct Victims {
  std::vector<PageHeader> pages;
  uint32_t last_orbit = 0;
};

// Not the last page, which may be cut, and none that ends another's block, which would cost that one a record too.
Victims VictimsIn(std::span<const std::byte> pages) {
  const RawBytes raw(reinterpret_cast<const uint8_t*>(pages.data()), pages.size());
  const uint32_t first_orbit = pages.size() < kPageBytes ? 0 : Read32(&raw[rdh::kOrbit]);
  Victims victims{.last_orbit = first_orbit};
  for (uint64_t at = 0; at < LastPageOf(pages); at += kPageBytes) {
    PageHeader head{.offset = at};
    if (ReadHeaders(raw, {at + kPageBytes}, head)) continue;
    if (head.orbit - first_orbit > victims.last_orbit - first_orbit) victims.last_orbit = head.orbit;
    if (head.blocks > 0 && (head.version != 4 || head.first == rdh::kBytes)) victims.pages.push_back(head);
  }
  return victims;
}

}  // namespace

std::span<const ErrorKind> DamageKinds(int version) {
  return version == 4 ? std::span<const ErrorKind>(kOfVersion4) : kOfVersion2;
}

bool CanHave(std::span<const std::byte> pages, ErrorKind kind) {
  const Victims victims = VictimsIn(pages);
  return kind == TpcError::kPageTruncated || std::ranges::any_of(victims.pages, [&](const PageHeader& head) {
           std::array<uint8_t, kPageBytes> copy{};
           std::memcpy(copy.data(), &pages[head.offset], copy.size());
           return Strike(copy.data(), head, head.orbit == victims.last_orbit, kind);
         });
}

std::vector<uint64_t> DamagePages(std::vector<std::byte>& pages, std::span<const ErrorKind> kinds, Random& random) {
  auto* bytes = reinterpret_cast<uint8_t*>(pages.data());
  const uint64_t last_page = LastPageOf(pages);
  Victims found = VictimsIn(pages);
  std::vector<PageHeader>& victims = found.pages;
  for (size_t left = victims.size(); left > 1; --left) std::swap(victims[left - 1], victims[random.Below(left)]);

  std::vector<uint64_t> offsets;
  for (const ErrorKind kind : kinds) {
    if (kind == TpcError::kPageTruncated && !pages.empty()) {
      pages.resize(last_page + rdh::kBytes / 2);
      offsets.push_back(last_page);
      continue;
    }
    const auto victim = std::ranges::find_if(victims, [&](const PageHeader& head) {
      return Strike(bytes + head.offset, head, head.orbit == found.last_orbit, kind);
    });
    if (victim == victims.end()) {
      throw InvalidInput("no page of this frame can have the damage " + std::string(FindError(kind)->name) +
                         "; make a fuller frame");
    }
    offsets.push_back(victim->offset);
    victims.erase(victim);
  }
  return offsets;
}

}  // namespace levee::tpc
