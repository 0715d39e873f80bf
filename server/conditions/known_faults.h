// Lists the faults that a detector is known to have. They are recorded and counted, but degrade no event.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>
#include <utility>

#include "kernels/errors/error_site.h"

namespace levee::server {

class KnownFaults {
 public:
  static constexpr size_t kMaxRows = 100'000;

  KnownFaults() = default;
  // Reads known_faults.csv: a column `kind`, and any columns of a location or `run`. An empty cell matches everything.
  // Throws InvalidInput, with file, line and column.
  explicit KnownFaults(std::string_view csv);

  bool Has(const ErrorRecord& record, uint32_t run = 0) const;
  // Counts the rows whose run is no number. They hold for no run.
  size_t rows_without_run() const { return rows_without_run_; }

 private:
  // A key has a bit for each field that a row gives. The other fields of its sites are 0. Each site has its run, or 0
  // for all runs.
  std::map<uint32_t, std::set<std::pair<FaultSite, uint64_t>>> sites_;
  size_t rows_without_run_ = 0;
};

}  // namespace levee::server
