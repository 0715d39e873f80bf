#include "client/simulate/tpc/encoder.h"

#include <algorithm>
#include <array>
#include <memory>

namespace levee::tpc {
namespace {

using Buffer = std::vector<uint8_t>;

void Put16(uint8_t* at, size_t value) {
  at[0] = static_cast<uint8_t>(value);
  at[1] = static_cast<uint8_t>(value >> 8);
}

void Append16(Buffer& out, size_t value) {
  out.resize(out.size() + 2);
  Put16(&out[out.size() - 2], value);
}

void AppendSamples(Buffer& out, std::span<const uint16_t> samples) {
  for (size_t i = 0; i < samples.size(); i += 2) {
    const bool pair = i + 1 < samples.size();
    Append16(out, samples[i] | (pair ? samples[i + 1] << 12 : 0));
    if (pair) out.push_back(samples[i + 1] >> 4);
  }
}

// The pages of one endpoint, built a time bin at a time.
class StreamWriter {
 public:
  StreamWriter(uint32_t stream, const Encoding& encoding)
      : stream_(stream),
        version_(encoding.link_map == nullptr ? 2 : 4),
        first_orbit_(encoding.first_orbit),
        padded_(encoding.padded) {}

  // `digits` have one time, and lie in the endpoint's rows, which start at `first_row`.
  void AddRows(std::span<const SectorDigit> digits, int first_row) {
    const uint32_t time = digits.front().time;
    EnterOrbitOf(time);
    Buffer records;
    std::vector<size_t> starts;
    uint32_t mask = 0;
    for (auto first = digits.begin(), end = first; first != digits.end(); first = end) {
      end = std::find_if(first, digits.end(), [&](const SectorDigit& digit) { return digit.row != first->row; });
      mask |= 1U << (first->row - first_row);
      starts.push_back(records.size());
      AppendRow(records, {first, end});
    }
    const size_t empty_bins = page_.empty() ? 0 : time - first_time_ - blocks_;
    const size_t bytes = 1 + 2 * (empty_bins + starts.size()) + records.size();
    if (!page_.empty() && (time - first_time_ >= UINT8_MAX || page_.size() + bytes > kPageBytes)) ClosePage(0);
    if (page_.empty()) OpenPage(time, rdh::kBytes + header::kRowBytes);
    page_.resize(RoundUp(page_.size(), 2));
    const uint32_t endpoint_bit = stream_ % 2 << 15;
    for (; first_time_ + blocks_ < time; ++blocks_) Append16(page_, endpoint_bit);
    const size_t records_at = page_.size() + 2 * starts.size();
    Append16(page_, mask | endpoint_bit);
    for (size_t i = 1; i < starts.size(); ++i) Append16(page_, records_at + starts[i]);
    page_.insert(page_.end(), records.begin(), records.end());
    Count(time, digits.size());
  }

  // Each of `hits` is (link * kChannels + channel) << 16 | adc, in rising order.
  void AddLinks(uint32_t time, std::span<const uint32_t> hits) {
    constexpr size_t kEnd = kPageBytes - header::kLinkBytes;
    EnterOrbitOf(time);
    const Buffer block = LinkBlock(time, hits);
    if (page_.size() == kEnd) ClosePage(0);
    if (page_.empty()) OpenPage(time, rdh::kBytes);
    if (blocks_ == 0) first_time_ = time;
    Count(time, hits.size());
    const auto cut = block.begin() + static_cast<ptrdiff_t>(std::min(block.size(), kEnd - page_.size()));
    page_.insert(page_.end(), block.begin(), cut);
    if (cut == block.end()) return;
    ClosePage(header::kContinued);
    OpenPage(time, rdh::kBytes);
    page_.insert(page_.end(), cut, block.end());
    first_data_ = page_.size();
  }

  const Buffer& Finish() {
    CloseOrbit();
    return pages_;
  }

 private:
  static void AppendRow(Buffer& out, std::span<const SectorDigit> digits) {
    const size_t runs_at = out.size();
    out.push_back(0);
    std::array<uint16_t, kMaxPads> samples{};
    for (size_t i = 0; i < digits.size(); ++i) {
      if (i == 0 || digits[i].pad != digits[i - 1].pad + 1) {
        ++out[runs_at];
        Append16(out, digits[i].pad);
      }
      out.back() = static_cast<uint8_t>(i + 1);
      samples.at(i) = digits[i].adc;
    }
    AppendSamples(out, std::span(samples).first(digits.size()));
  }

