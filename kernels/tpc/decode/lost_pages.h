// Finds lost pages, by the counters and stop flags of the pages that came.
#pragma once

#include <cstdint>

#include "kernels/reduce/scan.h"
#include "kernels/tpc/decode/find_pages.h"
#include "kernels/tpc/errors.h"

namespace levee::tpc {

// A Heartbeat sums up the pages of one stream in one orbit, which ALICE calls a heartbeat frame.
struct Heartbeat {
  enum Flag : uint32_t { kHasStop = 1, kHasEmptyPage = 2, kLossReported = 4 };

  // A page's key is its page counter above its packet counter.
  LEVEE_HD static uint32_t KeyOf(const PageHeader& page) { return uint32_t{page.counter} << 8 | page.packet_counter; }
  LEVEE_HD uint32_t first_counter() const { return first_key >> 8; }
  LEVEE_HD uint32_t last_counter() const { return ~inverted_last_key >> 8; }
  LEVEE_HD uint8_t packet_span() const { return static_cast<uint8_t>(~inverted_last_key - first_key); }
  LEVEE_HD uint8_t PacketsSince(const Heartbeat& earlier) const {
    return static_cast<uint8_t>(first_key - ~earlier.inverted_last_key);
  }

  uint32_t first_key = UINT32_MAX;
  uint32_t inverted_last_key = UINT32_MAX;  // The key is inverted, so that AtomicMin finds it too.
  uint32_t pages = 0;
  uint32_t data_pages = 0;
  uint32_t flags = 0;
};

// A frame's heartbeats are ordered by orbit and then by stream.
struct Heartbeats {
  Span<Heartbeat> all;

  // `orbit` counts from the frame's first, and lies inside the frame.
  LEVEE_HD Heartbeat& At(uint32_t stream, uint32_t orbit) const { return all[orbit * kStreams + stream]; }
};

struct ClearHeartbeats {
  static constexpr int kThreads = 256;
  using Shared = NoShared;

  Heartbeats heartbeats;
  const Frame* frame;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, size_t{frame->orbits} * kStreams, [&](size_t i) { heartbeats.all.Store(i, {}); });
  }
};

struct CountHeartbeats {
  static constexpr int kThreads = 64;
  using Shared = NoShared;

  RawBytes raw;
  Span<const Stretch> stretches;
  Heartbeats heartbeats;
  Frame* frame;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& /*shared*/) const {
    ForEachInGrid<kThreads>(thread, stretches.size(), [&](size_t number) {
      VisitPages(raw, number, stretches[number].entry, [&](const Page& page) {
        if (page.header.stream != kNoStream) Count(page);
      });
    });
  }

 private:
  LEVEE_HD void Count(const Page& page) const {
    const PageHeader& head = page.header;
    const uint32_t orbit = head.orbit - frame->first_orbit;
    if (orbit >= frame->orbits) {
      if (NeedsListing(page)) AtomicAdd(frame->unplaced_pages, 1);
      return;
    }
    Heartbeat& heartbeat = heartbeats.At(head.stream, orbit);
    AtomicMin(heartbeat.first_key, Heartbeat::KeyOf(head));
    AtomicMin(heartbeat.inverted_last_key, ~Heartbeat::KeyOf(head));
    AtomicAdd(heartbeat.pages, 1);
    if (head.stop) AtomicOr(heartbeat.flags, Heartbeat::kHasStop);
    if (NeedsListing(page)) {
      AtomicAdd(heartbeat.data_pages, 1);
    } else {
      AtomicOr(heartbeat.flags, Heartbeat::kHasEmptyPage);
    }
  }
};

// This kernel runs as one block, in which a thread takes a stream.
struct ReportLostPages {
  static constexpr int kThreads = 768;

  // These counts over the whole frame show how its writer keeps the two counters.
  struct Votes {
    uint32_t with_data;         // So many heartbeats have data.
    uint32_t counted_from_0;    // So many of those start with the page counter 0.
    uint32_t packets_kept;      // In so many places the packet counter runs on as it should.
    uint32_t packets_not_kept;  // In so many it does not, although no missing orbit explains that.
  };
  struct Shared {
    reduce::ScanShared<kThreads> scan;
    Votes votes;
  };

