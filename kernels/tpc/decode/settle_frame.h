// Decides a frame's version, first orbit and length by votes among its pages, so that no single page can change them.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/reduce/key_counter.h"
#include "kernels/tpc/conditions/conditions.h"
#include "kernels/tpc/decode/find_pages.h"
#include "kernels/tpc/errors.h"
#include "kernels/tpc/settings.h"

namespace levee::tpc {

// Counts the listed pages in the window of kMaxOrbits that starts at each orbit. The frame overlaps the fullest.
struct WeighWindows {
  static constexpr int kThreads = 64;
  using Shared = NoShared;

  reduce::KeyCounter orbits;
  Frame* frame;

  // Few slots are used, so a warp looks at as many as it has threads, and then weighs each used one together.
  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, RoundUp(orbits.slots.size(), kThreads), [&](size_t slot) {
      for (uint64_t used = thread.Ballot(slot < orbits.slots.size() && orbits.IsUsed(slot)); used != 0;
           used &= used - 1) {
        const uint32_t first = orbits.KeyAt(slot - thread.rank_in_warp() + LowestBit(used));
        uint32_t pages = 0;
        for (uint32_t i = thread.rank_in_warp(); i < kMaxOrbits; i += Thread::kWarp) pages += orbits.CountOf(first + i);
        pages = reduce::WarpScan(thread, pages).total;
        if (thread.rank_in_warp() == 0) AtomicMax(frame->best_window, uint64_t{pages} << 32 | ~first);
      }
    });
  }
};

// The census counts all pages of the streams, empty ones included, in the orbits near that window. It starts as zeros.
struct PageCensus {
  static constexpr uint32_t kOrbits = 3 * kMaxOrbits;

  struct Orbit {
    uint32_t pages;
    uint32_t marked_pages;
    uint32_t empty_pages;  // Stop pages do not count here.
  };

  // Returns the orbit that `orbits[0]` stands for.
  LEVEE_HD static uint32_t BaseOrbit(const FrameSettings& settings, const Frame& frame, RawBytes raw) {
    if (settings.has_first_orbit) return settings.first_orbit - kMaxOrbits;
    if (frame.best_window != 0) return ~static_cast<uint32_t>(frame.best_window) - kMaxOrbits;
    if (frame.inverted_first_offset == 0) return 0U - kMaxOrbits;
    return Read32(&raw[~frame.inverted_first_offset + rdh::kOrbit]) - kMaxOrbits;
  }

  std::array<Orbit, kOrbits> orbits;
  std::array<uint32_t, kSectors> streams;  // A sector has a bit for each stream that has a page.
  uint32_t pages;
  uint32_t pages_with_trigger_type;
  uint32_t stop_pages;
};

struct TakeCensus {
  static constexpr int kThreads = 64;
  using Shared = NoShared;

  RawBytes raw;
  Span<const Stretch> stretches;
  FrameSettings settings;
  Frame* frame;
  PageCensus* census;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    const uint32_t base = PageCensus::BaseOrbit(settings, *frame, raw);
    ForEachInGrid<kThreads>(thread, stretches.size(), [&](size_t number) {
      uint32_t pages = 0, with_trigger_type = 0, stop_pages = 0;
      VisitPages(raw, number, stretches[number].entry, [&](const Page& page) {
        const PageHeader& head = page.header;
        if (head.stream == kNoStream) {
          if (page.fault) AtomicAdd(frame->unplaced_pages, 1);
          return;
        }
        ++pages;
        with_trigger_type += head.has_trigger_type ? 1 : 0;
        stop_pages += head.stop ? 1 : 0;
        AtomicOr(census->streams[head.stream / kSectorStreams], 1U << head.stream % kSectorStreams);
        if (head.orbit - base >= PageCensus::kOrbits) return;
        PageCensus::Orbit& orbit = census->orbits[head.orbit - base];
        AtomicAdd(orbit.pages, 1);
        if (head.has_frame_mark) AtomicAdd(orbit.marked_pages, 1);
        if (!NeedsListing(page) && !head.stop) AtomicAdd(orbit.empty_pages, 1);
      });
      AtomicAdd(census->pages, pages);
      AtomicAdd(census->pages_with_trigger_type, with_trigger_type);
      AtomicAdd(census->stop_pages, stop_pages);
    });
  }
};

