// The form of an event, and the kernel that finds out which process each event names.
#pragma once

#include <compare>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/guard/error_log.h"
#include "kernels/guard/finite.h"
#include "kernels/matrix_element/errors.h"
#include "kernels/matrix_element/model/particles.h"

namespace levee::matrix_element {

// Failures are counted for each run of this many events.
inline constexpr int kTileEvents = 1024;

// An event is alpha_s and then, for each particle, E, px, py and pz. Its PDG id comes first if the task has no process.
constexpr size_t EventBytes(size_t particles, bool with_ids) {
  return (1 + particles * (with_ids ? 5 : 4)) * sizeof(double);
}

// An event with ids may end with these two numbers, which tell the lines of an LHE file's header apart.
struct EventOrigin {
  double process_id;
  // Each particle has a hexadecimal digit here, the first one the lowest. The products of one resonance have the same
  // digit, and all other particles have 0.
  double resonances;
};

// Returns the number of particles in an event with ids, or -1 if none has this size.
constexpr int64_t ParticlesIn(uint64_t bytes) {
  const uint64_t rest =
      bytes % EventBytes(1, false);  // A particle with its id takes as much as one without and alpha_s.
  const bool whole = rest == sizeof(double) || rest == sizeof(double) + sizeof(EventOrigin);
  return whole ? static_cast<int64_t>(bytes / EventBytes(1, false)) : -1;
}

// A reader sends this in the place of an event that it cannot pass on, so that the event keeps its number and fails.
struct ReaderReport {
  double kind;   // The kind is the number of unreadable_event or unsupported_process.
  double value;  // The error record gets this value.
};

// This is what all kernels of a batch share.
struct PointBatch {
  Segments events;
  ErrorLog errors;
  Span<double> values;           // Each event has one value here, failed or not.
  Span<uint32_t> tile_failures;  // Each tile counts its failed events here, from zero.

  // Returns false, for its caller to return.
  LEVEE_HD bool Fail(size_t event, const ErrorRecord& record) const {
    errors.Of(event).Append(record);
    AtomicAdd(tile_failures[event / kTileEvents], 1);
    return false;
  }

  // Fails an event that does not have the size of a point. `wanted` is 0 if there is no single such size.
  LEVEE_HD bool FailBySize(size_t event, size_t wanted) const {
    const Span<const double> numbers = events[event].As<const double>();
    if (events[event].size() == sizeof(ReaderReport) && IsWhole(numbers[0], kErrorKindLimit) &&
        IsWhole(numbers[1], kLargestWhole)) {
      const ErrorKind kind{static_cast<uint16_t>(Max(numbers[0], 0))};
      if (kind == MatrixElementError::kUnreadableEvent || kind == MatrixElementError::kUnsupportedProcess)
        return Fail(event, {.kind = kind, .value = static_cast<int64_t>(numbers[1])});
    }
    return Fail(event, {.kind = MatrixElementError::kPointSize,
                        .value = static_cast<int64_t>(events[event].size()),
                        .limit = static_cast<int64_t>(wanted)});
  }

  static constexpr double kLargestWhole = 1e15;
  LEVEE_HD static bool IsWhole(double number, double largest) {
    return IsFinite(number) && number >= -largest && number <= largest &&
           number == static_cast<double>(static_cast<int64_t>(number));
  }
};

// Events with the same key have the same process, with their particles in the same order.
struct EventKey {
  static constexpr int kIdBits = 6;
  static constexpr int64_t kNoProcessId = INT64_MIN;

  uint64_t ids = 0;  // Each particle has its id plus kIdOffset here, the first one lowest. A failed event has none.
  int64_t process_id = kNoProcessId;
  uint64_t resonances = 0;

  auto operator<=>(const EventKey&) const = default;
};

// Writes the key of each event, or fails it if it has a wrong size or a particle that the Standard Model lacks.
struct IdentifyEvents {
  static constexpr int kThreads = 128;
  using Shared = NoShared;

  PointBatch batch;
  Span<EventKey> keys;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, keys.size(), [&](size_t event) {
      EventKey key;
      keys[event] = Identify(event, key) ? key : EventKey();
    });
  }

  LEVEE_HD bool Identify(size_t event, EventKey& key) const {
    const int64_t particles = ParticlesIn(batch.events[event].size());
    if (particles < 0) return batch.FailBySize(event, 0);
    if (particles < kFewestParticles) return batch.Fail(event, {.kind = MatrixElementError::kUnsupportedProcess});
    if (particles > kMaxParticles)
      return batch.Fail(event,
                        {.kind = MatrixElementError::kProcessTooLarge, .value = particles, .limit = kMaxParticles});
    const Span<const double> numbers = batch.events[event].As<const double>();
    for (int64_t particle = 0; particle < particles; ++particle) {
      const double number = numbers[1 + 5 * particle];
      const int id = PointBatch::IsWhole(number, INT32_MAX) ? static_cast<int>(number) : 0;
      if (!IsParticle(id)) return batch.Fail(event, {.kind = MatrixElementError::kUnsupportedProcess, .value = id});
      key.ids |= static_cast<uint64_t>(id + kIdOffset) << (EventKey::kIdBits * particle);
    }
    const Span<const double> origin = numbers.Sub(1 + 5 * particles);
    if (!origin.empty() && PointBatch::IsWhole(origin[0], INT32_MAX)) key.process_id = static_cast<int64_t>(origin[0]);
    if (!origin.empty() && PointBatch::IsWhole(origin[1], PointBatch::kLargestWhole))
      key.resonances = static_cast<uint64_t>(Max(origin[1], 0));
    return true;
  }
};

}  // namespace levee::matrix_element
