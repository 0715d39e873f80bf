// The lockstep emulator presents a GPU thread to a kernel through these classes. The emulator itself is linked only
// into tests.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>

#include "kernels/device/host_device.h"

namespace levee {

class Fibre {
 public:
  struct Place {
    uint32_t index;
    uint32_t block;
    uint32_t blocks;
  };

  virtual ~Fibre() = default;
  virtual Place place() const = 0;
  virtual void SyncBlock() = 0;
  // Waits for the warp, and returns the value that each of its threads gave.
  virtual std::span<const uint64_t> Exchange(uint64_t value) = 0;
};

class EmulatingStream : public HostStream {
 public:
  using Body = std::function<void(Fibre& fibre, void* shared)>;

  Backend backend() const override { return Backend::kEmulator; }
  virtual int warp_width() const = 0;
  // Throws DeviceError if threads wait at a barrier that the others never reach.
  virtual void Emulate(uint32_t blocks, uint32_t threads, size_t shared_bytes, const Body& body) = 0;
};

template <int kWarpWidth, int kBlockThreads>
class EmulatedThread {
 public:
  static constexpr int kWarp = kWarpWidth;
  static constexpr int kThreads = kBlockThreads;

  explicit EmulatedThread(Fibre& fibre) : fibre_(&fibre), place_(fibre.place()) {}

  uint32_t index() const { return place_.index; }
  uint32_t rank_in_warp() const { return place_.index % kWarp; }
  uint32_t warp() const { return place_.index / kWarp; }
  uint32_t block() const { return place_.block; }
  uint32_t blocks() const { return place_.blocks; }

  void SyncBlock() const { fibre_->SyncBlock(); }
  void SyncWarp() const { fibre_->Exchange(0); }
  template <class T>
  T Shuffle(T value, uint32_t from_rank) const {
    static_assert(sizeof(T) <= sizeof(uint64_t));
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    std::memcpy(static_cast<void*>(&value), &fibre_->Exchange(bits)[from_rank % kWarp], sizeof value);
    return value;
  }
  uint64_t Ballot(bool vote) const {
    uint64_t votes = 0;
    for (const uint64_t bit : fibre_->Exchange(static_cast<uint64_t>(vote) << rank_in_warp())) votes |= bit;
    return votes;
  }

 private:
  Fibre* fibre_;
  Fibre::Place place_;
};

}  // namespace levee
