#include "client/simulate/tpc/response.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>
#include <utility>

namespace levee::tpc {
namespace {

constexpr uint32_t kPadSlots = kRows * kMaxPads;
constexpr float kRowStepsPerCm = 20;  // Every row begins and ends at such a step.

constexpr double kCollisionsPerCm = 14;
constexpr double kMinEnergy = 20.8;  // In eV.
constexpr double kMaxEnergy = 10'000;
constexpr double kEnergyPerElectron = 37.3;
constexpr double kEnergyPower = 1.2;         // This is the exponent of the integral of the spectrum.
constexpr float kDiffusionAcross = 0.0209F;  // In cm per root cm.
constexpr float kDiffusionAlong = 0.0221F;
constexpr float kLongestDriftCm = 260;  // With diffusion.
constexpr double kPadSigma = 0.1;
constexpr double kBinsPerPeakingTime = 160 / 199.6;
constexpr float kCountsPerElectron = 3;

constexpr float kNoise = 0.7F;
constexpr int kThresholdAdc = 12;
constexpr float kMinCharge = 0.02F;  // Less than this on a cell is lost in the noise.
// The chance that noise alone rounds to the threshold or more, and its mean excess then.
constexpr double kNoiseChance = 2.0e-5;
constexpr double kNoiseExcess = 0.155;

int ElectronsOfCollision(Random& random) {
  static const double kCut = std::pow(kMinEnergy / kMaxEnergy, kEnergyPower);
  static const double kSingle = std::pow(kMinEnergy / (kMinEnergy + kEnergyPerElectron), kEnergyPower);
  const double above = kCut + (1 - kCut) * random.Uniform();
  if (above > kSingle) return 1;
  return 1 + static_cast<int>(kMinEnergy * (std::pow(above, -1 / kEnergyPower) - 1) / kEnergyPerElectron);
}

// A gamma distribution of shape 2 and mean 1.
float Gain(Random& random) {
  const uint64_t bits = random.Next();
  const auto uniform = [](uint64_t part) { return static_cast<float>((part & 0xFFFFFF) + 1) * 0x1p-24F; };
  return -0.5F * std::log(uniform(bits) * uniform(bits >> 32));
}

}  // namespace

int SectorAt(const Vector3& position) {
  const double turns = std::atan2(position.y, position.x) / (2 * std::numbers::pi) + 1;
  return static_cast<int>(turns * kSectorsPerSide) % kSectorsPerSide + (position.z < 0 ? kSectorsPerSide : 0);
}

SectorResponse::SectorResponse(const Detector& detector, int sector, uint32_t time_bins, bool keep_charges,
                               Random random)
    : detector_(detector),
      window_(static_cast<uint32_t>(kLongestDriftCm / detector.constants.drift_per_bin) + 2 * kTaps),
      pad_stride_(window_ + 16),
      sector_(sector),
      time_bins_(time_bins),
      keep_charges_(keep_charges),
      random_(random),
      cosine_(std::cos(SectorAngle(sector))),
      sine_(std::sin(SectorAngle(sector))),
      touched_(kPadSlots),
      deposits_(window_),
      line_(kPadSlots),
      pads_to_noise_(random_.Exponential(1 / kNoiseChance)) {
  for (int row = 0; row < kRows; ++row) {
    const float half = RegionAt(RegionOf(row)).row_pitch / 2;
    row_at_.resize(std::lround((RowX(row) - half) * kRowStepsPerCm), kRows);
    row_at_.resize(std::lround((RowX(row) + half) * kRowStepsPerCm), row);
  }
  for (int phase = 0; phase < kPhases; ++phase) {
    const double part = (phase + 0.5) / kPhases;
    for (int region = 0; region < kRegions; ++region) {
      const double scale = RegionAt(region).pad_width / (kPadSigma * std::numbers::sqrt2);
      for (int i = 0; i < 3; ++i) {
        pad_shares_[region][phase][i] =
            static_cast<float>(std::erf((i - part) * scale) - std::erf((i - 1 - part) * scale)) / 2;
      }
    }
    for (int tap = 0; tap < kTaps; ++tap) {
      const double u = (tap + 1 - part) / kBinsPerPeakingTime;
      pulse_[phase][tap] = static_cast<float>(kCountsPerElectron * std::pow(u, 4) * std::exp(4 - 4 * u));
    }
  }
}

void SectorResponse::Add(int32_t number, double t0, Trajectory trajectory) {
  constexpr double kTanHalfSector = 0.17632698;
  // The shaping alone makes a cluster late by the built-in delay.
  const double start = t0 + (detector_.constants.shaping_delay_bins - kShapingDelayBins);
  DigitiseUpTo(static_cast<uint32_t>(std::max(start, 0.0)));
  own_.resize(kPadSlots * pad_stride_);
  const auto local = [this](const Vector3& v) {
    return Vector3{v.x * cosine_ + v.y * sine_, v.y * cosine_ - v.x * sine_, v.z * SideOf(sector_)};
  };
  const auto is_within = [](double margin, const Vector3& at) {
    return at.z >= 0 && std::abs(at.y) <= at.x * kTanHalfSector + margin;
  };
  const double margin = detector_.space_charge ? detector_.space_charge->LargestShift() : 0;
  Arrivals arrivals(detector_);
  Vector3 before{};  // The last step near the sector ended there.
  while (trajectory.Step()) {
    if (!is_within(margin, local(trajectory.position()))) continue;
    const Vector3 end = local(arrivals.Of(trajectory.position()));
    Vector3 direction = local(trajectory.direction());
    // Space charge stretches and turns a step. The first after a stretch elsewhere does not join the last.
    if (detector_.space_charge && std::hypot(end.x - before.x, end.y - before.y) < 4 * Trajectory::kStep) {
      direction = {(end.x - before.x) / Trajectory::kStep, (end.y - before.y) / Trajectory::kStep,
                   (end.z - before.z) / Trajectory::kStep};
    }
    before = end;
    if (is_within(0, end)) Ionise(end, direction, trajectory.ionisation(), static_cast<float>(start - time_));
  }
  BankParticle(number);
}

void SectorResponse::Ionise(const Vector3& end, const Vector3& direction, double strength, float start) {
  const double free_path = 1 / (kCollisionsPerCm * strength);
  const auto root = static_cast<float>(std::sqrt(std::max(kDriftLength - end.z, 0.0)));
  const float bins_per_cm = 1 / detector_.constants.drift_per_bin;
  for (double back = random_.Exponential(free_path); back < Trajectory::kStep; back += random_.Exponential(free_path)) {
    const auto x = static_cast<float>(end.x - back * direction.x);
    const auto y = static_cast<float>(end.y - back * direction.y);
    const auto drift = static_cast<float>(kDriftLength - end.z + back * direction.z);
    for (int electrons = ElectronsOfCollision(random_); electrons > 0; --electrons) {
      const float dx = kDiffusionAcross * root * random_.Normal();
      const float dy = kDiffusionAcross * root * random_.Normal();
      const float dz = kDiffusionAlong * root * random_.Normal();
      Collect(x + dx, y + dy, start + std::max(drift + dz, 0.0F) * bins_per_cm);
    }
  }
}

// One electron arrives, `time` bins after `time_`.
void SectorResponse::Collect(float x, float y, float time) {
  if (time < 0) return;  // It arrived before the frame.
  const auto step = static_cast<size_t>(x * kRowStepsPerCm);
  const int row = step < row_at_.size() ? row_at_[step] : kRows;
  const auto fine_time = static_cast<uint32_t>(time * kPhases);
  const uint32_t bin = fine_time / kPhases + 1;
  if (row == kRows || bin + kTaps > window_) return;
  const int region = RegionOf(row);
  const int pads = PadsIn(row);
  const float from_edge = SideOf(sector_) * y / RegionAt(region).pad_width + 0.5F * static_cast<float>(pads);
  if (from_edge < -1) return;
  const auto fine_pad = static_cast<int>((from_edge + 1) * kPhases);
  const std::array<float, kTaps> pulse = pulse_[fine_time % kPhases];
  const float gain = Gain(random_);
  for (int i = 0; i < 3; ++i) {
    const int pad = fine_pad / kPhases - 2 + i;
    if (pad < 0 || pad >= pads) continue;
    const uint32_t slot = row * kMaxPads + pad;
    const float share = gain * pad_shares_[region][fine_pad % kPhases][i];
    float* cells = &own_[slot * pad_stride_ + bin];
    for (int tap = 0; tap < kTaps; ++tap) cells[tap] += share * pulse[tap];
    Touched& touched = touched_[slot];
    if (touched.end == 0) touched_pads_.push_back(slot);
    touched = {std::min<uint16_t>(touched.first, bin), std::max<uint16_t>(touched.end, bin + kTaps)};
  }
}

void SectorResponse::BankParticle(int32_t number) {
  for (const uint32_t slot : touched_pads_) {
    const Touched touched = std::exchange(touched_[slot], {});
    for (uint32_t bin = touched.first; bin < touched.end; ++bin) {
      const float charge = std::exchange(own_[slot * pad_stride_ + bin], 0);
      if (charge > kMinCharge) deposits_[(time_ + bin) % window_].push_back({slot, number, charge});
    }
  }
  touched_pads_.clear();
}

void SectorResponse::DigitiseUpTo(uint32_t end) {
  for (; time_ < std::min(end, time_bins_); ++time_) {
    DigitiseBin(deposits_[time_ % window_]);
    deposits_[time_ % window_].clear();
  }
}

void SectorResponse::DigitiseBin(std::vector<Deposit>& deposits) {
  const size_t first_digit = signal_.digits.size();
  const auto keep = [&](uint32_t slot, double counts) {
    const auto adc = static_cast<int>(std::min<double>(std::floor(4 * counts + 0.5), kMaxAdc));
    if (adc < kThresholdAdc) return false;
    signal_.digits.push_back({time_, static_cast<uint8_t>(slot / kMaxPads), static_cast<uint8_t>(slot % kMaxPads),
                              static_cast<uint16_t>(adc)});
    return true;
  };
  for (const Deposit& deposit : deposits) line_[deposit.pad] += deposit.charge;
  // Noise seldom passes the threshold on an empty pad, so only the gaps between such pads are drawn.
  for (; pads_to_noise_ < kPadSlots; pads_to_noise_ += 1 + random_.Exponential(1 / kNoiseChance)) {
    const auto slot = static_cast<int>(pads_to_noise_);
    if (slot % kMaxPads >= PadsIn(slot / kMaxPads) || line_[slot] != 0) continue;
    keep(slot, (kThresholdAdc - 0.5) / 4 + random_.Exponential(kNoiseExcess));
  }
  pads_to_noise_ -= kPadSlots;

  constexpr float kKept = -1;
  const size_t first_charge = signal_.charges.size();
  for (const Deposit& deposit : deposits) {
    float& sum = line_[deposit.pad];
    if (sum > 0) sum = keep(deposit.pad, sum + kNoise * random_.Normal()) ? kKept : 0;
    if (sum != kKept || !keep_charges_) continue;
    signal_.charges.push_back(
        {time_, static_cast<uint8_t>(deposit.pad / kMaxPads), static_cast<uint8_t>(deposit.pad % kMaxPads),
         static_cast<uint16_t>(std::min<float>(std::ceil(16 * deposit.charge), UINT16_MAX)), deposit.particle});
  }
  for (const Deposit& deposit : deposits) line_[deposit.pad] = 0;
  std::ranges::sort(std::span(signal_.digits).subspan(first_digit), {},
                    [](const SectorDigit& digit) { return digit.row << 8 | digit.pad; });
  std::ranges::sort(std::span(signal_.charges).subspan(first_charge), {},
                    [](const TrueCharge& charge) { return std::tuple(charge.row, charge.pad, charge.particle); });
}

SectorSignal SectorResponse::Finish() {
  DigitiseUpTo(time_bins_);
  return std::move(signal_);
}

}  // namespace levee::tpc
