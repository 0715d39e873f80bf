#include "client/simulate/tpc/simulator.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <string>
#include <thread>
#include <tuple>

#include <fmt/core.h>
#include "common/invalid_input.h"

namespace levee::tpc {
namespace {

// Random streams: the particle list, each sector, then each particle. The last of all chooses the electrons.
constexpr uint64_t kElectronStream = UINT64_MAX;
constexpr uint64_t kFirstSectorStream = 1;
constexpr uint64_t kFirstParticleStream = kFirstSectorStream + kSectors;
constexpr uint64_t kMaxParticles = 20'000'000;

void InParallel(size_t count, uint32_t threads, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  std::vector<std::future<void>> workers;
  const size_t wanted = threads != 0 ? threads : std::max(std::thread::hardware_concurrency(), 1U);
  while (workers.size() < std::min(wanted, count)) {
    workers.push_back(std::async(std::launch::async, [&] {
      for (size_t item = next++; item < count; item = next++) work(item);
    }));
  }
  for (std::future<void>& worker : workers) worker.get();
}

// A bit for each sector that sees the particle.
uint64_t SectorsOf(const Detector& detector, Trajectory trajectory) {
  constexpr int kStepsPerLook = 4;  // Less than a centimetre at a sector's edge misses its pads.
  uint64_t sectors = 0;
  Arrivals arrivals(detector);
  for (int step = 0; trajectory.Step(); ++step) {
    if (step % kStepsPerLook == 0) sectors |= uint64_t{1} << SectorAt(arrivals.Of(trajectory.position()));
  }
  return sectors;
}

void Check(const FrameOptions& options) {
  const CollisionModel& model = options.model;
  if (options.orbits < 1 || options.orbits > kMaxOrbits) {
    throw InvalidInput(fmt::format("a frame has 1 to {} orbits", kMaxOrbits));
  }
  if (model.first_time < 0 || model.last_time < model.first_time || model.last_time > TimeBinsIn(options.orbits)) {
    throw InvalidInput("the collisions have to lie inside the frame");
  }
  if (model.collisions * model.dn_deta * (model.max_eta - model.min_eta) > kMaxParticles) {
    throw InvalidInput(
        fmt::format("the frame could have more than {} particles; ask for fewer collisions", kMaxParticles));
  }
}

}  // namespace

FrameOptions PpFrame(uint32_t orbits, uint32_t collisions) {
  const double last_time = std::max(static_cast<float>(TimeBinsIn(orbits)) - kDriftLength / kDriftPerBin, 0.0F);
  return {.orbits = orbits, .model = {.collisions = collisions, .last_time = last_time}};
}

FrameOptions PbPbFrame(uint32_t orbits, uint32_t collisions) {
  FrameOptions options = PpFrame(orbits, collisions);
  options.model.dn_deta = 2200;
  options.model.spread = CollisionModel::Spread::kCubic;
  options.model.temperature = 0.2;
  options.model.power = 9;
  return options;
}

FrameOptions BaselineFrame() {
  FrameOptions options = PbPbFrame(32, 138);
  options.seed = 3;  // The size varies by a tenth between seeds. This one is near the mean.
  return options;
}

Trajectory TrajectoryOf(const FrameOptions& options, const std::vector<Particle>& particles, size_t number) {
  return {particles.at(number), options.detector, options.ionisation,
          Random(options.seed, kFirstParticleStream + number)};
}

SimulatedFrame SimulateFrame(const FrameOptions& options) {
  Check(options);
  Random random(options.seed);
  SimulatedFrame frame{.particles = MakeParticles(options.model, random)};
  MakeElectrons(frame.particles, options.electron_share, Random(options.seed, kElectronStream));
  const std::vector<Particle>& particles = frame.particles;
  const auto trajectory = [&](size_t i) { return TrajectoryOf(options, particles, i); };

  // Paths would fill gigabytes, so each sector follows its particles again from the same seeds.
  std::vector<uint64_t> crossed(particles.size());
  InParallel(particles.size(), options.threads,
             [&](size_t i) { crossed[i] = SectorsOf(options.detector, trajectory(i)); });

  std::array<std::vector<std::byte>, kSectors> pages;
  std::atomic<uint64_t> digits = 0;
  InParallel(kSectors, options.threads, [&](size_t number) {
    const auto sector = static_cast<int>(number);
    SectorResponse response(options.detector, sector, TimeBinsIn(options.orbits), options.truth,
                            Random(options.seed, kFirstSectorStream + sector));
    for (size_t i = 0; i < particles.size(); ++i) {
      if ((crossed[i] >> sector & 1) != 0) response.Add(static_cast<int32_t>(i), particles[i].t0, trajectory(i));
    }
    SectorSignal signal = response.Finish();
    digits += signal.digits.size();
    pages[sector] = EncodeSector(sector, signal.digits, options.encoding);
    if (options.truth) frame.sectors[sector] = std::move(signal);
  });

  frame.digits = digits;
  size_t bytes = 0;
  for (const auto& part : pages) bytes += part.size();
  frame.pages.reserve(bytes);
  for (auto& part : pages) {
    frame.pages.insert(frame.pages.end(), part.begin(), part.end());
    part = std::vector<std::byte>();
  }
  return frame;
}

Labels LabelsOf(const SectorSignal& sector, int row, const Cluster& cluster) {
  const auto rounded = [](uint32_t packed) {
    return static_cast<int>((packed + Cluster::kPositionScale / 2) / Cluster::kPositionScale);
  };
  const auto place = [](const TrueCharge& at) { return std::tuple<int, int, int>(at.time, at.row, at.pad); };
  const int time = rounded(cluster.time_packed());
  const int pad = rounded(cluster.pad_packed);
  std::vector<std::pair<int, int32_t>> sums;  // Minus the charge, and the particle.
  int total = 0;
  for (int bin = time - 1; bin <= time + 1; ++bin) {
    for (auto at = std::ranges::lower_bound(sector.charges, std::tuple(bin, row, pad - 1), {}, place);
         at != sector.charges.end() && place(*at) <= std::tuple(bin, row, pad + 1); ++at) {
      auto sum = std::ranges::find(sums, at->particle, &std::pair<int, int32_t>::second);
      if (sum == sums.end()) sum = sums.insert(sum, {0, at->particle});
      sum->first -= at->charge;
      total += at->charge;
    }
  }
  std::sort(sums.begin(), sums.end());
  return {sums.empty() ? -1 : sums[0].second, sums.size() > 1 && -10 * sums[1].first >= total ? sums[1].second : -1};
}

}  // namespace levee::tpc
