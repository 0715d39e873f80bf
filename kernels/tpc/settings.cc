#include "kernels/tpc/settings.h"

#include "kernels/tpc/geometry.h"

namespace levee::tpc {
namespace {

constexpr int kMaxCounts = 1023;

uint32_t UnlessOff(uint32_t threshold) { return threshold == 0 ? UINT32_MAX : threshold; }

}  // namespace

FrameSettings FrameSettingsOf(const Options& options) {
  FrameSettings settings{.has_first_orbit = options.at("first_orbit") != "auto"};
  if (settings.has_first_orbit) settings.first_orbit = WholeOption(options, "first_orbit", 0, UINT32_MAX);
  if (options.at("orbits") != "auto") settings.orbits = WholeOption(options, "orbits", 1, kMaxOrbits);
  return settings;
}

FinderSettings FinderSettingsOf(const Options& options) {
  const auto up_to = [&](const char* name, uint32_t most) {
    return static_cast<int>(WholeOption(options, name, 0, most));
  };
  const auto charge = [&](const char* name) { return kChargeScale * up_to(name, kMaxCounts); };
  return {.noise = {.bins = UnlessOff(up_to("noisy_per_1000", 1000) * kNoisyWindow / 1000),
                    .run = UnlessOff(up_to("noisy_run", kNoisyWindow)),
                    .saturation = UnlessOff(charge("noisy_saturation"))},
          .q_max_cutoff = charge("q_max_cutoff"),
          .inner_threshold = charge("inner_threshold"),
          .valley_depth = charge("valley_depth"),
          .valley_fraction = up_to("valley_fraction", UINT8_MAX),
          .min_split = up_to("min_split", UINT8_MAX),
          .q_tot_cutoff = up_to("q_tot_cutoff", UINT16_MAX),
          .single_pad_cutoff = charge("single_pad_cutoff"),
          .single_time_cutoff = charge("single_time_cutoff")};
}

}  // namespace levee::tpc
