// Unpacking on a CPU core: one walk that judges each record as it comes.
#include <isa-l/crc.h>

#include "kernels/ecal/unpack/unpack.h"

namespace levee::ecal {
namespace {

// This table gives the word of each digi's record, by rank. Only the entries of marked ranks are ever read.
using RecordWords = std::array<uint32_t, kSlots>;

struct Marker {
  Words words;
  const Wiring& wiring;
  FragmentState& fragment;
  BitSet<kSlots>& ranks;
  RecordWords& record_words;
  uint32_t& count;

  void Fault(const ErrorRecord& /*record*/) { ++fragment.errors; }
  void Tower(const TowerBlock& block) {
    ForEachRecord(words, block, wiring, [&](uint32_t index, const Verdict& verdict) {
      if (verdict.is_digi()) {
        ranks.Set(verdict.rank);
        record_words[verdict.rank] = fragment.first_word + block.RecordAt(index);
        ++count;
      } else if (verdict.faulty()) {
        fragment.NoteFaultyRecord(block.tower);
      }
    });
  }
};

uint32_t Crc32cOf(Words words) {
  // ISA-L does not write to the buffer, but does not declare it const.
  auto* bytes = const_cast<unsigned char*>(words.As<const unsigned char>().data());
  return ~crc32_iscsi(bytes, static_cast<int>(words.size() * kWordBytes), UINT32_MAX);
}

void ListInOrder(const BitSet<kSlots>& ranks, const RecordWords& record_words, Span<DigiRef> refs) {
  size_t place = 0;
  for (uint32_t word = 0; word < ranks.words.size(); ++word) {
    for (uint32_t bits = ranks.words[word]; bits != 0; bits &= bits - 1) {
      const uint32_t rank = word * BitSet<kSlots>::kBits + LowestBit(bits);
      refs.Store(place++, {record_words[rank], rank});
    }
  }
}

[[gnu::flatten]] void UnpackEvent(const Unpack& job, size_t event, RecordWords& record_words) {
  EventState state{};
  Payload payload = OpenEvent(job.digis.events[event], job.input);
  LocateFragments(payload, state, payload.fault);
  if (payload.has_crc32c) payload.CheckCrc32c(Crc32cOf(payload.words));
  if (payload.broken()) return job.Reject(event, payload.fault);

  const Words words = job.digis.WordsOf(event);
  uint32_t count = 0;
  uint32_t errors = 0;
  for (uint32_t dcc = 1; dcc <= kDccs; ++dcc) {
    FragmentState& fragment = state.fragments[dcc - 1];
    if (fragment.words == 0) continue;
    fragment.CheckTrailer(words, fragment.too_long() ? fragment.StoredCrc16(words) : FragmentCrc16(fragment.In(words)));
    Marker marker{fragment.In(words), *job.wiring, fragment, state.ranks, record_words, count};
    FragmentWalk(marker.words, dcc, marker).Run();
    errors += fragment.errors;
  }
  ListInOrder(state.ranks, record_words, job.digis.RefsOf(event));
  job.Accept(event, state, count, errors);

  uint32_t place = job.LeadingRecords(event, state, count);
  for (uint32_t dcc = 1; dcc <= kDccs; ++dcc) {
    const FragmentState& fragment = state.fragments[dcc - 1];
    if (fragment.errors > 0) FragmentReport(words, fragment, dcc, *job.wiring, job.errors.Of(event), place).Write();
    place += fragment.errors;
  }
}

// Writes a column at a time, since a core writes thirteen interleaved streams slowly.
void WriteEvent(const WriteDigis& job, size_t event) {
  constexpr size_t kRun = 256;
  const Words words = job.digis.WordsOf(event);
  const Span<const DigiRef> all = job.digis.RefsOf(event).Sub(0, job.digis.CountOf(event));
  std::array<Record, kRun> records;
  std::array<Wiring::Ranked, kRun> channels;
  for (size_t first = 0; first < all.size(); first += kRun) {
    const Span<const DigiRef> refs = all.Sub(first, kRun);
    for (size_t i = 0; i < refs.size(); ++i) {
      records[i] = Record::At(words, refs[i].word);
      channels[i] = job.wiring->channels[refs[i].rank];
    }
    const auto fill = [&](auto column, auto value) {
      const auto cells = column.Sub(job.digis.offsets[event] + first, refs.size());
      const size_t count = cells.size();
      LEVEE_UNROLL
      for (size_t i = 0; i < count; ++i) cells[i] = value(i);
    };
    fill(job.fed, [&](size_t i) { return FedOf(channels[i]); });
    fill(job.electronics_id, [&](size_t i) { return channels[i].electronics_id; });
    fill(job.detid, [&](size_t i) { return channels[i].detid; });
    LEVEE_UNROLL
    for (int sample = 0; sample < kSamples; ++sample) {
      fill(job.samples[sample], [&](size_t i) { return records[i].Sample(sample); });
    }
  }
}

}  // namespace

[[gnu::flatten]] void WriteDigis::RunOnCpu() const {
  for (size_t event = 0; event < digis.events.size(); ++event) WriteEvent(*this, event);
}

void Unpack::RunOnCpu() const {
  RecordWords record_words;
  for (size_t event = 0; event < digis.events.size(); ++event) UnpackEvent(*this, event, record_words);
}

}  // namespace levee::ecal
