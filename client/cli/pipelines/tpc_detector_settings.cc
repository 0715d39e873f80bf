#include "client/cli/pipelines/tpc_detector_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "common/text/numbers.h"
#include "kernels/tpc/conditions/conditions.h"

namespace levee::client {
namespace {

struct SpaceChargeFlag {
  const char* name;
  double tpc::SpaceCharge::*value;
  double least, most;
  const char* meaning;
};

constexpr std::array<SpaceChargeFlag, 8> kSpaceChargeFlags{{
    {"distortion-size", &tpc::SpaceCharge::size, 0, 100, "The scale of the radial shift, in cm"},
    {"distortion-reach", &tpc::SpaceCharge::reach, 5, 1000, "The radial shift falls by 1/e over so many cm"},
    {"distortion-outer", &tpc::SpaceCharge::outer, 0, 1, "The shift inwards at large radii, as a share of the size"},
    {"distortion-along-z", &tpc::SpaceCharge::along_z, -1, 1, "The shift in z, as a share of the size"},
    {"distortion-side-c", &tpc::SpaceCharge::side_c, 0, 10, "The size on side C, over that on side A"},
    {"distortion-ripple", &tpc::SpaceCharge::ripple, 0, 1, "The share by which the size varies with the azimuth"},
    {"distortion-waves", &tpc::SpaceCharge::waves, 0, 18, "The waves of that ripple in one turn"},
    {"distortion-phase", &tpc::SpaceCharge::phase, -7, 7, "The phase of that ripple, in radians"},
}};
constexpr const char* kOmegaTauFlag = "distortion-omega-tau";
constexpr const char* kFieldLengthFlag = "field-length";

std::string FlagOfConstant(const tpc::ConstantSchema& constant) {
  std::string name(constant.name);
  std::ranges::replace(name, '_', '-');
  return name;
}

// A parameter of a model that is switched off would be ignored without a word.
void RequireUnused(const GenerateRequest& request, std::string_view prefix, std::string_view needed) {
  for (const GeneratorSetting& setting : WithDetectorSettings({})) {
    if (setting.name.starts_with(prefix) && request.settings.at(setting.name) != setting.default_value)
      throw WrongSetting(fmt::format("--{} needs {}", setting.name, needed));
  }
}

tpc::Constants ConstantsOfFlags(const GenerateRequest& request) {
  tpc::Constants constants;
  for (const tpc::ConstantSchema& constant : tpc::kConstants) {
    const auto flag = request.settings.find(FlagOfConstant(constant));
    if (flag != request.settings.end() && !constant.Parse(flag->second, constants))
      throw WrongSetting(fmt::format("--{} is {}, but must {}", flag->first, Quoted(flag->second), constant.Allowed()));
  }
  return constants;
}

tpc::SpaceCharge SpaceChargeOf(const GenerateRequest& request, double field_tesla) {
  tpc::SpaceCharge model;
  for (const SpaceChargeFlag& flag : kSpaceChargeFlags)
    model.*flag.value = request.Number(flag.name, flag.least, flag.most);
  // Part of a wave would leave a step at the azimuth of pi.
  model.waves = static_cast<double>(request.Integer("distortion-waves", 0, tpc::kSectorsPerSide));
  model.omega_tau = request.settings.at(kOmegaTauFlag) == "auto" ? tpc::SpaceCharge::kOmegaTauPerTesla * field_tesla
                                                                 : request.Number(kOmegaTauFlag, -2, 2);
  return model;
}

}  // namespace

std::vector<GeneratorSetting> WithDetectorSettings(std::vector<GeneratorSetting> others) {
  const auto text = [](auto number) { return fmt::format("{}", number); };
  others.insert(
      others.end(),
      {{"electrons", "0", "The share of the particles that are electrons or positrons"},
       {"ionisation", "auto", "The curve of energy loss: simple, o2, or auto for o2 where there are electrons"},
       {"field-tesla", text(tpc::kFieldTesla), "The nominal field along z, of either sign, or 0"},
       {"field", "uniform", "uniform, or uneven for a solenoid's polynomial"},
       {kFieldLengthFlag, text(tpc::Detector::kUsualFieldLength), "In cm; a shorter one makes it more uneven"},
       {"drift-per-bin", text(tpc::kDriftPerBin), "The drift speed, in cm a time bin"},
       {"shaping-delay", text(tpc::kShapingDelayBins), "The time bins by which a cluster is late"},
       {"distortions", "none", "none, or space-charge for shifts of several cm"}});
  for (const SpaceChargeFlag& flag : kSpaceChargeFlags)
    others.push_back({flag.name, text(tpc::SpaceCharge().*flag.value), flag.meaning});
  others.push_back({kOmegaTauFlag, "auto", "The sideways shift over the radial one; auto for 0.64 times the field"});
  return others;
}

tpc::Detector DetectorOf(const GenerateRequest& request) {
  tpc::Detector detector{ConstantsOfFlags(request)};
  if (request.OneOf("field", {"uniform", "uneven"}) == "uneven") {
    detector.field_length = request.Number(kFieldLengthFlag, 100, 1e6);
  } else {
    RequireUnused(request, kFieldLengthFlag, "--field uneven");
  }
  if (request.OneOf("distortions", {"none", "space-charge"}) == "space-charge") {
    detector.space_charge = SpaceChargeOf(request, detector.constants.field_tesla);
  } else {
    RequireUnused(request, "distortion-", "--distortions space-charge");
  }
  try {
    for (const auto& [name, text] : detector.Conditions()) tpc::CheckConditionsFile(name, text);
  } catch (const InvalidInput& error) {
    throw WrongSetting(fmt::format("the detector is too far from the ideal one for its conditions: {}", error.what()));
  }
  return detector;
}

void ChooseSpecies(const GenerateRequest& request, tpc::FrameOptions& options) {
  options.electron_share = request.Number("electrons", 0, 1);
  const std::string curve = request.OneOf("ionisation", {"auto", "simple", "o2"});
  if (curve == "o2" || (curve == "auto" && options.electron_share > 0)) options.ionisation = tpc::IonisationCurve::kO2;
}

}  // namespace levee::client
