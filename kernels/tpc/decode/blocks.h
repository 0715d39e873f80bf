// The blocks of a page, in each version: Measure checks one, and Decode gives the digits of one that passed.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/tpc/conditions/conditions.h"
#include "kernels/tpc/decode/page.h"
#include "kernels/tpc/errors.h"
#include "kernels/tpc/frame.h"

namespace levee::tpc {

// Returns the eight bytes from `at` on. A GPU reads the two aligned words that hold them, so the 7 bytes before `at`
// and the 16 from it on have to be readable.
LEVEE_HD uint64_t Read64(const uint8_t* at) {
#if defined(LEVEE_ON_GPU)
  const uint32_t skipped = reinterpret_cast<uintptr_t>(at) % 8;
  const auto* words = reinterpret_cast<const uint64_t*>(at - skipped);
  return words[0] >> 8 * skipped | words[1] << 8 << (56 - 8 * skipped);
#else
  uint64_t word = 0;
  memcpy(&word, at, sizeof word);
  return word;
#endif
}

// These are the bytes of a page's blocks, followed by those that its last block has in another page. Past the end they
// are zero, so a block needs one test, on where it ended.
struct SplitBytes {
  const uint8_t* own;
  uint32_t cut;
  const uint8_t* rest;
  uint32_t end;

  LEVEE_HD uint32_t operator[](uint32_t at) const { return at < cut ? own[at] : at < end ? rest[at - cut] : 0; }
  // Only version 4 calls this, where a page has a header on either side of its blocks.
  LEVEE_HD uint64_t Eight(uint32_t at) const {
    if (at + 8 <= cut) return Read64(own + at);
    uint64_t word = 0;
    LEVEE_NO_UNROLL
    for (uint32_t i = 8; i-- > 0;) word = word << 8 | (*this)[at + i];
    return word;
  }
};

// These are the same bytes, copied into one piece, of blocks that have passed the check. So a read passes the end by
// at most kSlack bytes, whose values are not used.
struct JoinedBytes {
  static constexpr uint32_t kSlack = 32;

  const uint8_t* data;

  LEVEE_HD uint32_t operator[](uint32_t at) const { return data[at]; }
  LEVEE_HD uint64_t Eight(uint32_t at) const { return Read64(data + at); }
};

// The largest block is one of version 4 with 15 full links.
inline constexpr uint32_t kMaxBlockBytes = 2 + 15 * (3 + kChannels / 8 + kChannels * 12 / 8);

struct Block {
  uint32_t end = 0;
  uint32_t time = 0;
  uint32_t samples = 0;
  uint32_t samples_at = 0;  // Only version 4 sets this.
  Fault fault;
};

// `index` is a block's number in its page. visit(row in the region, pad, time, adc) gets each digit.
template <class Bytes>
class BlockReader {
 public:
  // Only decoding needs `wiring`, which is the link map of the page's region.
  LEVEE_HD BlockReader(const Bytes& bytes, const PageHeader& page, const Frame& frame, const WiredPad* wiring = nullptr)
      : bytes_(bytes),
        region_(RegionAt(page.stream / 2 % kRegions)),
        wiring_(wiring),
        version_(page.version),
        endpoint_(page.stream % 2),
        orbit_(page.orbit - frame.first_orbit),
        time_offset_(page.time_offset) {}

  // No digit of the page is earlier than this, or more than kMaxSpan bins later.
  static constexpr uint32_t kMaxSpan = 512;
  LEVEE_HD uint32_t first_time() const { return TimeOf(0); }

  LEVEE_HD Block Measure(uint32_t at, uint32_t index) const {
    return version_ == 4 ? MeasureDense(at) : version_ == 3 ? MeasureLink(at) : MeasureRows(at, index);
  }

  LEVEE_HD uint32_t NextAfter(uint32_t end) const { return version_ <= 2 ? RoundUp(end, 2) : end; }

  // Returns the block's end.
  template <class Visit>
  LEVEE_HD uint32_t Decode(uint32_t at, uint32_t index, Visit visit) const {
    if (version_ != 4) return version_ == 3 ? DecodeLink(at, visit) : DecodeRows(at, index, visit);
    const Block block = MeasureDense(at);
    DecodeDense(at, block.samples_at, block.samples, visit);
    return block.end;
  }

  // Does the same for a block that was measured before.
  template <class Visit>
  LEVEE_HD void DecodeMeasured(uint32_t at, uint32_t index, uint32_t samples_at, uint32_t samples, Visit visit) const {
    if (version_ == 4) return DecodeDense(at, samples_at, samples, visit);
    version_ == 3 ? DecodeLink(at, visit) : DecodeRows(at, index, visit);
  }

