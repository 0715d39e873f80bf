#include "server/conditions/known_faults.h"

#include <algorithm>
#include <string>
#include <vector>

#include "kernels/text/csv.h"
#include "server/conditions/files.h"

namespace levee::server {
namespace {

struct Field {
  const char* name;
  int64_t least;
  int64_t most;
};

// In the order of a FaultSite. The least values are those of a field that does not apply, as errors.csv has them.
constexpr std::array<Field, std::tuple_size_v<FaultSite>> kFields{{{"kind", 0, 0},
                                                                   {"fed", 0, UINT16_MAX},
                                                                   {"tower", 0, UINT8_MAX},
                                                                   {"strip", 0, UINT8_MAX},
                                                                   {"crystal", 0, UINT8_MAX},
                                                                   {"detid", 0, UINT32_MAX},
                                                                   {"sector", -1, INT16_MAX},
                                                                   {"row", -1, INT16_MAX},
                                                                   {"vertex", -1, INT32_MAX},
                                                                   {"parameter", -1, INT32_MAX}}};
constexpr size_t kKind = 0;

ErrorKind KindOf(const CsvRow& row) {
  const auto errors = ErrorTable();
  const auto info =
      std::ranges::find_if(errors, [&](const auto& e) { return EqualsIgnoringCase(e.name, row.Text(kKind)); });
  if (info == errors.end()) row.Reject(kKind, "is not a kind of error; `levee describe` lists them");
  if (info->severity == Severity::kFatal) row.Reject(kKind, "costs the whole event, so it cannot be a known fault");
  if (info->overflow) row.Reject(kKind, "is an overflow, so it cannot be a known fault; raise the capacity instead");
  return info->kind;
}

}  // namespace

FaultSite SiteOf(const ErrorRecord& record) {
  return {static_cast<int64_t>(record.kind),
          record.fed,
          record.tower,
          record.strip,
          record.crystal,
          record.detid,
          record.sector,
          record.row,
          record.vertex,
          record.parameter};
}

KnownFaults::KnownFaults(std::string_view csv) {
  std::vector<CsvColumn> columns;
  for (const Field& field : kFields) columns.push_back({field.name, /*required=*/columns.empty()});
  size_t rows = 0;
  ReadCsv(kKnownFaultsFile, csv, std::move(columns), [&](const CsvRow& row) {
    if (++rows > kMaxRows) row.Fail(kKind, "the file has more than " + std::to_string(kMaxRows) + " rows");
    FaultSite site{static_cast<int64_t>(KindOf(row))};
    uint32_t given = 1U << kKind;
    for (size_t field = kKind + 1; field < kFields.size(); ++field) {
      if (row.Text(field).empty()) continue;
      site[field] = row.Integer(field, kFields[field].least, kFields[field].most);
      given |= 1U << field;
    }
    // Otherwise a misspelt heading would hide this kind in the whole detector.
    if (given == 1U << kKind) row.Fail(kKind, "the row gives no location, such as fed, tower or detid");
    sites_[given].insert(site);
  });
}

bool KnownFaults::Has(const ErrorRecord& record) const {
  return std::ranges::any_of(sites_, [&](const auto& group) {
    FaultSite site = SiteOf(record);
    for (size_t field = 0; field < site.size(); ++field) {
      if ((group.first >> field & 1U) == 0) site[field] = 0;
    }
    return group.second.contains(site);
  });
}

}  // namespace levee::server
