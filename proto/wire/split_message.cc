#include "proto/wire/split_message.h"

#include <algorithm>

namespace levee::wire {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

constexpr int kTypeBits = 3;

uint64_t TagOf(uint32_t number) { return uint64_t{number} << kTypeBits | kDelimited; }

class PieceReader {
 public:
  explicit PieceReader(std::span<const Bytes> pieces) : rest_(pieces) {}

  bool AtEnd() {
    while (piece_.empty() && !rest_.empty()) {
      piece_ = rest_.front();
      rest_ = rest_.subspan(1);
    }
    return piece_.empty();
  }

  std::optional<uint64_t> Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !AtEnd(); shift += 7) {
      const auto byte = static_cast<uint8_t>(piece_.front());
      piece_ = piece_.subspan(1);
      value |= static_cast<uint64_t>(byte & 0x7FU) << shift;
      if (byte < 0x80) return value;
    }
    return std::nullopt;
  }

  // Calls take(bytes) for each part of the next `size` bytes. Returns false if the message ends first.
  template <class Take>
  bool Consume(uint64_t size, Take take) {
    while (size > 0 && !AtEnd()) {
      const size_t part = std::min<uint64_t>(size, piece_.size());
      take(piece_.first(part));
      piece_ = piece_.subspan(part);
      size -= part;
    }
    return size == 0;
  }

 private:
  Bytes piece_;
  std::span<const Bytes> rest_;
};

void AppendVarint(uint64_t value, std::string& to) {
  for (; value >= 0x80; value >>= 7) to.push_back(static_cast<char>(value | 0x80));
  to.push_back(static_cast<char>(value));
}

bool CopyField(uint64_t tag, PieceReader& reader, std::string& head) {
  const auto append = [&head](Bytes bytes) { head.append(reinterpret_cast<const char*>(bytes.data()), bytes.size()); };
  AppendVarint(tag, head);
  const uint64_t type = tag & ((1U << kTypeBits) - 1);
  if (type == kFixed64) return reader.Consume(sizeof(uint64_t), append);
  if (type == kFixed32) return reader.Consume(sizeof(uint32_t), append);
  if (type != kVarint && type != kDelimited) return false;
  const std::optional<uint64_t> value = reader.Varint();
  if (!value) return false;
  AppendVarint(*value, head);
  return type == kVarint || reader.Consume(*value, append);
}

bool ViewField(PieceReader& reader, std::vector<Field>& fields) {
  const std::optional<uint64_t> size = reader.Varint();
  if (!size || fields.size() == kMaxOccurrences) return false;
  Field& field = fields.emplace_back(Field{.size = *size});
  return reader.Consume(*size, [&field](Bytes bytes) { field.pieces.push_back(bytes); });
}

}  // namespace

std::optional<FieldSplit> SplitField(std::span<const Bytes> pieces, uint32_t number) {
  FieldSplit split;
  PieceReader reader(pieces);
  while (!reader.AtEnd()) {
    const std::optional<uint64_t> tag = reader.Varint();
    if (!tag || *tag > UINT32_MAX) return std::nullopt;
    if (!(*tag == TagOf(number) ? ViewField(reader, split.fields) : CopyField(*tag, reader, split.head)))
      return std::nullopt;
  }
  return split;
}

std::optional<SplitResult> SplitMessage(std::span<const Bytes> pieces) {
  std::optional<FieldSplit> split = SplitField(pieces, kDataField);
  if (!split) return std::nullopt;
  Field data = split->fields.empty() ? Field{} : std::move(split->fields.back());
  return SplitResult{std::move(split->head), std::move(data.pieces), data.size};
}

void AppendFieldPrefix(uint32_t number, uint64_t size, std::string& head) {
  AppendVarint(TagOf(number), head);
  AppendVarint(size, head);
}

}  // namespace levee::wire