 private:
  static constexpr uint32_t kRowMask = 0x7FFF;
  static constexpr uint32_t kLinkHeadBytes = 16;
  static constexpr uint32_t kLinkMagic = 0xFC;

  struct LinkHead {
    uint32_t link;
    uint32_t groups;  // Each bit stands for 8 channels that have a mask byte.
  };

  LEVEE_HD uint32_t Word(uint32_t at) const { return bytes_[at] | bytes_[at + 1] << 8; }
  LEVEE_HD uint32_t Sample(uint32_t bit, uint32_t width = 12) const {
    return Word(bit / 8) >> bit % 8 & ((1U << width) - 1);
  }
  LEVEE_HD uint32_t TimeOf(uint32_t crossing) const { return TimeBinOf(orbit_, time_offset_ + crossing); }
  LEVEE_HD uint32_t RowSampleBits() const { return version_ == 1 ? 10 : 12; }

  LEVEE_HD Fault CheckLink(uint32_t link) const {
    if (link < static_cast<uint32_t>(region_.links)) return {};
    return Fault::Of(TpcError::kLinkRange, link, region_.links - 1);
  }

  // In versions 1 and 2, a block is one time bin, row by row.

  LEVEE_HD Block MeasureRows(uint32_t start, uint32_t index) const {
    const RowRange own = RowsOfEndpoint(region_, endpoint_);
    const uint32_t mask = Word(start);
    uint32_t rows = mask & kRowMask;
    Block block{start + 2 * Max(PopCount32(rows), 1), first_time() + index};
    if (rows != 0 && (rows >> own.count != 0 || mask >> 15 != endpoint_)) {
      block.fault = Fault::Of(TpcError::kRowRange, mask, endpoint_ << 15 | ((1U << own.count) - 1));
    }
    for (uint32_t field = start; rows != 0 && !block.fault; rows &= rows - 1, field += 2) {
      const int row = region_.first_row + own.first + LowestBit32(rows);
      if (field != start && Word(field) != block.end) {
        block.fault = Fault::Of(TpcError::kRowOffset, Word(field), block.end, row);
      } else {
        MeasureRow(row, block);
      }
    }
    return block;
  }

  LEVEE_HD void MeasureRow(int row, Block& block) const {
    const uint32_t pads = PadsIn(row);
    uint32_t samples = 0;
    for (uint32_t runs = bytes_[block.end++]; runs > 0 && !block.fault; --runs, block.end += 2) {
      const uint32_t pad = bytes_[block.end];
      const uint32_t end = bytes_[block.end + 1];
      if (end < samples) {
        block.fault = Fault::Of(TpcError::kRunOrder, end, samples, row);
      } else if (end > samples && pad + end - samples > pads) {
        block.fault = Fault::Of(TpcError::kPadRange, pad + end - samples - 1, pads - 1, row);
      }
      samples = end;
    }
    if (!block.fault) block.end += CeilDiv(samples * RowSampleBits(), 8);
    block.samples += samples;
  }

  template <class Visit>
  LEVEE_HD uint32_t DecodeRows(uint32_t at, uint32_t index, Visit& visit) const {
    const uint32_t width = RowSampleBits();
    const uint32_t time = first_time() + index;
    uint32_t rows = Word(at) & kRowMask;
    for (at += 2 * Max(PopCount32(rows), 1); rows != 0; rows &= rows - 1) {
      const uint32_t row = RowsOfEndpoint(region_, endpoint_).first + LowestBit32(rows);
      const uint32_t samples_at = at + 1 + 2 * bytes_[at];
      uint32_t sample = 0;
      for (++at; at < samples_at; at += 2) {
        for (uint32_t pad = bytes_[at], end = bytes_[at + 1]; sample < end; ++pad, ++sample) {
          visit(row, pad, time, Sample(8 * samples_at + sample * width, width) << (12 - width));
        }
      }
      at += CeilDiv(sample * width, 8);
    }
    return at;
  }

  // In version 3, a block is one link in one time bin.

