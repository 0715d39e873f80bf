// The comment on each worst input names the loop whose length it sets.
#include "tests/bench/worst_inputs.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <map>

#include "client/simulate/random.h"
#include "client/simulate/tpc/simulator.h"
#include "kernels/ecal/pipeline.h"
#include "kernels/ecal/unpack/dcc_header.h"
#include "kernels/ecal_clusters/pipeline.h"
#include "kernels/matrix_element/pipeline.h"
#include "kernels/reduce/key_counter.h"
#include "kernels/reduce/pipeline.h"
#include "kernels/reduce/segments.h"
#include "kernels/tpc/format.h"
#include "kernels/tpc/pipeline.h"
#include "kernels/tpc_streams/pipeline.h"
#include "tests/support/ecal_events.h"
#include "tests/support/ecal_hits.h"
#include "tests/support/matrix_element_points.h"
#include "tests/support/tpc_clusters.h"
#include "tests/support/tpc_frames.h"

namespace levee::bench {
namespace {

using testing::Bytes;
using testing::BytesOf;

constexpr size_t kMib = 1 << 20;

// A default server takes a request of half its input_pool_mib, and no event above the pipeline's own limit.
size_t LargestEventOf(const Pipeline& pipeline) { return Min(pipeline.schema().max_event_bytes, 128 * kMib); }

// Takes the samples in turn for as long as they fit into `bytes`, but at least one.
Input Repeated(const std::vector<Bytes>& samples, size_t bytes, Options options = {}) {
  Input input{std::move(options), {samples.front()}};
  for (size_t i = 1, total = samples.front().size(); (total += samples[i % samples.size()].size()) <= bytes; ++i) {
    input.events.push_back(samples[i % samples.size()]);
  }
  return input;
}

// The inputs of `reduce`.

constexpr size_t kTileValues = reduce::kTileBytes / sizeof(double);

template <class T>
std::vector<T> UsualValues(size_t bytes) {
  std::vector<T> values(bytes / sizeof(T));
  Random random(1);
  for (T& value : values) value = static_cast<T>(random.Below(1000));
  return values;
}

// A block searches each tile that lacks a value, until the event's log is full.
Bytes WithNanEvery(size_t stride, size_t bytes) {
  std::vector<double> values = UsualValues<double>(bytes);
  for (size_t i = stride - 1; i < values.size(); i += stride) values[i] = std::numeric_limits<double>::quiet_NaN();
  return BytesOf(values);
}

// One thread adds up the tiles, and then the values of one tile, to find where the sum overflows.
Input LateOverflow(size_t bytes) {
  std::vector<int64_t> values = UsualValues<int64_t>(bytes);
  values.back() = std::numeric_limits<int64_t>::max();
  return {{{"dtype", "int64"}}, {BytesOf(values)}};
}

void AddReduceCases(std::vector<WorstCase>& cases) {
  const Pipeline* pipeline = &reduce::ThePipeline();
  const std::array sizes{2 * kMib, 28 * kMib, LargestEventOf(*pipeline)};
  const auto rows = [](size_t bytes) { return Repeated({BytesOf(UsualValues<double>(kMib))}, bytes); };
  const auto doubles = [](size_t bytes) { return Input{{}, {BytesOf(UsualValues<double>(bytes))}}; };
  const auto integers = [](size_t bytes) {
    return Input{{{"dtype", "int64"}}, {BytesOf(UsualValues<int64_t>(bytes))}};
  };
  const auto rows_with_nans = [](size_t bytes) { return Repeated({WithNanEvery(kTileValues, kMib)}, bytes); };
  const auto nan_every = [](size_t stride) {
    return [stride](size_t bytes) { return Input{{}, {WithNanEvery(stride, bytes)}}; };
  };
  cases.push_back({pipeline, "rows with a NaN ending each tile", sizes, rows_with_nans, rows});
  cases.push_back({pipeline, "one array with a NaN ending each tile", sizes, nan_every(kTileValues), doubles});
  cases.push_back({pipeline, "nothing but NaNs", sizes, nan_every(1), doubles});
  cases.push_back({pipeline, "an overflow at the last value", sizes, LateOverflow, integers});
}

// The inputs of `ecal`. No usual event has more than 2 MB, so a large one is compared with a batch of usual ones.

ecal::FragmentSpec FullFragment(uint32_t dcc) {
  ecal::FragmentSpec spec{.dcc = dcc};
  for (uint32_t tower = 1; tower <= ecal::kTowers; ++tower) {
    if (ecal::TowerExists(dcc, tower)) spec.towers.push_back(ecal::TowerSpec{tower}.Fill());
  }
  return spec;
}

Input BareFragments(const std::vector<ecal::FragmentWords>& fragments) {
  return {{{"input", "fragments"}}, {ecal::JoinFragments(fragments)}};
}

// One thread searches each fragment for a tower's header, and one warp sums its CRC16.
ecal::FragmentWords ZerosAfterHeaders(uint32_t dcc, size_t words) {
  ecal::BuiltFragment built = ecal::BuildFragment(FullFragment(dcc));
  built.words.resize(built.towers.front());
  built.words.resize(words);
  ecal::SealFragment(built.words);
  return built.words;
}

// These fragments are as long as they can be without being cut off.
Input ZerosInEveryFragment(size_t bytes) {
  const size_t words = Min(bytes / ecal::kWordBytes / ecal::kDccs, ecal::kMaxFragmentWords);
  std::vector<ecal::FragmentWords> fragments;
  for (uint32_t dcc = 1; dcc <= ecal::kDccs; ++dcc) fragments.push_back(ZerosAfterHeaders(dcc, words));
  return BareFragments(fragments);
}

// One thread follows the chain of trailers.
Input EveryFedId(size_t bytes) {
  std::vector<ecal::FragmentWords> fragments;
  for (uint64_t fed = 0; fed < ecal::kFedIdLimit; ++fed) {
    ecal::FragmentWords& words = fragments.emplace_back(bytes / ecal::kWordBytes / ecal::kFedIdLimit);
    words.front() = uint64_t{ecal::kFedHeaderMarker} << 60 | fed << 8;
    words.at(1) = uint64_t{ecal::kSimulatedRun} << 32;
    ecal::SealFragment(words);
  }
  return BareFragments(fragments);
}

// One block sums the CRC32C of the whole payload, before it can tell that the event is broken.
Input LongPayload(size_t bytes) {
  Bytes event(bytes);
  const ecal::FrdEventHeader header{.version = 6,
                                    .run = ecal::kSimulatedRun,
                                    .payload_bytes = static_cast<uint32_t>(bytes - sizeof(ecal::FrdEventHeader))};
  std::memcpy(event.data(), &header, sizeof header);
  return {{}, {event}};
}

// Makes events in which every crystal is read out, and sample(i) gives its sample i.
template <class Sample>
Input FullReadoutOf(size_t bytes, Sample sample) {
  std::vector<ecal::FragmentSpec> fragments;
  for (uint32_t dcc = 1; dcc <= ecal::kDccs; ++dcc) {
    for (ecal::TowerSpec& tower : fragments.emplace_back(FullFragment(dcc)).towers) {
      for (ecal::RecordSpec& record : tower.records) {
        for (int i = 0; i < ecal::kSamples; ++i) record.samples.at(i) = static_cast<uint16_t>(sample(i));
      }
    }
  }
  return Repeated({ecal::BuildEvent({.run = ecal::kSimulatedRun}, fragments)}, bytes);
}

void AddEcalCases(std::vector<WorstCase>& cases) {
  constexpr uint32_t kBarrelDcc = 10;
  constexpr uint32_t kGain12 = 1 << 12;
  const Pipeline* pipeline = &ecal::ThePipeline();
  const std::array sizes{kMib, 4 * kMib, LargestEventOf(*pipeline)};
  const auto physics = [](size_t bytes) { return Repeated(testing::SimulateEvents({}, 8), bytes); };
  const auto full = [](size_t bytes) { return Repeated(testing::SimulateEvents({.full_readout = true}, 1), bytes); };
  const auto zeros = [](size_t bytes) {
    return BareFragments({ZerosAfterHeaders(kBarrelDcc, bytes / ecal::kWordBytes)});
  };
  // A thread repeats the passes of a fit until it settles, and tries each pair of samples above the pedestal for a
  // time.
  const auto oscillating = [](size_t bytes) {
    return FullReadoutOf(bytes, [](int i) { return kGain12 | (i % 2 == 0 ? 200 : 4000); });
  };
  const auto random_samples = [](size_t bytes) {
    Random random(1);
    return FullReadoutOf(bytes, [&](int i) { return kGain12 | (i < 2 ? 200 : random.Below(kGain12)); });
  };
  // One thread writes all the error records of a fragment.
  const auto faulty = [](size_t bytes) { return FullReadoutOf(bytes, [](int /*i*/) { return 0; }); };
  cases.push_back({pipeline, "one fragment of zeros", sizes, zeros, physics});
  cases.push_back({pipeline, "zeros in every fragment", sizes, ZerosInEveryFragment, physics});
  cases.push_back({pipeline, "a fragment for every FED id", sizes, EveryFedId, physics});
  cases.push_back({pipeline, "a long payload with a wrong CRC", sizes, LongPayload, physics});
  cases.push_back({pipeline, "full readout of oscillating samples", sizes, oscillating, full});
  cases.push_back({pipeline, "full readout of random samples", sizes, random_samples, full});
  cases.push_back({pipeline, "full readout of faulty records", sizes, faulty, full});
}

// The inputs of `ecal-clusters`.

Input UsualHits(size_t bytes) {
  const std::unique_ptr<Device> cpu = testing::OpenBackend("cpu");
  testing::Runner runner(*cpu, ecal::ThePipeline());
  std::vector<Bytes> events;
  for (const testing::EventResult& result :
       runner.Run(runner.NewTask({}, {"rechits"}), testing::SimulateEvents({}, 8))) {
    testing::Hits hits = testing::HitsOf(result);
    std::erase_if(hits, [](const ecal::Hit& hit) { return hit.detid == 0; });
    events.push_back(BytesOf(hits));
  }
  return Repeated(events, bytes);
}

// One block makes the passes of a topological cluster, and another finds the event's superclusters one by one. The
// more seeds a topological cluster has, the sooner its passes end, so the worst lies between few and many.
void AddClusterCases(std::vector<WorstCase>& cases) {
  constexpr size_t kRingBytes = 360 * sizeof(ecal::Hit);
  const auto add = [&](const std::string& name, int spacing, int patch) {
    const auto carpet = [=](size_t bytes) {
      return Input{{}, {BytesOf(testing::CarpetHits({static_cast<int>(bytes / kRingBytes), spacing, patch}))}};
    };
    cases.push_back(
        {&ecal_clusters::ThePipeline(), name, {12 * kRingBytes, 24 * kRingBytes, 170 * kRingBytes}, carpet, UsualHits});
  };
  for (const int spacing : {2, 5, 12, 20}) add("one ring, seeds " + std::to_string(spacing) + " apart", spacing, 0);
  for (const int patch : {6, 20}) add("patches of " + std::to_string(patch * patch / 4) + " seeds", 2, patch);
}

// The inputs of `tpc`. Most have version 2, which needs no link map.

Input FrameOf(Bytes pages) { return {{{"sectors", "any"}}, {std::move(pages)}}; }

// Simulates a frame of Pb-Pb collisions at the baseline's rate that is too large, and keeps its first pages. It has at
// least the collisions of two orbits, because a single one is likely to be peripheral and its pages nearly all padding.
Input UsualFrame(size_t bytes) {
  constexpr size_t kBytesPerCollision = 8 * kMib;
  constexpr uint32_t kMinOrbits = 2;
  static std::map<uint32_t, Bytes> frames;
  const tpc::FrameOptions baseline = tpc::BaselineFrame();
  const uint32_t fewest = kMinOrbits * baseline.model.collisions / baseline.orbits;
  for (uint32_t collisions = Max(static_cast<uint32_t>(CeilDiv(bytes, kBytesPerCollision)), fewest);;
       collisions += 1 + collisions / 4) {
    Bytes& pages = frames[collisions];
    if (pages.empty()) {
      tpc::FrameOptions options =
          tpc::PbPbFrame(Max(collisions * baseline.orbits / baseline.model.collisions, kMinOrbits), collisions);
      options.truth = false;
      pages = tpc::SimulateFrame(options).pages;
    }
    if (pages.size() >= bytes) return FrameOf(BytesOf(std::span(pages).first(bytes - bytes % tpc::kPageBytes)));
  }
}

// Packs raw data headers `stride` bytes apart. Each claims `size` bytes, and next_orbit() gives its orbit.
template <class NextOrbit>
Input TinyPages(size_t bytes, uint16_t stride, uint16_t size, uint8_t tag, NextOrbit next_orbit) {
  Bytes pages(bytes - bytes % stride);
  for (size_t at = 0; at < pages.size(); at += stride) {
    const auto put = [&](size_t field, auto value) { std::memcpy(&pages[at + field], &value, sizeof value); };
    put(tpc::rdh::kVersion, uint8_t{7});
    put(tpc::rdh::kHeaderSize, uint8_t{tpc::rdh::kBytes});
    put(tpc::rdh::kFeeId, uint16_t{tag});
    put(tpc::rdh::kNextPage, stride);
    put(tpc::rdh::kMemorySize, size);
    put(tpc::rdh::kLinkId, tag);
    put(tpc::rdh::kOrbit, uint32_t{next_orbit()});
    put(tpc::rdh::kDetectorField, uint32_t{tpc::kZeroSuppressedField});
  }
  return FrameOf(std::move(pages));
}

// A thread follows the pages of each stretch. The tag 20 is that of no known kind of page.
Input EmptyPages(size_t bytes, uint8_t tag) {
  return TinyPages(bytes, 80, tpc::rdh::kBytes, tag, [] { return 0U; });
}

// Every page leads to the next but one, and each stretch guesses the wrong chain. So one thread has to mend them all.
Input TwoChains(size_t bytes) {
  constexpr uint16_t kStride = 64;
  Input input = TinyPages(bytes, kStride, tpc::rdh::kBytes, tpc::TagOf(2), [] { return 0U; });
  Bytes& pages = input.events.front();
  for (size_t at = kStride; at < pages.size(); at += kStride) pages[at + tpc::rdh::kNextPage] = std::byte{2 * kStride};
  return input;
}

// The first page of each stream has a cut block, and all other pages belong to one stream. So a thread for each stream
// searches the whole list of pages for the rest of its block.
Input BlocksWithoutRest(size_t bytes) {
  namespace header = tpc::header;
  constexpr uint16_t kSize = tpc::rdh::kBytes + header::kLinkBytes;
  constexpr size_t kMostPages = 200'000;  // The reserve of the buffer `pages` holds these.
  Input input = TinyPages(Min(bytes, kMostPages * kSize), kSize, kSize, tpc::TagOf(4), [] { return 0U; });
  Bytes& pages = input.events.front();
  for (size_t page = 0; page < pages.size() / kSize; ++page) {
    const auto put = [&](size_t field, auto value) { std::memcpy(&pages[page * kSize + field], &value, sizeof value); };
    const auto stream = static_cast<uint16_t>(Min(page, tpc::kStreams - 1));
    put(tpc::rdh::kFeeId, static_cast<uint16_t>(stream << tpc::kTagBits | tpc::TagOf(4)));
    put(tpc::rdh::kBytes + header::kVersion, uint8_t{4});
    put(tpc::rdh::kBytes + header::kCru, static_cast<uint16_t>(stream / 2));
    put(tpc::rdh::kBytes + header::kFirstData, uint16_t{tpc::rdh::kBytes});
    put(tpc::rdh::kBytes + header::kBlocks, uint16_t{1});
    put(tpc::rdh::kBytes + header::kFlags, header::kContinued);
    put(tpc::rdh::kBytes + header::kMagic, uint8_t{header::kMagicValue});
  }
  return input;
}

// This is the pipeline `tpc` with a link map in place of its built-in conditions, so that it takes version 4.
class TpcWithLinkMap : public Pipeline {
 public:
  const Schema& schema() const override { return tpc::ThePipeline().schema(); }
  CompiledConditions CompileConditions(const ConditionsFiles& /*files*/) const override {
    return tpc::ThePipeline().CompileConditions(testing::MadeUpTpcConditions());
  }
  EventNeeds NeedsOf(uint64_t bytes, const Task& task) const override {
    return tpc::ThePipeline().NeedsOf(bytes, task);
  }
  void Run(const Task& task, Batch& batch) const override { tpc::ThePipeline().Run(task, batch); }
};

// A thread probes the table of orbits until it finds a free slot. These orbits all start in its first 64th, unless
// the table's hash has a seed.
Input CollidingOrbits(size_t bytes) {
  std::array<uint64_t, 64> slots{};
  const reduce::KeyCounter unseeded{{slots.data(), slots.size()}, 0};
  uint32_t orbit = 0;
  // A page that is too short for its headers has a fault, and so is listed with its orbit.
  return TinyPages(bytes, 80, tpc::rdh::kBytes + 1, tpc::TagOf(2), [&] {
    do ++orbit;
    while (unseeded.HomeOf(orbit) != 0);
    return orbit;
  });
}

// A thread looks at each byte of its stretch for the start of a page.
Input RandomBytes(size_t bytes) {
  Bytes pages(bytes);
  Random random(1);
  for (std::byte& byte : pages) byte = static_cast<std::byte>(random.Below(256));
  return FrameOf(std::move(pages));
}

// Puts digits `step` pads and `time_step` bins apart in the rows from `first_row` on, in one sector. One block finds
// and orders the clusters of a row, and the tracker compares each cluster with those near it.
Input DigitLattice(size_t bytes, int first_row, int step, int time_step) {
  // This charge exempts a pad from being masked as noisy.
  constexpr uint16_t kAdc = 3000;
  // A sample takes 12 bits, and each run of neighbouring pads two bytes more.
  const size_t wanted = step == 1 ? bytes * 2 / 3 : bytes * 2 / 7;
  std::vector<tpc::SectorDigit> digits;
  for (uint32_t time = 0; time < tpc::TimeBinsIn(tpc::kMaxOrbits) && digits.size() < wanted; time += time_step) {
    for (int row = first_row; row < tpc::kRows; ++row) {
      for (int pad = 0; pad < tpc::PadsIn(row); pad += step) {
        digits.push_back({time, static_cast<uint8_t>(row), static_cast<uint8_t>(pad), kAdc});
      }
    }
  }
  Bytes pages = tpc::EncodeSector(0, digits, {});
  pages.resize(Min(pages.size(), LargestEventOf(tpc::ThePipeline())));
  return FrameOf(std::move(pages));
}

void AddTpcCases(std::vector<WorstCase>& cases) {
  const Pipeline* pipeline = &tpc::ThePipeline();
  const size_t largest = LargestEventOf(*pipeline);
  const auto add = [&](const char* name, size_t small, size_t moderate, std::function<Input(size_t)> worst) {
    cases.push_back({pipeline, name, {small, moderate, largest}, std::move(worst), UsualFrame});
  };
  constexpr int kLastRow = tpc::kRows - 1;
  add("empty pages with the format tag 20", kMib, 28 * kMib, [](size_t bytes) { return EmptyPages(bytes, 20); });
  add("empty pages of one stream", kMib, 28 * kMib, [](size_t bytes) { return EmptyPages(bytes, tpc::TagOf(2)); });
  add("pages whose orbits collide in a hash", kMib, 28 * kMib, CollidingOrbits);
  add("random bytes", kMib, 28 * kMib, RandomBytes);
  add("two chains of pages", kMib, 28 * kMib, TwoChains);
  static const TpcWithLinkMap kWithLinkMap;
  cases.push_back(
      {&kWithLinkMap, "cut blocks without a rest", {kMib, 2 * kMib, largest}, BlocksWithoutRest, UsualFrame});

  const auto lattice = [](int first_row, int step, int time_step) {
    return [=](size_t bytes) { return DigitLattice(bytes, first_row, step, time_step); };
  };
  // Rows that are left out are cheap. So the moderate sizes just fit the default reserves and the limit on a row's
  // digits. The lattices are just sparse enough to pass the limit on peaks in the one row, and that on neighbours in
  // the sector, where they look like a great many straight tracks.
  add("a checkerboard in one row", 100'000, 680'000, lattice(kLastRow, 2, 2));
  add("a lattice in one row", 100'000, 680'000, lattice(kLastRow, 12, 2));
  add("one row always above threshold", kMib / 2, 5'900'000, lattice(kLastRow, 1, 1));
  add("a checkerboard in one sector", 200'000, 1'700'000, lattice(0, 2, 2));
  add("a lattice in one sector", 200'000, 1'700'000, lattice(0, 16, 9));
}

// The inputs of `tpc-decompress`.

Bytes StreamOf(const testing::PlacedClusters& clusters) {
  testing::BufferSizes sizes = testing::kRoomForFewTracks;
  sizes.back() = 8 * kMib;
  return testing::TrackClusters(*testing::OpenBackend("cpu"), testing::FrameOf(clusters), sizes).stream();
}

// It has clusters of about the usual 37 bits, spread over all rows.
Input UsualStream(size_t bytes) {
  Random random(1);
  testing::PlacedClusters clusters;
  const auto below = [&](uint32_t end) { return static_cast<uint8_t>(random.Below(end)); };
  while (clusters.size() * 37 / 8 < bytes) {
    clusters.push_back({static_cast<int>(random.Below(tpc::kSectorRows)),
                        {static_cast<uint32_t>(random.Below(1 << 16)), static_cast<uint16_t>(random.Below(4000)),
                         below(4), below(4), below(8), below(8)}});
  }
  return {{}, {StreamOf(clusters)}};
}

void AddStreamCases(std::vector<WorstCase>& cases) {
  // Equal clusters take 6 bytes for each chunk of 256, and one row takes the most merges. The largest fills the
  // reserve.
  const auto equal_clusters = [](size_t bytes) {
    return Input{{}, {StreamOf(testing::PlacedClusters(bytes / 6 * tpc::kChunkRecords, {0, {}}))}};
  };
  cases.push_back(
      {&tpc_streams::ThePipeline(), "equal clusters in one row", {600, 6000, 11'700}, equal_clusters, UsualStream});
}

// The inputs of `matrix-element`. An event is one point, whose process fixes its size and nearly all of its cost, so
// the sizes here are those of batches.

Input PointsOf(const std::string& process, double energy_gev, size_t bytes, const char* on_shell = "require") {
  return Repeated(testing::EventsOf(testing::RandomPoints(process, 64, energy_gev)), bytes,
                  {{"process", process}, {"on_shell", on_shell}});
}

void AddMatrixElementCases(std::vector<WorstCase>& cases) {
  constexpr double kUsualGev = 1500;
  constexpr double kTopPairThresholdGev = 346.000001;
  constexpr size_t kPoint = size_t{7} * 4 * sizeof(double) + sizeof(double);
  const Pipeline* pipeline = &matrix_element::ThePipeline();
  // A long plan stands beside another for points of the same size.
  const auto gluons = [](size_t bytes) { return PointsOf("g g > g g g g g", kUsualGev, bytes); };
  const auto tops = [](size_t bytes) { return PointsOf("g g > t t~ g g g", kUsualGev, bytes); };
  // A thread repeats Newton's method, which converges slowest at the threshold.
  const auto rescaled = [](double energy_gev) {
    return [energy_gev](size_t bytes) { return PointsOf("g g > t t~", energy_gev, bytes, "rescale"); };
  };
  cases.push_back({pipeline, "seven gluons", {kPoint, 64 * kPoint, 1024 * kPoint}, gluons, tops});
  cases.push_back({pipeline,
                   "rescaling at the threshold",
                   {kMib / 8, kMib, 8 * kMib},
                   rescaled(kTopPairThresholdGev),
                   rescaled(kUsualGev)});
}

}  // namespace

size_t Input::bytes() const {
  size_t total = 0;
  for (const Bytes& event : events) total += event.size();
  return total;
}

std::vector<WorstCase> WorstCases() {
  std::vector<WorstCase> cases;
  AddReduceCases(cases);
  AddEcalCases(cases);
  AddClusterCases(cases);
  AddTpcCases(cases);
  AddStreamCases(cases);
  AddMatrixElementCases(cases);
  return cases;
}

}  // namespace levee::bench
