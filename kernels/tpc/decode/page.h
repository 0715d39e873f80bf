// These functions find where one page ends and the next begins, and what its headers say.
#pragma once

#include <cstdint>

#include "kernels/guard/span.h"
#include "kernels/tpc/errors.h"
#include "kernels/tpc/format.h"

namespace levee::tpc {

using RawBytes = Span<const uint8_t>;

inline constexpr uint16_t kNoStream = UINT16_MAX;

struct Fault {
  ErrorKind kind{};
  int16_t row = -1;
  int64_t value = 0;
  int64_t limit = 0;

  LEVEE_HD static Fault Of(ErrorKind kind, int64_t value, int64_t limit, int row = -1) {
    return {kind, static_cast<int16_t>(row), value, limit};
  }
  LEVEE_HD explicit operator bool() const { return kind != ErrorKind{}; }
};

// Positions count from the start of the page.
struct PageHeader {
  uint64_t offset = 0;
  uint32_t orbit = 0;
  uint16_t stream = kNoStream;  // It stays so for a monitor's page, and where the header does not tell.
  uint16_t counter = 0;
  uint16_t first = 0;  // This is the offset of the first block.
  uint16_t end = 0;    // This is the end of the bytes that blocks may take.
  uint16_t blocks = 0;
  uint16_t samples = 0;
  uint16_t time_offset = 0;
  uint8_t version = 0;  // It is 0 if the page is empty or its headers are unsound.
  bool continued = false;
  uint8_t packet_counter = 0;
  bool stop : 1 = false;
  bool has_trigger_type : 1 = false;
  bool has_frame_mark : 1 = false;
};

struct Page {
  PageHeader header;
  Fault fault;
  // The rest is set once the page's blocks are checked.
  uint16_t decode_end = 0;  // Blocks that start below this are sound.
  uint16_t rest_bytes = 0;  // So many bytes belong to its last block, in another page.
  uint64_t rest_offset = 0;
};

LEVEE_HD bool HasHeaderAt(RawBytes raw, uint64_t at) {
  const uint8_t version = raw.Load(at + rdh::kVersion);
  return (version == 6 || version == 7) && raw.Load(at + rdh::kHeaderSize) == rdh::kBytes;
}

LEVEE_HD bool IsMemorySize(uint32_t size) { return size >= rdh::kBytes && size <= kPageBytes; }

// Returns the first place from `first` that has a raw data header and passes is_page(place), or else `end`.
template <class IsPage>
LEVEE_HD uint64_t SeekHeader(RawBytes raw, uint64_t first, uint64_t end, IsPage is_page) {
  for (uint64_t at = first; at < end && at + rdh::kBytes <= raw.size(); ++at) {
    if (HasHeaderAt(raw, at) && IsMemorySize(Read16(&raw[at + rdh::kMemorySize])) && is_page(at)) return at;
  }
  return end;
}

// Tells whether a raw data header is that of a stream or of a monitor.
LEVEE_HD bool IsOfKnownKind(const uint8_t* page) {
  const uint32_t fee = Read16(page + rdh::kFeeId);
  const uint32_t tag = fee % (1U << kTagBits);
  const uint32_t field = Read32(page + rdh::kDetectorField);
  return (fee >> kTagBits < kStreams && IsDataTag(tag)) || field == kIdcField || field == kSacField;
}

// Returns the first place from `first` that looks so much like a page that samples hardly will, or else `end`.
LEVEE_HD uint64_t SeekPage(RawBytes raw, uint64_t first, uint64_t end) {
  return SeekHeader(raw, first, end, [&](uint64_t at) { return IsOfKnownKind(&raw[at]); });
}

struct PageStep {
  uint64_t next;  // The next page starts from 1 to kPageBytes further on.
  bool bad_offset = false;
};

// After damage it finds the next page by its looks, so that the damage costs no other.
LEVEE_HD PageStep StepFrom(RawBytes raw, uint64_t at) {
  if (at + rdh::kBytes > raw.size()) return {raw.size()};
  if (!HasHeaderAt(raw, at)) return {SeekPage(raw, at + 1, RoundUp(at + 1, kPageBytes))};
  const uint32_t size = Read16(&raw[at + rdh::kMemorySize]);
  const uint32_t field = Read16(&raw[at + rdh::kNextPage]);
  const bool impossible = field != 0 && (!IsMemorySize(field) || (IsMemorySize(size) && field < size));
  const uint64_t target = at + (field == 0 || impossible ? kPageBytes : field);
  if (!impossible && (target == raw.size() || HasHeaderAt(raw, target))) return {target};
  const uint64_t found = SeekPage(raw, at + rdh::kBytes, target);
  return {found, impossible || found != target};
}

// Reads the TPC's own header, in a page of `size` bytes with format tag `tag`.
LEVEE_HD Fault ReadDataHeader(const uint8_t* page, uint32_t size, uint32_t tag, PageHeader& out) {
  const bool by_row = tag == TagOf(2);
  const uint32_t least = rdh::kBytes + (by_row ? header::kRowBytes : header::kLinkBytes);
  if (size < least) return Fault::Of(TpcError::kPageSize, size, least);
  const uint8_t* head = page + (tag == TagOf(4) ? size - header::kLinkBytes : rdh::kBytes);
  const uint32_t version = head[header::kVersion];
  if (version < 1 || version > 4 || TagOf(version) != tag) return Fault::Of(TpcError::kPageVersion, version, tag);
  if (!by_row && head[header::kMagic] != header::kMagicValue) {
    return Fault::Of(TpcError::kPageMagic, head[header::kMagic], header::kMagicValue);
  }
  const uint32_t cru = Read16(head + header::kCru);
  if (cru != out.stream / 2U) return Fault::Of(TpcError::kPageCru, cru, out.stream / 2);

  uint32_t first = least;
  uint32_t end = size;
  if (version == 3) first += 16 * Read16(head + header::kFirstData);
  if (version == 4) {
    first = Read16(head + header::kFirstData);
    end -= header::kLinkBytes + ((head[header::kFlags] & header::kHasTrigger) != 0 ? kTriggerBytes : 0);
    out.continued = (head[header::kFlags] & header::kContinued) != 0;
  }
  if (first < rdh::kBytes || first > end) return Fault::Of(TpcError::kBlockOverrun, first, end);
  out.first = static_cast<uint16_t>(first);
  out.end = static_cast<uint16_t>(end);
  out.blocks = by_row ? head[header::kSpan] : Read16(head + header::kBlocks);
  out.samples = Read16(head + header::kSamples);
  out.time_offset = version == 4 ? 0 : Read16(head + header::kTimeOffset);
  out.version = static_cast<uint8_t>(version);
  return {};
}

// Tells whether a page with a raw data header carries something else than digits. The link id repeats the format tag,
// so a tag that is merely damaged does not pass for another kind of page.
LEVEE_HD bool IsOfAnotherKind(const uint8_t* page) {
  if (Read32(page + rdh::kDetectorField) != kZeroSuppressedField) return true;
  const uint32_t tag = Read16(page + rdh::kFeeId) % (1U << kTagBits);
  return !IsDataTag(tag) && (page[rdh::kLinkId] == tag || Read16(page + rdh::kMemorySize) == rdh::kBytes);
}

// Reads where a page stands in its stream.
LEVEE_HD Fault ReadStreamFields(const uint8_t* page, PageHeader& out) {
  const uint32_t stream = Read16(page + rdh::kFeeId) >> kTagBits;
  if (stream >= kStreams) return Fault::Of(TpcError::kPageCru, stream / 2, kCrus - 1);
  const uint32_t trigger_type = Read32(page + rdh::kTriggerType);
  out.stream = static_cast<uint16_t>(stream);
  out.orbit = Read32(page + rdh::kOrbit);
  out.counter = Read16(page + rdh::kPageCounter);
  out.packet_counter = page[rdh::kPacketCounter];
  out.stop = page[rdh::kStop] != 0;
  out.has_trigger_type = trigger_type != 0;
  out.has_frame_mark = (trigger_type & kFrameMark) != 0;
  return {};
}

LEVEE_HD Fault ReadHeaders(RawBytes raw, PageStep step, PageHeader& out) {
  const auto left = static_cast<int64_t>(raw.size() - out.offset);
  const uint8_t* page = &raw[out.offset];
  if (left < rdh::kBytes) return Fault::Of(TpcError::kPageTruncated, rdh::kBytes, left);
  if (!HasHeaderAt(raw, out.offset)) {
    return Fault::Of(TpcError::kPageHeader, page[rdh::kVersion] << 8 | page[rdh::kHeaderSize], 7 << 8 | rdh::kBytes);
  }
  const bool has_digits = !IsOfAnotherKind(page);
  if (const Fault fault = has_digits ? ReadStreamFields(page, out) : Fault{}) return fault;

  const uint32_t size = Read16(page + rdh::kMemorySize);
  if (!IsMemorySize(size)) return Fault::Of(TpcError::kPageSize, size, size < rdh::kBytes ? rdh::kBytes : kPageBytes);
  if (step.bad_offset) return Fault::Of(TpcError::kPageOffset, Read16(page + rdh::kNextPage), Min(left, kPageBytes));
  if (size > left) return Fault::Of(TpcError::kPageTruncated, size, left);
  if (has_digits && size > rdh::kBytes) {
    const uint32_t tag = Read16(page + rdh::kFeeId) % (1U << kTagBits);
    if (const Fault fault = ReadDataHeader(page, size, tag, out)) return fault;
  }
  // A writer may leave out the padding of its last page, but an end inside the padding is a cut.
  const auto stride = static_cast<int64_t>(step.next - out.offset);
  const bool unpadded = size == left && Read16(page + rdh::kNextPage) == 0;
  return stride > left && !unpadded ? Fault::Of(TpcError::kPageTruncated, stride, left) : Fault{};
}

// Empty pages and those of monitors take no place in the list of pages.
LEVEE_HD bool NeedsListing(const Page& page) { return page.header.version != 0 || page.fault; }

}  // namespace levee::tpc
