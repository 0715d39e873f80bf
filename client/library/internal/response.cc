#include "client/library/internal/response.h"

#include <grpcpp/support/status_code_enum.h>

#include <algorithm>
#include <bit>
#include <cctype>

#include <fmt/core.h>
#include "levee/v1/levee.pb.h"

namespace levee::client {
namespace {

static_assert(std::endian::native == std::endian::little, "columns are used as they come off the wire");

std::span<const std::byte> Cut(const Block& data, const v1::Range& range, uint64_t count, size_t width,
                               const std::string& name) {
  const bool inside = range.offset() <= data.size && range.size() <= data.size - range.offset();
  if (!inside || range.offset() % width != 0 || range.size() % width != 0 || range.size() / width != count) {
    ThrowMalformed(name + " does not lie in its data");
  }
  return {data.data.get() + range.offset(), range.size()};
}

const std::string& CheckedName(const std::string& name) {
  if (!IsIdentifier(name)) ThrowMalformed("a name is not made of letters, digits and underscores");
  return name;
}

Response::StoredColumn ReadColumn(const v1::Column& column, uint64_t rows, const Block& data) {
  Response::StoredColumn stored{CheckedName(column.name()), TypeFromWire(column.type())};
  stored.bytes = Cut(data, column.values(), rows, SizeOf(stored.type), "column " + stored.name);
  for (const v1::Label& label : column.labels()) stored.labels[label.value()] = CheckedName(label.name());
  return stored;
}

Response::StoredTable ReadTable(const v1::Table& table, size_t events, const Block& data) {
  Response::StoredTable stored{CheckedName(table.name())};
  const auto offsets = Cut(data, table.offsets(), events + 1, sizeof(uint32_t), "table " + stored.name);
  stored.offsets = {reinterpret_cast<const uint32_t*>(offsets.data()), events + 1};
  if (stored.offsets.front() != 0 || stored.offsets.back() != table.rows() || !std::ranges::is_sorted(stored.offsets)) {
    ThrowMalformed("the offsets of table " + stored.name + " do not cover its rows");
  }
  if (table.columns().empty()) ThrowMalformed("table " + stored.name + " has no columns");
  for (const v1::Column& column : table.columns()) stored.columns.push_back(ReadColumn(column, table.rows(), data));
  return stored;
}

// The types are checked on arrival, so that Result::errors cannot throw inside a callback.
void RequireIntegers(const Response::StoredTable& errors) {
  const auto require = [&](std::string_view name) {
    const Response::StoredColumn* column = errors.Find(name);
    if (column != nullptr && column->type >= Type::kFloat32) ThrowMalformed("errors." + column->name + " holds floats");
  };
  for (const std::string_view name : {"kind", "severity", "stage", "recovered", "known"}) require(name);
  for (const auto& [name, field] : kErrorNumbers) require(name);
}

}  // namespace

void ThrowMalformed(const std::string& what) {
  throw CallError(grpc::StatusCode::DATA_LOSS, "the server's answer is malformed: " + what);
}

bool IsIdentifier(std::string_view name) {
  constexpr size_t kMaxLength = 64;
  return !name.empty() && name.size() <= kMaxLength &&
         std::ranges::all_of(name, [](unsigned char c) { return c < 128 && (std::isalnum(c) != 0 || c == '_'); });
}

Type TypeFromWire(int wire_type) {
  if (wire_type < v1::DATA_TYPE_UINT8 || wire_type > v1::DATA_TYPE_FLOAT64) {
    ThrowMalformed(fmt::format("a column has the unknown type {}", wire_type));
  }
  return static_cast<Type>(wire_type - v1::DATA_TYPE_UINT8);
}

int64_t Response::StoredColumn::IntegerAt(size_t row) const {
  return VisitType(type, [&]<class T>(T /*zero*/) -> int64_t {
    if constexpr (std::is_floating_point_v<T>) {
      ThrowMalformed("column " + name + " does not hold integers");
    } else {
      return static_cast<int64_t>(reinterpret_cast<const T*>(bytes.data())[row]);
    }
  });
}

const Response::StoredColumn* Response::StoredTable::Find(std::string_view column) const {
  const auto found = std::ranges::find(columns, column, &StoredColumn::name);
  return found == columns.end() ? nullptr : &*found;
}

Table Response::StoredTable::RowsOf(uint32_t first, uint32_t events) const {
  Table table{name, offsets[first + events] - offsets[first]};
  table.columns.reserve(columns.size());
  for (const StoredColumn& column : columns) {
    const size_t width = SizeOf(column.type);
    table.columns.push_back(
        {column.name, column.type, column.bytes.subspan(offsets[first] * width, table.rows * width)});
  }
  return table;
}

Response::Response(const v1::ProcessResponse& head, Block data, size_t events)
    : data_(std::move(data)),
      conditions_(head.conditions()),
      conditions_hash_(head.conditions_hash()),
      built_in_(head.built_in().begin(), head.built_in().end()),
      notices_(head.notices().begin(), head.notices().end()) {
  if (head.event_count() != events) {
    ThrowMalformed(fmt::format("it has {} events, not {}", head.event_count(), events));
  }
  for (const v1::Table& table : head.tables()) tables_.push_back(ReadTable(table, events, data_));
  FindEventColumns(events);
  RequireIntegers(errors());
  uint64_t covered = 0;
  for (const v1::IntervalUse& use : head.intervals()) interval_hashes_.emplace(covered += use.events(), use.hash());
  if (!head.intervals().empty() && covered != events) ThrowMalformed("its intervals do not cover its events");
  for (const v1::DroppedErrors& dropped : head.dropped_errors()) {
    dropped_.emplace(dropped.event_index(), DroppedErrorCount{dropped.kind(), dropped.count()});
  }
}

void Response::FindEventColumns(size_t events) {
  if (tables_.size() < 2 || tables_[0].name != "events" || tables_[1].name != "errors") {
    ThrowMalformed("it does not start with the tables events and errors");
  }
  status_ = tables_[0].Find("status");
  error_count_ = tables_[0].Find("n_errors");
  if (status_ == nullptr || error_count_ == nullptr) ThrowMalformed("table events lacks status or n_errors");
  for (uint32_t event = 0; event < events; ++event) {
    if (tables_[0].offsets[event + 1] != event + 1) ThrowMalformed("table events does not have one row an event");
    const int64_t status = status_->IntegerAt(event);
    if (status < 0 || status > static_cast<int>(Status::kFailed)) ThrowMalformed("an event has an unknown status");
    if (error_count_->IntegerAt(event) < 0) ThrowMalformed("an event has a negative number of errors");
  }
}

const std::string& Response::IntervalHashOf(uint32_t event) const {
  const auto interval = interval_hashes_.upper_bound(event);
  return interval == interval_hashes_.end() ? conditions_hash_ : interval->second;
}

std::vector<DroppedErrorCount> Response::DroppedOf(uint32_t event) const {
  std::vector<DroppedErrorCount> counts;
  for (auto [at, end] = dropped_.equal_range(event); at != end; ++at) counts.push_back(at->second);
  return counts;
}

}  // namespace levee::client