// Reads a census. Orbits are indices into it.
class OrbitVote {
 public:
  static constexpr uint32_t kNone = PageCensus::kOrbits;

  LEVEE_HD explicit OrbitVote(const PageCensus& census) : census_(census) {
    for (const uint32_t bits : census.streams) streams_ += PopCount32(bits);
  }

  LEVEE_HD bool has_stop_pages() const { return 2 * census_.stop_pages > streams_; }
  LEVEE_HD bool has_trigger_types() const { return 2 * census_.pages_with_trigger_type > census_.pages; }
  LEVEE_HD bool HasPages(uint32_t orbit) const { return census_.orbits[orbit].pages > 0; }
  LEVEE_HD bool IsMarked(uint32_t orbit) const { return IsSignificant(census_.orbits[orbit].marked_pages); }

  // Returns the lowest orbit with the frame's mark, or else the lowest that has more than stray pages, or else kNone.
  LEVEE_HD uint32_t First() const {
    uint32_t lowest = kNone;
    for (uint32_t orbit = 0; orbit <= 2 * kMaxOrbits; ++orbit) {
      if (IsMarked(orbit)) return orbit;
      if (lowest == kNone && IsSignificant(census_.orbits[orbit].pages)) lowest = orbit;
    }
    return lowest;
  }

  // The frame reaches to its last page before the next frame's mark. Where every orbit is written out, or the streams
  // are busy in several orbits, a lone page beyond the others has a damaged orbit.
  LEVEE_HD uint32_t Length(uint32_t first) const {
    uint32_t last = first, busy_orbits = 0;
    for (uint32_t orbit = first; orbit < first + kMaxOrbits && (orbit == first || !IsMarked(orbit)); ++orbit) {
      const uint32_t pages = census_.orbits[orbit].pages;
      if (IsSignificant(pages)) {
        ++busy_orbits;
      } else if (pages == 0 || has_stop_pages() || (pages == 1 && busy_orbits > 1 && orbit > last + 1)) {
        continue;
      }
      last = orbit;
    }
    return last - first + 1;
  }

  // The detector writes a page for each stream in each orbit. Other writers leave out the orbits without data.
  LEVEE_HD bool WritesEveryOrbit(uint32_t first, uint32_t orbits) const {
    uint32_t empty_pages = 0;
    for (uint32_t orbit = first + 1; orbit < first + orbits; ++orbit) empty_pages += census_.orbits[orbit].empty_pages;
    return has_stop_pages() || IsSignificant(empty_pages);
  }

  // A writer that leaves out the orbits without data shows no end. But noise alone gives most streams data in every
  // orbit, so where most have data in one orbit and none has a page in the next, pages were lost.
  LEVEE_HD bool MostStreamsHaveData(uint32_t orbit) const {
    return 2 * (census_.orbits[orbit].pages - census_.orbits[orbit].empty_pages) > streams_;
  }

 private:
  LEVEE_HD bool IsSignificant(uint32_t pages) const { return pages > MostStrayPages(streams_); }

  const PageCensus& census_;
  uint32_t streams_ = 0;
};

// This kernel runs as one block.
struct SettleFrame {
  static constexpr int kThreads = 256;
  using Shared = PageCensus;

