// Lists the faults that a detector is known to have. They are recorded and counted, but degrade no event.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>

#include "kernels/errors/error_site.h"

namespace levee::server {

class KnownFaults {
 public:
  static constexpr size_t kMaxRows = 100'000;

  KnownFaults() = default;
  // Reads known_faults.csv: a column `kind`, and any columns of a location, where an empty cell matches everything.
  // Throws InvalidInput, with file, line and column.
  explicit KnownFaults(std::string_view csv);

  bool Has(const ErrorRecord& record) const;

 private:
  // A key has a bit for each field that a row gives. The other fields of its sites are 0.
  std::map<uint32_t, std::set<FaultSite>> sites_;
};

}  // namespace levee::server
