#include "client/formats/readers/hit_table.h"

#include <fmt/format.h>

#include <string>

#include "common/invalid_input.h"

namespace levee::client {
namespace {

struct HitColumn {
  enum { kEvent, kDetId, kEnergy, kTime, kFlags, kRun, kLumi };
};

uint32_t WordIn(const CsvRow& row, size_t column) {
  return row.Has(column) ? static_cast<uint32_t>(row.Integer(column, 0, UINT32_MAX)) : 0;
}

}  // namespace

HitTable::HitTable(InputFile& file)
    : file_(file),
      reader_(file.path(), {{"event"}, {"detid"}, {"energy"}, {"time"}, {"flags"}, {"run", false}, {"lumi", false}},
              [this](const CsvRow& row) { TakeRow(row); }) {}

std::optional<HitEvent> HitTable::Next() {
  constexpr size_t kChunkBytes = 64 << 10;
  try {
    while (closed_.empty() && !at_end_) {
      const std::string chunk = file_.ReadUpToCut(kChunkBytes);
      reader_.Feed(chunk);
      if (chunk.size() == kChunkBytes) continue;
      at_end_ = true;
      file_.RequireWhole();
      reader_.Finish();
      CloseEvent();
    }
  } catch (const InvalidInput&) {
    failure_ = std::current_exception();
    at_end_ = true;
  }
  if (closed_.empty() && failure_) std::rethrow_exception(failure_);
  if (closed_.empty()) return std::nullopt;
  HitEvent event = std::move(closed_.front());
  closed_.pop_front();
  return event;
}

void HitTable::CloseEvent() {
  if (open_) closed_.push_back(*std::exchange(open_, std::nullopt));
  has_unplaced_hit_ = false;
}

void HitTable::TakeRow(const CsvRow& row) {
  const auto number = row.Number<uint64_t>(HitColumn::kEvent);
  const uint32_t run = WordIn(row, HitColumn::kRun);
  const uint32_t lumi = WordIn(row, HitColumn::kLumi);
  if (!open_ || open_->number != number || open_->run != run) {
    CloseEvent();
    if (!seen_.emplace(run, number).second) {
      row.Fail(HitColumn::kEvent, fmt::format("event {} comes back after another; sort the rows by event", number));
    }
    open_ = {run, lumi, number};
  }
  if (lumi != open_->lumi) row.Reject(HitColumn::kLumi, "differs from that of the event's first row");
  if (row.Text(HitColumn::kEnergy).empty()) return;
  // A value that is too large for a float becomes infinite, and so costs only its hit.
  const ecal::Hit hit{WordIn(row, HitColumn::kDetId), static_cast<float>(row.Number<double>(HitColumn::kEnergy)),
                      static_cast<float>(row.Number<double>(HitColumn::kTime)), WordIn(row, HitColumn::kFlags)};
  // One hit with DetId 0 brings the server's notice, and one hit too many makes it fail the event. More add nothing.
  if (hit.detid == 0 && std::exchange(has_unplaced_hit_, true)) return;
  if (open_->hits.size() <= ecal::kMaxHits) open_->hits.push_back(hit);
}

}  // namespace levee::client