  Buffer LinkBlock(uint32_t time, std::span<const uint32_t> hits) const {
    constexpr uint32_t kAllGroups = 0x3FF;
    Buffer block(2);
    block.reserve(4 * hits.size() + 8);
    uint32_t links = 0;
    for (size_t i = 0; i < hits.size(); ++links) {
      const uint32_t link = (hits[i] >> 16) / kChannels;
      std::array<uint8_t, kChannels / 8> masks{};
      uint32_t groups = 0;
      for (; i < hits.size() && (hits[i] >> 16) / kChannels == link; ++i) {
        const uint32_t channel = (hits[i] >> 16) % kChannels;
        masks[channel / 8] |= 1U << channel % 8;
        groups |= 1U << channel / 8;
      }
      block.push_back(link | (groups == kAllGroups ? 1U << 5 : groups >> 8 << 6));
      if (groups != kAllGroups) block.push_back(static_cast<uint8_t>(groups));
      for (; groups != 0; groups &= groups - 1) block.push_back(masks[LowestBit(groups)]);
    }
    Put16(block.data(), links | CrossingOf(time) << 4);
    AppendSamples(block, std::vector<uint16_t>(hits.begin(), hits.end()));
    return block;
  }

  uint32_t CrossingOf(uint32_t time) const { return time * kCrossingsPerBin - orbit_ * kCrossingsPerOrbit; }

  void Count(uint32_t time, size_t samples) {
    ++blocks_;
    samples_ += samples;
    last_time_ = time;
  }

  void EnterOrbitOf(uint32_t time) {
    const uint32_t orbit = time * kCrossingsPerBin / kCrossingsPerOrbit;
    if (orbit == orbit_) return;
    CloseOrbit();
    orbit_ = orbit;
    counter_ = 0;
  }

  void CloseOrbit() {
    if (page_.empty()) {
      page_.resize(rdh::kBytes);
      return EmitPage();
    }
    if (page_.size() > kPageBytes - header::kLinkBytes - kTriggerBytes && version_ == 4) {
      ClosePage(0);
      OpenPage(last_time_, rdh::kBytes);
    }
    ClosePage(header::kHasTrigger);
  }

  void OpenPage(uint32_t time, size_t header_bytes) {
    page_.resize(header_bytes);
    first_data_ = header_bytes;
    first_time_ = last_time_ = time;
    blocks_ = samples_ = 0;
  }

  void ClosePage(uint32_t flags) {
    uint8_t* head = &page_[rdh::kBytes - 1] + 1;
    const uint32_t span = version_ == 4 ? last_time_ - first_time_ : blocks_;
    if (version_ == 4) {
      const size_t trigger = (flags & header::kHasTrigger) != 0 ? kTriggerBytes : 0;
      page_.resize(RoundUp(page_.size(), header::kLinkBytes) + trigger + header::kLinkBytes);
      head = &page_[page_.size() - header::kLinkBytes];
      Put16(head + header::kFirstData, first_data_);
      Put16(head + header::kBlocks, blocks_);
      head[header::kFlags] = flags | (span > UINT8_MAX ? header::kLongSpan : 0);
      head[header::kMagic] = header::kMagicValue;
    }
    head[header::kVersion] = version_;
    head[header::kSpan] = static_cast<uint8_t>(span);
    Put16(head + header::kCru, stream_ / 2);
    Put16(head + header::kTimeOffset, CrossingOf(first_time_));
    Put16(head + header::kSamples, samples_);
    EmitPage();
  }

  void EmitPage() {
    page_[rdh::kVersion] = 7;
    page_[rdh::kHeaderSize] = rdh::kBytes;
    Put16(&page_[rdh::kFeeId], stream_ << kTagBits | TagOf(version_));
    Put16(&page_[rdh::kMemorySize], page_.size());
    page_[rdh::kLinkId] = TagOf(version_);
    Put16(&page_[rdh::kOrbit], first_orbit_ + orbit_);
    Put16(&page_[rdh::kOrbit + 2], (first_orbit_ + orbit_) >> 16);
    Put16(&page_[rdh::kTriggerType], kOrbitTriggers | (orbit_ == 0 ? kFrameMark : 0));
    Put16(&page_[rdh::kPageCounter], counter_++);
    page_[rdh::kPacketCounter] = packets_++;
    page_[rdh::kDetectorField] = kZeroSuppressedField;
    if (padded_) page_.resize(kPageBytes);
    pages_.insert(pages_.end(), page_.begin(), page_.end());
    page_.clear();
  }

