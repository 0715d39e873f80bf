// Reads and writes the TPC's constants and the shape of its field, which docs/pipelines/tpc-conditions.md describes.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/tpc/conditions/field.h"

namespace levee::tpc {

inline constexpr std::string_view kGlobalFile = "tpc_global.csv";
inline constexpr std::string_view kFieldFile = "tpc_field.csv";

struct Constants {
  float field_tesla = kFieldTesla;
  float drift_per_bin = kDriftPerBin;
  float shaping_delay_bins = kShapingDelayBins;
  float mip_charge = kMipCharge;
};

// A ConstantSchema gives a constant its name and its range, in the file and as an option.
struct ConstantSchema {
  bool Allows(float number) const;
  // Sets the constant from its text. Returns false, and changes nothing, unless that is a number which it allows.
  bool Parse(std::string_view text, Constants& constants) const;
  // Completes "it can", as in "be a number from 1 to 2".
  std::string Allowed() const;

  std::string_view name;
  float Constants::*value;
  float least, most;
  bool of_either_sign_or_zero = false;  // The range is then that of the size.
};

inline constexpr std::array<ConstantSchema, 4> kConstants{{
    {"field_tesla", &Constants::field_tesla, 0.05F, 2, true},
    {"drift_per_bin", &Constants::drift_per_bin, 0.05F, 5},
    {"shaping_delay", &Constants::shaping_delay_bins, -100, 100},
    {"mip_charge", &Constants::mip_charge, 1, 10'000},
}};

struct GlobalTable {
  Constants constants;
  std::vector<std::string_view> built_in;  // The file lacks these names.
};

inline constexpr std::array<std::string_view, FieldShape::kTerms> kFieldTerms{"1",  "x",  "y",  "z",  "xx",
                                                                              "xy", "xz", "yy", "yz", "zz"};

// The readers throw InvalidInput, with the line and column of a fault that has one.
GlobalTable ReadGlobalTable(std::string_view text);
FieldShape ReadFieldShape(std::string_view text);

std::string WriteGlobalTable(const Constants& constants);
std::string WriteFieldShape(const FieldShape& shape);

}  // namespace levee::tpc