  Heartbeats heartbeats;
  const Frame* frame;
  FrameLog report;

  template <class Thread>
  LEVEE_HD void operator()(const Thread& thread, Shared& shared) const {
    if (frame->failed) return;
    const uint32_t share = CeilDiv(kStreams, Thread::kThreads);
    const uint32_t first = thread.index() * share;
    const uint32_t end = Min(first + share, kStreams);

    if (thread.index() == 0) shared.votes = {};
    thread.SyncBlock();
    for (uint32_t stream = first; stream < end; ++stream) {
      VoteOnFirstCounters(stream, shared.votes);
      VoteOnPacketCounters(stream, shared.votes);
    }
    thread.SyncBlock();
    const Votes votes = shared.votes;
    const Habits habits{.counts_from_0 = frame->has_stop_pages || 2 * votes.counted_from_0 > votes.with_data,
                        .counts_packets = !frame->writes_every_orbit && votes.packets_kept >= votes.packets_not_kept};

    uint32_t found = 0;
    for (uint32_t stream = first; stream < end; ++stream)
      FindLosses(stream, habits, [&](const ErrorRecord&) { ++found; });
    const EventLog log = report.log();
    const uint32_t earlier = log.count();
    const reduce::Prefix prefix = reduce::BlockScan(thread, shared.scan, found);
    // A page whose stream or orbit is damaged has its own record, and leaves one gap behind.
    if (prefix.total <= frame->unplaced_pages) return;
    for (uint32_t stream = first, place = earlier + prefix.before; stream < end && found > 0; ++stream) {
      FindLosses(stream, habits, [&](const ErrorRecord& record) { log.Put(place++, record, record.sector); });
    }
    if (thread.index() == 0) log.SetCount(earlier + prefix.total);
  }

 private:
  static constexpr uint32_t kNoOrbit = UINT32_MAX;

  struct Habits {
    bool counts_from_0;
    bool counts_packets;
  };

  // The format asks only that counters rise by 1, so whether they start at 0 is learnt from the frame.
  LEVEE_HD void VoteOnFirstCounters(uint32_t stream, Votes& votes) const {
    uint32_t with_data = 0, counted_from_0 = 0;
    for (uint32_t orbit = 0; orbit < frame->orbits; ++orbit) {
      const Heartbeat& heartbeat = heartbeats.At(stream, orbit);
      with_data += heartbeat.data_pages > 0 ? 1 : 0;
      counted_from_0 += heartbeat.data_pages > 0 && heartbeat.first_counter() == 0 && !Wraps(heartbeat) ? 1 : 0;
    }
    AtomicAdd(votes.with_data, with_data);
    AtomicAdd(votes.counted_from_0, counted_from_0);
  }

  // Where the page counter wraps, the lowest and highest keys are not those of the first and last pages.
  LEVEE_HD static bool Wraps(const Heartbeat& heartbeat) {
    return heartbeat.pages > 0 && heartbeat.last_counter() - heartbeat.first_counter() > UINT16_MAX / 2;
  }

  // Where orbits without data are left out, only the packet counter tells them from lost ones. Not every writer keeps
  // it, so it is believed unless the frame mostly contradicts it. A jump over missing orbits is just what a loss looks
  // like, and so it has no vote.
  LEVEE_HD void VoteOnPacketCounters(uint32_t stream, Votes& votes) const {
    uint32_t kept = 0, not_kept = 0;
    for (uint32_t orbit = 0, previous = kNoOrbit; orbit < frame->orbits; ++orbit) {
      const Heartbeat& heartbeat = heartbeats.At(stream, orbit);
      if (Wraps(heartbeat)) previous = kNoOrbit;
      if (heartbeat.pages == 0 || Wraps(heartbeat)) continue;
      const uint32_t counter_span = heartbeat.last_counter() - heartbeat.first_counter();
      if (counter_span > 0) ++(heartbeat.packet_span() == static_cast<uint8_t>(counter_span) ? kept : not_kept);
      if (previous != kNoOrbit) {
        const uint8_t step = heartbeat.PacketsSince(heartbeats.At(stream, previous));
        kept += step == 1 ? 1 : 0;
        not_kept += step == 0 || (step > 1 && orbit == previous + 1) ? 1 : 0;
      }
      previous = orbit;
    }
    AtomicAdd(votes.packets_kept, kept);
    AtomicAdd(votes.packets_not_kept, not_kept);
  }

