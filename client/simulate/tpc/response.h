// From a particle's path to digits: ionisation, drift, amplification, shaping, noise and threshold.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "client/simulate/random.h"
#include "client/simulate/tpc/encoder.h"
#include "client/simulate/tpc/particles.h"

namespace levee::tpc {

// What one particle gave to one digit.
struct TrueCharge {
  uint32_t time;
  uint8_t row;
  uint8_t pad;
  uint16_t charge;  // In sixteenths of a count.
  int32_t particle;
};

// Both are in order of time, row and pad.
struct SectorSignal {
  std::vector<SectorDigit> digits;
  std::vector<TrueCharge> charges;
};

// The sector in front of which a point lies.
int SectorAt(const Vector3& position);

// Digitises one sector. It holds only the time bins that electrons can still reach.
class SectorResponse {
 public:
  SectorResponse(const Detector& detector, int sector, uint32_t time_bins, bool keep_charges, Random random);

  // Particles come in order of `t0`.
  void Add(int32_t number, double t0, Trajectory trajectory);
  SectorSignal Finish();

 private:
  static constexpr int kPhases = 64;  // Steps of the response tables across a pad or a bin.
  static constexpr int kTaps = 4;

  struct Deposit {
    uint32_t pad;  // It counts within the sector: row * kMaxPads + pad.
    int32_t particle;
    float charge;
  };
  struct Touched {
    uint16_t first = UINT16_MAX;
    uint16_t end = 0;
  };

  // The step ends at `end`, where it has this change for each cm of its length. Both are as the pads see them.
  void Ionise(const Vector3& end, const Vector3& direction, double strength, float start);
  void Collect(float x, float y, float time);
  void BankParticle(int32_t number);
  void DigitiseUpTo(uint32_t end);
  void DigitiseBin(std::vector<Deposit>& deposits);

  const Detector& detector_;
  uint32_t window_;    // Bins; more than the longest drift with its diffusion and shaping.
  size_t pad_stride_;  // It is a little more, since a power of two would put all pads in the same cache sets.
  int sector_;
  uint32_t time_bins_;
  bool keep_charges_;
  Random random_;
  double cosine_;
  double sine_;

  std::vector<uint8_t> row_at_;  // It is indexed by x, in steps of 0.05 cm; kRows where there is none.
  std::array<std::array<std::array<float, 3>, kPhases>, kRegions> pad_shares_{};
  std::array<std::array<float, kTaps>, kPhases> pulse_{};

  // The particle at hand, by pad and by bin after `time_`.
  std::vector<float> own_;
  std::vector<Touched> touched_;
  std::vector<uint32_t> touched_pads_;

  uint32_t time_ = 0;                           // The first bin that is not digitised yet.
  std::vector<std::vector<Deposit>> deposits_;  // It is indexed by time, modulo `window_`.
  std::vector<float> line_;                     // One bin, by pad.
  double pads_to_noise_;
  SectorSignal signal_;
};

}  // namespace levee::tpc