  uint32_t stream_;
  uint32_t version_;
  uint32_t first_orbit_;
  bool padded_;
  uint32_t orbit_ = 0;
  uint32_t counter_ = 0;
  uint8_t packets_ = 0;
  Buffer pages_;

  Buffer page_;  // It is empty while none is open.
  size_t first_data_ = 0;
  uint32_t first_time_ = 0;
  uint32_t last_time_ = 0;
  uint32_t blocks_ = 0;
  size_t samples_ = 0;
};

// It is indexed by row and pad: link * kChannels + channel.
using ChannelMap = std::array<std::array<uint16_t, kMaxPads>, kRows>;

std::unique_ptr<ChannelMap> Invert(const LinkMap& map) {
  auto channels = std::make_unique<ChannelMap>();
  for (int region = 0; region < kRegions; ++region) {
    for (int channel = 0; channel < RegionAt(region).links * kChannels; ++channel) {
      const WiredPad wired = map[region][channel];
      channels->at(RegionAt(region).first_row + wired.row).at(wired.pad) = channel;
    }
  }
  return channels;
}

// These two take the digits of one region and time bin, and the writers of its two endpoints.
void AddByRow(const Region& region, std::span<const SectorDigit> digits, std::span<StreamWriter> writers) {
  const int middle = region.first_row + RowsOfEndpoint(region, 1).first;
  const auto split = std::ranges::partition_point(digits, [&](const SectorDigit& d) { return d.row < middle; });
  if (split != digits.begin()) writers[0].AddRows({digits.begin(), split}, region.first_row);
  if (split != digits.end()) writers[1].AddRows({split, digits.end()}, middle);
}

void AddByLink(const Region& region, std::span<const SectorDigit> digits, const ChannelMap& channels,
               std::span<StreamWriter> writers) {
  std::vector<uint32_t> hits;
  hits.reserve(digits.size());
  for (const SectorDigit& digit : digits) hits.push_back(uint32_t{channels[digit.row][digit.pad]} << 16 | digit.adc);
  std::sort(hits.begin(), hits.end());
  const auto split = std::ranges::lower_bound(hits, static_cast<uint32_t>((region.links + 1) / 2 * kChannels) << 16);
  if (split != hits.begin()) writers[0].AddLinks(digits.front().time, {hits.begin(), split});
  if (split != hits.end()) writers[1].AddLinks(digits.front().time, {split, hits.end()});
}

}  // namespace

std::vector<std::byte> EncodeSector(int sector, std::span<const SectorDigit> digits, const Encoding& encoding) {
  std::vector<StreamWriter> writers;
  for (int stream = 0; stream < 2 * kRegions; ++stream) writers.emplace_back(2 * kRegions * sector + stream, encoding);
  const auto channels = encoding.link_map == nullptr ? nullptr : Invert(*encoding.link_map);
  for (auto first = digits.begin(), end = first; first != digits.end(); first = end) {
    const int number = RegionOf(first->row);
    const Region& region = RegionAt(number);
    end = std::find_if(first, digits.end(), [&](const SectorDigit& digit) {
      return digit.time != first->time || digit.row >= region.first_row + region.rows;
    });
    const std::span<StreamWriter> endpoints = std::span(writers).subspan(size_t{2} * number, 2);
    if (channels) {
      AddByLink(region, {first, end}, *channels, endpoints);
    } else {
      AddByRow(region, {first, end}, endpoints);
    }
  }
  std::vector<std::byte> pages;
  for (StreamWriter& writer : writers) {
    const auto bytes = std::as_bytes(std::span(writer.Finish()));
    pages.insert(pages.end(), bytes.begin(), bytes.end());
  }
  return pages;
}

void ForEachPadded(std::span<const std::byte> unpadded, const std::function<void(std::span<const std::byte>)>& visit) {
  while (!unpadded.empty()) {
    const uint32_t size = Read16(reinterpret_cast<const uint8_t*>(&unpadded[rdh::kMemorySize]));
    std::array<std::byte, kPageBytes> page{};
    std::ranges::copy(unpadded.first(size), page.begin());
    visit(page);
    unpadded = unpadded.subspan(size);
  }
}

}  // namespace levee::tpc