  RawBytes raw;
  FrameSettings settings;
  const PageCensus* census;
  const Conditions* conditions;
  Frame* frame;
  FrameLog report;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& copy) const {
    // One thread reads all of the census, which is much faster from shared memory.
    const auto words = Span<const PageCensus>(census, 1).As<const uint32_t>();
    ForEachInBlock(thread, words.size(), [&](size_t i) { Span<PageCensus>(&copy, 1).As<uint32_t>()[i] = words[i]; });
    thread.SyncBlock();
    if (thread.index() != 0) return;

    SettleVersion();
    SettleOrbits(OrbitVote(copy));
    if (!frame->failed) ReportMissingSectors(copy);
  }

 private:
  LEVEE_HD void SettleVersion() const {
    for (uint32_t version = 1, most = 0; version < frame->pages_by_version.size(); ++version) {
      if (frame->pages_by_version[version] <= most) continue;
      most = frame->pages_by_version[version];
      frame->version = version;
    }
    if (frame->version <= 2 || conditions->has_link_map) return;
    report.log().Append({.kind = TpcError::kNoLinkMap, .value = frame->version});
    frame->pages = 0;
    frame->failed = true;
  }

  LEVEE_HD void SettleOrbits(const OrbitVote& vote) const {
    const uint32_t base = PageCensus::BaseOrbit(settings, *frame, raw);
    const uint32_t voted = vote.First();
    const uint32_t first = settings.has_first_orbit || voted == OrbitVote::kNone ? kMaxOrbits : voted;
    frame->first_orbit = base + first;
    const uint32_t reached = vote.Length(first);
    frame->orbits = settings.orbits != 0 ? settings.orbits : reached;
    frame->time_bins = TimeBinsIn(frame->orbits);
    frame->marked = vote.IsMarked(first);
    frame->has_stop_pages = vote.has_stop_pages();
    frame->writes_every_orbit = vote.WritesEveryOrbit(first, frame->orbits);
    // Pages without a mark do not claim to be a whole frame, so for them the option `orbits` is only an upper bound.
    if (frame->marked && !frame->writes_every_orbit && reached < frame->orbits &&
        vote.MostStreamsHaveData(first + reached - 1)) {
      frame->first_lost_orbit = reached;
    }

    if (frame->failed || frame->marked || voted == OrbitVote::kNone) return;
    if (vote.has_trigger_types() || vote.IsMarked(voted) || !vote.HasPages(first)) {
      report.log().Append({.kind = TpcError::kFrameStart, .value = frame->first_orbit, .limit = base + voted});
    }
  }

  LEVEE_HD void ReportMissingSectors(const PageCensus& counts) const {
    const auto missing_in = [&](int sector) -> uint32_t {
      return (settings.required_sectors >> sector & 1) != 0 ? kSectorStreams - PopCount32(counts.streams[sector]) : 0;
    };
    uint32_t missing = 0;
    for (int sector = 0; sector < kSectors; ++sector) missing += missing_in(sector);
    // A page with a broken header has its own record, and may have been the only one of its stream.
    if (missing <= frame->unplaced_pages) return;
    for (int sector = 0; sector < kSectors; ++sector) {
      if (missing_in(sector) == 0) continue;
      report.log().Append({.kind = TpcError::kSectorMissing,
                           .sector = static_cast<int16_t>(sector),
                           .value = kSectorStreams - missing_in(sector),
                           .limit = kSectorStreams},
                          sector);
    }
  }
};

// One thread adds the frame's row to the table `frames`.
struct WriteFrameRow {
  static constexpr int kThreads = kWidestWarp;
  using Shared = NoShared;

  const Frame* frame;
  Span<uint32_t> offsets;  // They are the offsets of this frame's row, and of the next frame's.
  Span<uint32_t> first_orbit;
  Span<uint16_t> orbits;
  Span<uint8_t> marked;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    if (thread.index() != 0) return;
    const uint32_t row = offsets[0];
    offsets[1] = row + (frame->failed ? 0 : 1);
    if (frame->failed) return;
    first_orbit.Store(row, frame->first_orbit);
    orbits.Store(row, static_cast<uint16_t>(frame->orbits));
    marked.Store(row, frame->marked ? 1 : 0);
  }
};

}  // namespace levee::tpc
