#include "server/conditions/known_faults.h"

#include <algorithm>
#include <string>
#include <vector>

#include <fmt/core.h>
#include "common/text/csv.h"
#include "kernels/pipeline/names.h"
#include "server/conditions/files.h"

namespace levee::server {
namespace {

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

// A location under a heading such as row_id would be passed over, and the fault would count as known far more widely.
void RefuseMisspeltLocations(const std::vector<std::string>& header, const CsvRow& row) {
  for (size_t field = kKind + 1; field < kSiteFields.size(); ++field) {
    const std::string_view name = kSiteFields[field].name;
    for (const std::string& heading : header) {
      if (!row.Has(field) && Folded(heading).find(name) != std::string::npos)
        row.Fail(field, "the header has " + Quoted(heading) + ", which would not be read; rename or remove it");
    }
  }
}

}  // namespace

KnownFaults::KnownFaults(std::string_view csv) {
  std::vector<CsvColumn> columns;
  for (const SiteField& field : kSiteFields) columns.push_back({field.name, /*required=*/columns.empty()});
  const size_t run_column = columns.size();
  columns.push_back({"run", /*required=*/false});
  size_t rows = 0;
  CsvReader reader(kKnownFaultsFile, std::move(columns), [&](const CsvRow& row) {
    if (rows == 0) RefuseMisspeltLocations(reader.header(), row);
    if (++rows > kMaxRows) row.Fail(kKind, fmt::format("the file has more than {} rows", kMaxRows));
    FaultSite site{static_cast<int64_t>(KindOf(row))};
    uint32_t given = 1U << kKind;
    for (size_t field = kKind + 1; field < kSiteFields.size(); ++field) {
      if (row.Text(field).empty()) continue;
      site[field] = row.Integer(field, kSiteFields[field].least, kSiteFields[field].most);
      given |= 1U << field;
    }
    // Otherwise a misspelt heading would hide this kind in the whole detector.
    if (given == 1U << kKind)
      row.Fail(kKind, "the row gives no location; it needs one of " + NamesOf(std::span(kSiteFields).subspan(1)));
    // Stored sets may have any text here, and still have to open.
    uint64_t run = 0;
    const bool has_run =
        row.Text(run_column).empty() || NumberParser().Parse(row.Text(run_column), run) == NumberFault::kNone;
    if (has_run) sites_[given].emplace(site, run);
    rows_without_run_ += has_run ? 0 : 1;
  });
  reader.Feed(csv);
  reader.Finish();
}

bool KnownFaults::Has(const ErrorRecord& record, uint32_t run) const {
  return std::ranges::any_of(sites_, [&](const auto& group) {
    FaultSite site = SiteOf(record);
    for (size_t field = 0; field < site.size(); ++field) {
      if ((group.first >> field & 1U) == 0) site[field] = 0;
    }
    return group.second.contains({site, 0}) || group.second.contains({site, run});
  });
}

}  // namespace levee::server
