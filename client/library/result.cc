#include "client/library/result.h"

#include <array>

#include "client/library/internal/response.h"

namespace levee::client {
namespace {

std::string_view LabelAt(const Response::StoredTable& table, std::string_view name, size_t row) {
  const Response::StoredColumn* column = table.Find(name);
  if (column == nullptr) return {};
  const auto found = column->labels.find(column->IntegerAt(row));
  return found == column->labels.end() ? std::string_view() : found->second;
}

EventError ErrorAt(const Response::StoredTable& table, size_t row) {
  EventError error{LabelAt(table, "kind", row), LabelAt(table, "severity", row), LabelAt(table, "stage", row)};
  for (const auto& [name, field] : kErrorNumbers) {
    if (const auto* column = table.Find(name)) error.*field = column->IntegerAt(row);
  }
  if (const auto* column = table.Find("recovered")) error.recovered = column->IntegerAt(row) != 0;
  if (const auto* column = table.Find("known")) error.known = column->IntegerAt(row) != 0;
  return error;
}

const Response& Answered(const std::shared_ptr<const Response>& response, const CallError* error) {
  if (error != nullptr) throw CallError(*error);
  return *response;
}

const Response::StoredTable& TableOf(const Response& response, std::string_view name) {
  for (const Response::StoredTable& table : response.tables()) {
    if (table.name == name) return table;
  }
  std::string message = "the result has no table " + std::string(name) + "; it has:";
  for (const Response::StoredTable& table : response.tables()) message.append(" ").append(table.name);
  throw std::out_of_range(message);
}

}  // namespace

std::string_view NameOf(Status status) {
  constexpr std::array<std::string_view, 4> kNames{"ok", "recovered", "degraded", "failed"};
  return kNames.at(static_cast<size_t>(status));
}

const Response& Result::response() const { return Answered(response_, call_error()); }

Status Result::status() const { return response().StatusOf(index_); }

uint64_t Result::error_count() const { return response().ErrorCountOf(index_); }

std::vector<EventError> Result::errors() const {
  const Response::StoredTable& table = response().errors();
  std::vector<EventError> errors;
  for (size_t row = table.offsets[index_]; row < table.offsets[index_ + 1]; ++row)
    errors.push_back(ErrorAt(table, row));
  return errors;
}

std::vector<DroppedErrorCount> Result::dropped_errors() const { return response().DroppedOf(index_); }

Table Result::table(std::string_view name) const { return TableOf(response(), name).RowsOf(index_); }

std::vector<Table> Result::tables() const {
  std::vector<Table> tables;
  for (const Response::StoredTable& table : response().tables()) tables.push_back(table.RowsOf(index_));
  return tables;
}

const std::string& Result::conditions() const { return response().conditions(); }

const std::string& Result::conditions_hash() const { return response().conditions_hash(); }

const std::string& Result::interval_hash() const { return response().IntervalHashOf(index_); }

std::span<const std::string> Result::built_in() const { return response().built_in(); }

std::span<const std::string> Result::notices() const { return response().notices(); }

Result ResultRange::at(size_t event) const {
  if (event >= size_) throw std::out_of_range("the range has only " + std::to_string(size_) + " events");
  const EventId id{first_id_.run, first_id_.lumi, first_id_.event + event};
  return error_ ? Result(id, error_) : Result(id, response_, event);
}

Table ResultRange::table(std::string_view name) const {
  return TableOf(Answered(response_, call_error()), name).RowsOf(0, size_);
}

std::span<const uint32_t> ResultRange::offsets(std::string_view table) const {
  return TableOf(Answered(response_, call_error()), table).offsets;
}

}  // namespace levee::client