  LEVEE_HD bool HasPages(uint32_t stream) const {
    for (uint32_t orbit = 0; orbit < frame->orbits; ++orbit) {
      if (heartbeats.At(stream, orbit).pages > 0) return true;
    }
    return false;
  }

  // O2's encoder does not start the page counter again after an orbit that had only an empty page.
  LEVEE_HD bool CountsOnFrom(const Heartbeat& earlier, const Heartbeat& heartbeat) const {
    return !frame->has_stop_pages && earlier.data_pages == 0 &&
           heartbeat.first_counter() == earlier.last_counter() + 1 && heartbeat.PacketsSince(earlier) == 1;
  }

  // Returns the number of pages that a heartbeat's own counters and flags call for.
  LEVEE_HD uint32_t PagesCalledFor(const Heartbeat& heartbeat, bool from_0) const {
    if (heartbeat.pages == 0) return frame->has_stop_pages ? 2 : frame->writes_every_orbit ? 1 : 0;
    if (Wraps(heartbeat)) return heartbeat.pages;
    // A lone empty page may have any counter, as O2's encoder writes it.
    const bool starts_at_0 = from_0 && (heartbeat.data_pages > 0 || frame->has_stop_pages);
    const bool lacks_stop = frame->has_stop_pages && (heartbeat.flags & Heartbeat::kHasStop) == 0;
    return heartbeat.last_counter() + 1 - (starts_at_0 ? 0 : heartbeat.first_counter()) + (lacks_stop ? 1 : 0);
  }

  template <class Visit>
  LEVEE_HD void FindLosses(uint32_t stream, Habits habits, Visit visit) const {
    if (!HasPages(stream)) return;  // SettleFrame has reported its sector.
    const auto report_loss = [&](uint32_t orbit, uint32_t found, uint32_t called_for) {
      visit(ErrorRecord{.kind = TpcError::kPagesMissing,
                        .sector = static_cast<int16_t>(stream / kSectorStreams),
                        .row = static_cast<int16_t>(RegionAt(static_cast<int>(stream / 2 % kRegions)).first_row),
                        .parameter = static_cast<int32_t>(orbit),
                        .value = found,
                        .limit = called_for});
    };
    for (uint32_t orbit = 0, last_whole = kNoOrbit; orbit < frame->orbits; ++orbit) {
      const Heartbeat& heartbeat = heartbeats.At(stream, orbit);
      const bool counts_on = last_whole != kNoOrbit && CountsOnFrom(heartbeats.At(stream, last_whole), heartbeat);
      const uint32_t called_for = PagesCalledFor(heartbeat, habits.counts_from_0 && !counts_on);
      const bool reported = (heartbeat.flags & Heartbeat::kLossReported) != 0;
      // More data pages than counters means that one has strayed in from another orbit, or came twice.
      if (reported || heartbeat.pages < called_for || heartbeat.data_pages > called_for) {
        if (!reported) report_loss(orbit, heartbeat.pages, called_for);
        last_whole = kNoOrbit;
      } else if (Wraps(heartbeat)) {
        last_whole = kNoOrbit;
      } else if (heartbeat.pages > 0) {
        if (habits.counts_packets && last_whole != kNoOrbit) {
          const Heartbeat& previous = heartbeats.At(stream, last_whole);
          const uint32_t lost = static_cast<uint8_t>(heartbeat.PacketsSince(previous) - 1);
          if (lost > 0 && orbit > last_whole + 1) report_loss(last_whole + 1, 0, lost);
          if (lost > 0 && orbit == last_whole + 1) report_loss(last_whole, previous.pages, previous.pages + lost);
        }
        last_whole = orbit;
      }
    }
    const uint32_t lost_from = frame->first_lost_orbit;
    if (lost_from != 0 && heartbeats.At(stream, lost_from - 1).data_pages > 0) report_loss(lost_from, 0, 1);
  }
};

}  // namespace levee::tpc
