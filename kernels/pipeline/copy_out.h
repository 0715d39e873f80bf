// The kernels that end every batch.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/device/launch.h"
#include "kernels/guard/append_buffer.h"
#include "kernels/guard/error_log.h"

namespace levee {

// Moves the kept records of all events together, so that only they travel to the host.
struct PackErrors {
  static constexpr int kThreads = 256;
  using Shared = NoShared;

  ErrorLog log;
  Span<ErrorRecord> packed;
  uint32_t* packed_count;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, log.counts.size(), [&](size_t event) {
      const uint32_t kept = Min(log.counts[event].count, log.records_per_event);
      if (kept == 0) return;
      const Span<ErrorRecord> slots = AppendBuffer(packed, *packed_count).Reserve(kept);
      log.counts[event].first = static_cast<uint32_t>(slots.data() - packed.data());
      for (size_t i = 0; i < slots.size(); ++i) slots[i] = log.records[event * log.records_per_event + i];
    });
  }
};

// A transfer is an array on its way to the host. Both ends are aligned to 16 bytes.
struct Transfer {
  Span<const std::byte> from;
  std::byte* to;
  const uint32_t* rows;  // This points to the count of filled rows, or is null if all are filled.
  uint32_t row_bytes;

  LEVEE_HD size_t BytesOf(uint32_t filled_rows) const { return Min(from.size(), size_t{filled_rows} * row_bytes); }
};

// Writes arrays to pinned host memory. It can read their lengths on the device, and works with any number of blocks.
struct CopyOut {
  static constexpr int kThreads = 256;
  static constexpr int kBlocksPerTransfer = 4;
  static constexpr int kMaxTransfers = 64;
  using Shared = NoShared;

  struct alignas(16) Chunk {
    std::array<uint64_t, 2> words;
  };

  std::array<Transfer, kMaxTransfers> transfers;
  uint32_t count;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachByBlock(thread, count * kBlocksPerTransfer, [&](uint32_t share) {
      Copy(thread, transfers[share / kBlocksPerTransfer], share % kBlocksPerTransfer);
    });
  }

 private:
  template <class Thread>
  LEVEE_HD static void Copy(const Thread& thread, const Transfer& transfer, uint32_t share) {
    const size_t bytes = transfer.rows == nullptr ? transfer.from.size() : transfer.BytesOf(*transfer.rows);
    const size_t chunks = bytes / sizeof(Chunk);
    const size_t first = size_t{share} * Thread::kThreads + thread.index();
    constexpr size_t kStride = size_t{kBlocksPerTransfer} * Thread::kThreads;
    for (size_t i = first; i < chunks; i += kStride) {
      reinterpret_cast<Chunk*>(transfer.to)[i] = reinterpret_cast<const Chunk*>(transfer.from.data())[i];
    }
    for (size_t i = chunks * sizeof(Chunk) + first; i < bytes; i += kStride) transfer.to[i] = transfer.from[i];
  }
};

}  // namespace levee
