#include "kernels/tpc/settings.h"

#include <algorithm>
#include "common/text/numbers.h"
#include "kernels/tpc/geometry.h"

namespace levee::tpc {
namespace {

constexpr int kMaxCounts = 1023;

uint32_t UnlessOff(uint32_t threshold) { return threshold == 0 ? UINT32_MAX : threshold; }

uint64_t RequiredSectorsOf(const Options& options) {
  const auto bits_from = [](uint64_t first, uint64_t last) { return (uint64_t{2} << last) - (uint64_t{1} << first); };
  const auto sector = [&](std::string_view text) {
    uint64_t number = 0;
    if (NumberParser().Parse(Trim(text), number) == NumberFault::kNone && number < kSectors) return number;
    RefuseOption(options, "sectors", "be all, any, or a list of sectors from 0 to 35, such as 0-17,20");
  };
  const std::string_view list = options.at("sectors");
  if (list == "all") return bits_from(0, kSectors - 1);
  if (list == "any") return 0;
  uint64_t sectors = 0;
  for (size_t start = 0, end = 0; start <= list.size(); start = end + 1) {
    end = std::min(list.find_first_of(", ", start), list.size());
    const std::string_view item = list.substr(start, end - start);
    if (item.empty() && !list.empty()) continue;
    const uint64_t first = sector(item.substr(0, item.find('-'))), last = sector(item.substr(item.find('-') + 1));
    sectors |= bits_from(std::min(first, last), std::max(first, last));
  }
  return sectors;
}

}  // namespace

FrameSettings FrameSettingsOf(const Options& options) {
  FrameSettings settings{.has_first_orbit = options.at("first_orbit") != "auto",
                         .required_sectors = RequiredSectorsOf(options)};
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
