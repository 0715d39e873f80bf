// This file lists the fields of an ErrorRecord, for code that stores or matches records and knows no detector.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <tuple>
#include <type_traits>

#include "kernels/errors/error_record.h"

namespace levee {

struct SiteField {
  const char* name;
  int64_t least;  // A field has its least value where it does not apply.
  int64_t most;
};

inline constexpr auto kSiteFields = std::to_array<SiteField>({{"kind", 0, 0},
                                                              {"fed", 0, UINT16_MAX},
                                                              {"tower", 0, UINT8_MAX},
                                                              {"strip", 0, UINT8_MAX},
                                                              {"crystal", 0, UINT8_MAX},
                                                              {"detid", 0, UINT32_MAX},
                                                              {"sector", -1, INT16_MAX},
                                                              {"row", -1, INT16_MAX},
                                                              {"vertex", -1, INT32_MAX},
                                                              {"parameter", -1, INT32_MAX}});

// A FaultSite is a record's kind and location, in the order of kSiteFields.
using FaultSite = std::array<int64_t, kSiteFields.size()>;

inline FaultSite SiteOf(const ErrorRecord& r) {
  return {static_cast<int64_t>(r.kind),
          r.fed,
          r.tower,
          r.strip,
          r.crystal,
          r.detid,
          r.sector,
          r.row,
          r.vertex,
          r.parameter};
}

// Captures store the fields in this order.
template <class Record>
requires std::same_as<std::remove_const_t<Record>, ErrorRecord>
auto FieldsOf(Record& r) {
  return std::tie(r.kind, r.fed, r.tower, r.strip, r.crystal, r.recovered, r.detid, r.sector, r.row, r.vertex,
                  r.parameter, r.offset, r.value, r.limit);
}

}  // namespace levee
