// Replies whose rows stay in the replies to the pieces of their event.
#include <algorithm>
#include <array>
#include <cstring>

#include "server/engine/reply.h"

namespace levee::server {
namespace {

constexpr std::array<std::byte, Reply::kAlignment> kPadding{};

}  // namespace

uint64_t Reply::whole_size() const {
  uint64_t total = size;
  for (const std::span<const std::byte> range : tail) total += range.size();
  return total;
}

std::vector<std::span<const std::byte>> Reply::Ranges(uint64_t first, uint64_t count) const {
  std::vector<std::span<const std::byte>> ranges;
  for (size_t next = 0; count > 0 && next <= tail.size(); ++next) {
    const std::span<const std::byte> range = next == 0 ? bytes() : tail[next - 1];
    const uint64_t skipped = std::min<uint64_t>(first, range.size());
    const uint64_t taken = std::min<uint64_t>(count, range.size() - skipped);
    if (taken > 0) ranges.push_back(range.subspan(skipped, taken));
    first -= skipped;
    count -= taken;
  }
  return ranges;
}

std::shared_ptr<Reply> Join(std::vector<std::shared_ptr<const Reply>> pieces) {
  using Offsets = std::array<uint32_t, 2>;
  const Reply& first = *pieces.front();
  auto joined = std::make_shared<Reply>(
      Reply{first.events, first.tables, {}, first.conditions, first.conditions_hash, first.notices});
  joined->size = first.tables.size() * sizeof(Offsets);
  joined->data = std::make_unique_for_overwrite<std::byte[]>(joined->size);
  uint64_t end = joined->size;
  for (size_t index = 0; index < first.tables.size(); ++index) {
    // The pieces' tables of events and errors are all alike.
    const auto sources = std::span(pieces).first(index < CommonTables().size() ? 1 : pieces.size());
    Reply::Table& table = joined->tables[index];
    table.rows = 0;
    for (const auto& piece : sources) table.rows += piece->tables[index].rows;
    const Offsets offsets{0, static_cast<uint32_t>(table.rows)};
    table.offsets = {index * sizeof offsets, sizeof offsets};
    std::memcpy(joined->data.get() + table.offsets.offset, offsets.data(), sizeof offsets);
    for (size_t column = 0; column < table.columns.size(); ++column) {
      Extent& values = table.columns[column].values;
      values = {end, 0};
      for (const auto& piece : sources)
        values.size += joined->tail.emplace_back(piece->BytesAt(piece->tables[index].columns[column].values)).size();
      end += RoundUp(values.size, Reply::kAlignment);
      joined->tail.push_back(std::span(kPadding).first(end - values.offset - values.size));
    }
  }
  joined->pieces = std::move(pieces);
  return joined;
}

}  // namespace levee::server
