// The constants of each crystal, and the files that give them. Readers throw InvalidInput.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/ecal/conditions/defaults.h"
#include "kernels/pipeline/pipeline.h"

namespace levee::ecal {

// A column of numbers in a file for crystals. Both bounds are included.
struct ValueColumn {
  std::string name;
  float least;
  float most;
  bool whole = false;
};

// Returns the columns of ecal_crystals.csv after `detid`.
std::span<const ValueColumn> CrystalColumns();
// `column` is a place in CrystalColumns().
float ValueOf(CrystalConstants crystal, size_t column);

// A record is a group of those columns that CMS measures together, and that has a file of its own.
struct CrystalRecord {
  std::span<const ValueColumn> columns() const { return CrystalColumns().subspan(first_column, column_count); }
  uint32_t mask() const { return ((1U << column_count) - 1) << first_column; }

  std::string_view file;
  size_t first_column;
  size_t column_count;
};

inline constexpr CrystalRecord kChannelStatus{"ecal_channel_status.csv", 0, 1};
inline constexpr CrystalRecord kPedestals{"ecal_pedestals.csv", 1, 6};
inline constexpr CrystalRecord kGainRatios{"ecal_gain_ratios.csv", 7, 2};
inline constexpr CrystalRecord kIntercalibration{"ecal_intercalibration.csv", 9, 1};
inline constexpr CrystalRecord kLaser{"ecal_laser.csv", 10, 1};
inline constexpr CrystalRecord kTimeCalibration{"ecal_time_calibration.csv", 11, 1};
inline constexpr CrystalRecord kPulseShapes{"ecal_pulse_shapes.csv", 12, kTemplateSamples};
inline constexpr std::array kCrystalRecords{kChannelStatus, kPedestals,       kGainRatios, kIntercalibration,
                                            kLaser,         kTimeCalibration, kPulseShapes};

// Both lists are in order of DetId. They may be empty, if a file is only to be checked.
struct CrystalTable {
  std::vector<CrystalConstants> crystals;
  std::vector<uint32_t> given;  // Each mask has a bit for every column that a file gave for the crystal.
};

// Returns a table in which every crystal has its subdetector's constants, and none is given.
CrystalTable DefaultCrystals(const Subdetectors& subdetectors);

// Reads ecal_crystals.csv. The first `required` crystals each need a row.
void ReadAllColumns(std::string_view text, uint32_t required, CrystalTable& table);
// Reads the file of one record. A crystal without a row keeps its constants.
void ReadRecord(const CrystalRecord& record, std::string_view text, CrystalTable& table);
// Reads ecal_overrides.csv, which may have any of the columns, and empty cells.
void ReadOverrides(std::string_view text, CrystalTable& table);

// Reads all of those files that the set has. Each overrides the ones before it.
CrystalTable ReadCrystalFiles(const ConditionsFiles& files, const Subdetectors& subdetectors);
// Without the endcap map, only the barrel needs rows in ecal_crystals.csv.
uint32_t RequiredCrystals(bool has_map);

// Returns the columns cov0 to cov143.
std::span<const ValueColumn> CovarianceColumns();

struct CrystalCovariance {
  uint32_t crystal;  // The crystal is given by its place in order of DetId.
  PulseCovariance<float> covariance;
};
// Reads ecal_pulse_covariances.csv, which may leave out any crystal.
std::vector<CrystalCovariance> ReadCovariances(std::string_view text);

std::string WriteCrystalTable(const Subdetectors& subdetectors);

}  // namespace levee::ecal