  LEVEE_HD Block MeasureLink(uint32_t at) const {
    const uint32_t words = bytes_[at + 11] >> 4;
    Block block{at + kLinkHeadBytes + 16 * words, TimeOf(Word(at + 10) & 0xFFF)};
    for (uint32_t group = 0; group < kChannels / 8; ++group) block.samples += PopCount32(bytes_[at + group]);
    if (bytes_[at + 15] != kLinkMagic) {
      block.fault = Fault::Of(TpcError::kPageMagic, bytes_[at + 15], kLinkMagic);
    } else if (block.samples > 10 * words) {
      block.fault =
          Fault::Of(TpcError::kBlockOverrun, at + kLinkHeadBytes + 16 * CeilDiv(block.samples, 10), block.end);
    } else {
      block.fault = CheckLink(bytes_[at + 13]);
    }
    return block;
  }

  template <class Visit>
  LEVEE_HD uint32_t DecodeLink(uint32_t at, Visit& visit) const {
    const WiredPad* pads = wiring_ + size_t{bytes_[at + 13]} * kChannels;
    const uint32_t time = TimeOf(Word(at + 10) & 0xFFF);
    uint32_t sample = 0;
    for (uint32_t group = 0; group < kChannels / 8; ++group) {
      for (uint32_t mask = bytes_[at + group]; mask != 0; mask &= mask - 1, ++sample) {
        const WiredPad wired = pads[8 * group + LowestBit32(mask)];
        visit(wired.row, wired.pad, time, Sample(8 * (at + kLinkHeadBytes) + sample / 5 * 64 + sample % 5 * 12));
      }
    }
    return at + kLinkHeadBytes + 16 * (bytes_[at + 11] >> 4);
  }

  // In version 4, a block is one time bin, link by link.

  // `word` has the bytes from `at` on in its low bits.
  LEVEE_HD static LinkHead TakeLinkHead(uint32_t word, uint32_t& at) {
    const bool all_groups = (word & 0x20) != 0;
    at += all_groups ? 1 : 2;
    return {word & 0x1F, all_groups ? 0x3FF : (word & 0xC0) << 2 | (word >> 8 & 0xFF)};
  }

  // Most links have so few mask bytes that one read gives them all, with the head.
  LEVEE_HD Block MeasureDense(uint32_t at) const {
    constexpr uint32_t kMasksWithHead = 6;
    const auto bits_in = [](uint64_t word, uint32_t bytes) {
      return PopCount(word & ((uint64_t{1} << 8 * bytes) - 1));
    };
    const uint32_t word = Word(at);
    uint32_t samples = 0;
    uint32_t highest_link = 0;
    at += 2;
    LEVEE_NO_UNROLL
    for (uint32_t links = word & 0xF; links > 0; --links) {
      const uint32_t start = at;
      const uint64_t eight = bytes_.Eight(at);
      const LinkHead head = TakeLinkHead(static_cast<uint32_t>(eight), at);
      const uint32_t masks = PopCount32(head.groups);
      highest_link = Max(highest_link, head.link);
      samples += bits_in(eight >> 8 * (at - start), Min(masks, kMasksWithHead));
      if (masks > kMasksWithHead) samples += bits_in(bytes_.Eight(at + kMasksWithHead), masks - kMasksWithHead);
      at += masks;
    }
    return {at + CeilDiv(samples * 12, 8), TimeOf(word >> 4), samples, at, CheckLink(highest_link)};
  }

  // One loop over the samples keeps the threads of a warp in step. The masks have a bit for each of the samples, so the
  // search for the next one ends among them.
  template <class Visit>
  LEVEE_HD void DecodeDense(uint32_t at, uint32_t samples_at, uint32_t samples, Visit& visit) const {
    const uint32_t time = TimeOf(Word(at) >> 4);
    at += 2;
    LinkHead head{};
    uint32_t first_channel = 0;
    uint32_t mask = 0;
    LEVEE_NO_UNROLL
    for (uint32_t bit = 8 * samples_at, end = bit + 12 * samples; bit < end; bit += 12, mask &= mask - 1) {
      LEVEE_NO_UNROLL
      while (mask == 0) {
        LEVEE_NO_UNROLL
        while (head.groups == 0) head = TakeLinkHead(Word(at), at);
        first_channel = head.link * kChannels + 8 * LowestBit32(head.groups);
        head.groups &= head.groups - 1;
        mask = bytes_[at++];
      }
      const WiredPad wired = wiring_[first_channel + LowestBit32(mask)];
      visit(wired.row, wired.pad, time, Sample(bit));
    }
  }

  Bytes bytes_;
  Region region_;
  const WiredPad* wiring_;
  uint32_t version_;
  uint32_t endpoint_;
  uint32_t orbit_;
  uint32_t time_offset_;
};

}  // namespace levee::tpc
