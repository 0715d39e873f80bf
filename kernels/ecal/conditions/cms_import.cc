#include "kernels/ecal/conditions/cms_import.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "kernels/ecal/conditions/cluster_files.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/tables.h"

namespace levee::ecal {
namespace {

constexpr std::array kCommonLayout{DumpLayout::kCommon};
constexpr std::array kPulseLayouts{DumpLayout::kCommon, DumpLayout::kCondTools};

// Imports a record whose values are Levee's columns as they stand.
template <const CrystalRecord& kRecord>
ImportedFile ImportAsItIs(const ImportInput& input) {
  return {WriteCrystalCsv(kRecord.columns(), ReadCrystalDump(input.dumps, kRecord.columns(), kCommonLayout))};
}

// CMS's code has 16 bits. The low five are the status, and the others are flags that reconstruction does not read.
ImportedFile ImportChannelStatus(const ImportInput& input) {
  constexpr uint32_t kStatusMask = 31;
  const std::array<ValueColumn, 1> code{{{"status", 0, UINT16_MAX, /*whole=*/true}}};
  CrystalDump dump = ReadCrystalDump(input.dumps, code, std::array{DumpLayout::kCommon, DumpLayout::kDetIdFirst});
  for (float& value : dump.values) value = static_cast<float>(static_cast<uint32_t>(value) & kStatusMask);
  return {WriteCrystalCsv(kChannelStatus.columns(), std::move(dump))};
}

// Gives the crystals that the dump left out the values of their subdetector, and writes the file.
template <class ValuesOf>
ImportedFile WithDefaults(const ImportInput& input, std::span<const ValueColumn> columns, CrystalDump dump,
                          ValuesOf values_of) {
  const Subdetectors parts = input.global ? ReadGlobalTable(*input.global) : DefaultSubdetectors();
  ImportedFile imported;
  if (const auto omitted = std::ranges::count(dump.places, 0, &DumpPlace::line); omitted > 0)
    imported.notices.push_back(fmt::format("{} crystals have no line, and get their subdetector's values", omitted));
  for (uint32_t crystal = 0; crystal < kCrystals; ++crystal) {
    if (dump.places[crystal].line == 0)
      std::ranges::copy(values_of(parts[crystal < kBarrelCrystals ? 0 : 1]), dump.Of(crystal).begin());
  }
  imported.text = WriteCrystalCsv(columns, std::move(dump));
  return imported;
}

ImportedFile ImportPulseShapes(const ImportInput& input) {
  const std::span<const ValueColumn> columns = kPulseShapes.columns();
  return WithDefaults(input, columns, ReadCrystalDump(input.dumps, columns, kPulseLayouts),
                      [](const Subdetector& part) { return part.crystal.pulse; });
}

ImportedFile ImportPulseCovariances(const ImportInput& input) {
  CrystalDump dump = ReadCrystalDump(input.dumps, CovarianceColumns(), kPulseLayouts);
  for (uint32_t crystal = 0; crystal < kCrystals; ++crystal) {
    if (dump.places[crystal].line == 0) continue;
    CovarianceMatrix matrix;
    std::ranges::copy(dump.Of(crystal), matrix.begin());
    if (const std::optional<CovarianceFault> fault = FindFault(matrix))
      dump.places[crystal].Fail(CovarianceColumns()[fault->index].name, "the covariance " + fault->problem);
  }
  return WithDefaults(input, CovarianceColumns(), std::move(dump),
                      [](const Subdetector& part) { return part.pulse_covariance; });
}

ValueColumn AnyFinite(std::string name) {
  return {std::move(name), std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max()};
}

// A crystal's response to scintillation light falls as the power alpha of its response to the laser. See the CMS
// Collaboration, JINST 8 (2013) P09009. The correction is the inverse of that.
ImportedFile ImportLaser(const ImportInput& input) {
  const std::span dumps(input.dumps);
  if (dumps.size() != 2 && dumps.size() != 3)
    throw InvalidInput("the record laser takes two or three files: RATIOS ALPHAS [REFERENCES]");
  CrystalDump ratios = ReadCrystalDump(dumps.first(1), std::array{AnyFinite("p1"), AnyFinite("p2"), AnyFinite("p3")},
                                       std::array{DumpLayout::kCommon, DumpLayout::kLaserTools});
  const CrystalDump alphas = ReadCrystalDump(dumps.subspan(1, 1), std::array{AnyFinite("alpha")}, kCommonLayout);
  const std::vector<float> references =
      dumps.size() == 3 ? ReadCrystalDump(dumps.last(1), std::array{AnyFinite("ref")}, kCommonLayout).values
                        : std::vector<float>(kCrystals, 1);
  const ValueColumn& bounds = kLaser.columns()[0];
  CrystalDump laser{1};
  for (uint32_t crystal = 0; crystal < kCrystals; ++crystal) {
    const double reference = references[crystal];
    const double alpha = alphas.values[crystal];
    const double response = reference == 0 ? 0 : static_cast<double>(ratios.Of(crystal)[1]) / reference;
    const double factor = response > 0 ? std::pow(response, -alpha) : 1;
    if (factor > static_cast<double>(bounds.most)) {
      ratios.places[crystal].Fail(
          "p2", fmt::format("with alpha {:g} and reference {:g}, the correction {:g} is above {}", alpha, reference,
                            factor, FloatText(bounds.most)));
    }
    laser.values[crystal] = static_cast<float>(factor);
  }
  ImportedFile imported{WriteCrystalCsv(kLaser.columns(), std::move(laser)),
                        {"Events carry no time, so the correction is that of p2, without interpolation and without "
                         "EcalLinearCorrections"}};
  if (dumps.size() == 2) imported.notices.emplace_back("No references were given, so each is 1");
  return imported;
}

ImportedFile ImportClusterThresholds(const ImportInput& input) {
  const std::array<ValueColumn, 1> column{{{"threshold", 0, kMaxThreshold}}};
  return {WriteCrystalCsv(column, ReadCrystalDump(input.dumps, column, kCommonLayout))};
}

// CMS gives the centre of each front face by its angles and its distance from the origin.
ImportedFile ImportGeometry(const ImportInput& input) {
  CrystalDump dump = ReadCrystalDump(input.dumps, std::array{AnyFinite("eta"), AnyFinite("phi"), AnyFinite("R")},
                                     std::array{DumpLayout::kDetIdFirst});
  for (uint32_t crystal = 0; crystal < kCrystals; ++crystal) {
    const std::span<float> values = dump.Of(crystal);
    const double eta = values[0], phi = values[1], distance = values[2];
    values[0] = static_cast<float>(distance * std::cos(phi) / std::cosh(eta));
    values[1] = static_cast<float>(distance * std::sin(phi) / std::cosh(eta));
    values[2] = static_cast<float>(distance * std::tanh(eta));
    const std::string fault = FaultOfFront(AllDetIds()[crystal], {values[0], values[1], values[2]});
    if (!fault.empty()) dump.places[crystal].Fail("R", fault);
  }
  return {WriteCrystalCsv(std::array{AnyFinite("x"), AnyFinite("y"), AnyFinite("z")}, std::move(dump))};
}

ImportedFile ImportBarrelAndEndcap(const ImportInput& input, std::string_view name) {
  return ImportGlobal(input, std::array<GlobalLabel, 2>{{{"EB", "EB", name, 1}, {"EE", "EE", name, 1}}});
}

ImportedFile ImportNoiseCorrelations(const ImportInput& input) {
  constexpr std::array<GlobalLabel, 6> kLabels{{{"EBG12", "EB", "correlation_g12", kSamples},
                                                {"EBG6", "EB", "correlation_g6", kSamples},
                                                {"EBG1", "EB", "correlation_g1", kSamples},
                                                {"EEG12", "EE", "correlation_g12", kSamples},
                                                {"EEG6", "EE", "correlation_g6", kSamples},
                                                {"EEG1", "EE", "correlation_g1", kSamples}}};
  return ImportGlobal(input, kLabels);
}

}  // namespace

// A new record is a line here.
std::span<const CmsRecord> CmsRecords() {
  static constexpr auto kRecords = std::to_array<CmsRecord>({
      {"pedestals", kPedestals.file, ImportAsItIs<kPedestals>},
      {"gain-ratios", kGainRatios.file, ImportAsItIs<kGainRatios>},
      {"intercalibration", kIntercalibration.file, ImportAsItIs<kIntercalibration>},
      {"time-calibration", kTimeCalibration.file, ImportAsItIs<kTimeCalibration>},
      {"channel-status", kChannelStatus.file, ImportChannelStatus},
      {"pulse-shapes", kPulseShapes.file, ImportPulseShapes},
      {"pulse-covariances", kCovariancesFile, ImportPulseCovariances},
      {"laser", kLaser.file, ImportLaser},
      {"adc-to-gev", kGlobalFile, [](const ImportInput& in) { return ImportBarrelAndEndcap(in, "adc_to_gev"); }},
      {"time-offset", kGlobalFile, [](const ImportInput& in) { return ImportBarrelAndEndcap(in, "time_offset_ns"); }},
      {"noise-correlations", kGlobalFile, ImportNoiseCorrelations},
      {"pf-thresholds", kThresholdsFile, ImportClusterThresholds},
      {"geometry", kGeometryFile, ImportGeometry},
  });
  return kRecords;
}

}  // namespace levee::ecal
