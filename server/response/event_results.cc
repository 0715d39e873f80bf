#include "server/response/event_results.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace levee::server {

Overflows OverflowsOf(const EventErrors& errors) {
  Overflows overflows;
  for (ErrorRecord record : errors.records) {
    record.recovered = 1;
    const ErrorInfo* info = FindError(record.kind);
    if (info != nullptr && info->overflow) overflows.records.push_back(record);
  }
  for (const ErrorInfo& info : ErrorTable()) {
    const auto kind = static_cast<size_t>(info.kind);
    if (!info.overflow || errors.dropped == nullptr || errors.dropped->by_kind.at(kind) == 0) continue;
    if (!overflows.dropped) overflows.dropped.emplace();
    overflows.dropped->by_kind.at(kind) = errors.dropped->by_kind.at(kind);
  }
  return overflows;
}

void EventResults::AddEvent(const EventErrors& errors, const KnownFaults& known, const Overflows* cured, uint32_t run) {
  const auto event = static_cast<uint32_t>(first_ + events_.size());
  EventVerdict& verdict = events_.emplace_back();
  verdict.flags = errors.flags;
  if (errors.count == 0 && cured == nullptr) return;
  const size_t records_before = records_.size();
  // A dropped error has no location any more, so it cannot count as known.
  verdict.status = StatusOf({}, errors.dropped);
  verdict.n_errors = errors.count;
  for (const ErrorRecord& error : errors.records) {
    if (FindError(error.kind) == nullptr) throw CorruptProducts("the products hold an unknown kind of error");
    records_.push_back({error, known.Has(error, run)});
    if (!records_.back().known) verdict.status = std::max(verdict.status, StatusOf({&error, 1}));
  }
  if (errors.dropped != nullptr) dropped_.push_back({event, *errors.dropped});
  if (cured != nullptr) {
    verdict.status = std::max(verdict.status, EventStatus::kRecovered);
    verdict.n_errors += cured->records.size();
    for (const ErrorRecord& error : cured->records) records_.push_back({error, false});
    if (cured->dropped) {
      verdict.n_errors += std::reduce(cured->dropped->by_kind.begin(), cured->dropped->by_kind.end());
      dropped_.push_back({event, *cured->dropped});
    }
  }
  verdict.records = records_.size() - records_before;
}

void EventResults::ViewRows(const Products& products, const Selection& selection, uint32_t first) {
  for (int table = 0; table < kMaxTables; ++table) {
    if (!selection.Has(table)) continue;
    Rows& rows = rows_.at(table);
    for (int column = 0; column < kMaxColumns; ++column) {
      if (selection.Has(table, column)) rows.columns.push_back(products.Column(table, column, first, events_.size()));
    }
    const std::span<const uint32_t> offsets = products.Offsets(table).subspan(first, events_.size() + 1);
    if (!std::ranges::is_sorted(offsets)) throw CorruptProducts("the products have offsets that fall");
    rows.offsets.reserve(offsets.size());
    for (const uint32_t offset : offsets) rows.offsets.push_back(offset - offsets.front());
  }
}

void EventResults::KeepRows() {
  size_t bytes = 0;
  for (const Rows& rows : rows_) {
    for (const std::span<const std::byte> column : rows.columns) bytes += column.size();
  }
  kept_.reserve(bytes);
  for (Rows& rows : rows_) {
    for (std::span<const std::byte>& column : rows.columns) {
      kept_.insert(kept_.end(), column.begin(), column.end());
      column = std::span(kept_).last(column.size());
    }
  }
}

}  // namespace levee::server
