// A TPC frame is whole, or says that it is not. The frames here are laid out as the detector writes them.
#include <gmock/gmock.h>

#include <functional>

#include "client/simulate/tpc/detector_layout.h"
#include "client/simulate/tpc/encoder.h"
#include "kernels/tpc/decode/page.h"
#include "kernels/tpc/pipeline.h"
#include "kernels/tpc/schema.h"
#include "tests/support/backend_test.h"
#include "tests/support/tpc_frames.h"

namespace levee::testing {
namespace {

using ::testing::Contains;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr uint32_t kFirstOrbit = 1000;
constexpr uint32_t kOrbits = 3;
constexpr uint32_t kBinsPerOrbit = 446;

// Each sector has a cluster in every orbit. In sector 0, blocks run across pages.
Bytes PlainFrame(const CompiledConditions& compiled) {
  const auto* conditions = reinterpret_cast<const tpc::Conditions*>(compiled.bytes.data());
  Bytes frame;
  for (int sector = 0; sector < tpc::kSectors; ++sector) {
    std::vector<tpc::SectorDigit> digits;
    for (uint32_t orbit = 0; orbit < kOrbits; ++orbit) digits.push_back({orbit * kBinsPerOrbit + 9, 0, 10, 400});
    for (uint32_t i = 0; sector == 0 && i < 9000; ++i)
      digits.push_back({1000 + i / 60, 1, static_cast<uint8_t>(i % 60), 4});
    const Bytes pages = tpc::EncodeSector(sector, digits, {kFirstOrbit, &conditions->link_map});
    frame.insert(frame.end(), pages.begin(), pages.end());
  }
  return frame;
}

// Every stream of sector 0 has one page in each orbit, as noise alone would give it, except in `quiet_orbit`.
Bytes NoisySector(uint32_t orbits, uint32_t quiet_orbit = UINT32_MAX) {
  std::vector<tpc::SectorDigit> digits;
  for (uint32_t orbit = 0; orbit < orbits; ++orbit) {
    for (uint8_t row = 0; row < tpc::kRows && orbit != quiet_orbit; ++row)
      digits.push_back({orbit * kBinsPerOrbit + 9, row, 10, 400});
  }
  return tpc::EncodeSector(0, digits, {kFirstOrbit});
}

// Keeps the pages for which `keep` holds. It may also change them.
Bytes Filtered(Bytes frame, const std::function<bool(const tpc::PageHeader&, std::byte*)>& keep) {
  const tpc::RawBytes raw(reinterpret_cast<const uint8_t*>(frame.data()), frame.size());
  Bytes kept;
  for (uint64_t at = 0, next = 0; at < frame.size(); at = next) {
    next = tpc::StepFrom(raw, at).next;
    tpc::PageHeader head{.offset = at};
    tpc::ReadHeaders(raw, {next}, head);
    if (keep(head, &frame[at])) kept.insert(kept.end(), &frame[at], frame.data() + next);
  }
  return kept;
}

// The orbits count from the frame's first, and `end` is the first that is kept again.
Bytes WithoutOrbits(const Bytes& frame, uint32_t first, uint32_t end) {
  return Filtered(frame, [&](const tpc::PageHeader& head, std::byte*) {
    return head.orbit < kFirstOrbit + first || head.orbit >= kFirstOrbit + end;
  });
}

class TpcFrame : public BackendTest {
 protected:
  EventResult Run(const Bytes& frame, Options options = {}) {
    Runner runner(device(), tpc::ThePipeline(), conditions_);
    Task task = runner.NewTask(std::move(options), {"digits", "frames"});
    task.capacity[tpc::kPageBuffer] = 200;  // Empty pages alone would overflow this.
    return runner.Run(task, {&frame, 1}).at(0);
  }

  std::vector<std::string_view> Kinds(const Bytes& frame, Options options = {}) {
    std::vector<std::string_view> kinds;
    for (const ErrorRecord& error : Run(frame, std::move(options)).errors) kinds.push_back(FindError(error.kind)->name);
    return kinds;
  }

  const CompiledConditions conditions_ = tpc::CompileConditions(MadeUpTpcConditions());
  const Bytes plain_ = PlainFrame(conditions_);
  const Bytes packed_ = tpc::InDetectorLayout(plain_, kFirstOrbit, kOrbits);
};

TEST_P(TpcFrame, StopPagesAndMonitorsChangeNothing) {
  const EventResult result = Run(packed_);
  EXPECT_EQ(result.n_errors, 0);
  EXPECT_EQ(TpcRows(result, "digits").size(), 9000 + kOrbits * tpc::kSectors);
  EXPECT_THAT(result.Column<uint32_t>("frames.first_orbit"), ElementsAre(kFirstOrbit));
  EXPECT_THAT(result.Column<uint16_t>("frames.orbits"), ElementsAre(kOrbits));
  EXPECT_TRUE(result == Run(plain_));
}

TEST_P(TpcFrame, LostPagesAreReported) {
  const auto without_one = [](const tpc::PageHeader& head, std::byte*) {
    return head.stream != 20 || head.orbit != kFirstOrbit + 1 || head.stop;
  };

  const auto without_orbit = [](const tpc::PageHeader& head, std::byte*) { return head.orbit != kFirstOrbit + 1; };
  EXPECT_THAT(Kinds(Filtered(packed_, without_orbit)), Contains("pages_missing"));
  const EventResult result = Run(Filtered(packed_, without_one));
  ASSERT_EQ(result.n_errors, 1);
  EXPECT_EQ(result.status, EventStatus::kDegraded);
  EXPECT_EQ(result.errors[0].sector, 1);
  EXPECT_EQ(result.errors[0].parameter, 1);
}

TEST_P(TpcFrame, ALostMiddleOrbitIsReportedAtEveryLength) {
  for (const auto& [orbits, first, end] :
       std::vector<std::array<uint32_t, 3>>{{3, 1, 2}, {4, 1, 2}, {4, 2, 3}, {4, 1, 3}, {5, 2, 3}, {9, 1, 8}}) {
    const Bytes plain = NoisySector(orbits);
    for (const Bytes& frame : {plain, tpc::InDetectorLayout(plain, kFirstOrbit, orbits)}) {
      const EventResult result = Run(WithoutOrbits(frame, first, end), {{"sectors", "0"}});
      ASSERT_GE(result.n_errors, tpc::kSectorStreams) << orbits << " orbits without " << first << " to " << end;
      EXPECT_EQ(result.errors[0].kind, TpcError::kPagesMissing);
      EXPECT_EQ(result.errors[0].parameter, first);
    }
  }
}

TEST_P(TpcFrame, ALostOrbitIsReportedAfterAnEmptyFirstOne) {
  EXPECT_THAT(Kinds(WithoutOrbits(NoisySector(3, 0), 1, 2), {{"sectors", "0"}}), Contains("pages_missing"));
}

TEST_P(TpcFrame, AnOrbitWithoutDataIsNoLoss) {
  for (const uint32_t orbits : {3, 4}) {
    EXPECT_THAT(Kinds(NoisySector(orbits, 1), {{"sectors", "0"}}), IsEmpty());
    const Bytes uncounted = Filtered(NoisySector(orbits, 1), [](const tpc::PageHeader&, std::byte* page) {
      page[tpc::rdh::kPacketCounter] = {};
      return true;
    });
    EXPECT_THAT(Kinds(uncounted, {{"sectors", "0"}}), IsEmpty());
  }
  EXPECT_THAT(Kinds(plain_, {{"orbits", "5"}}), IsEmpty()) << "most streams never have data";
}

TEST_P(TpcFrame, LostLastOrbitsAreReportedWhereTheLengthIsGiven) {
  const Options options{{"sectors", "0"}, {"orbits", "4"}};
  for (const Bytes& frame : {NoisySector(4), tpc::InDetectorLayout(NoisySector(4), kFirstOrbit, 4)}) {
    EXPECT_THAT(Kinds(frame, options), IsEmpty());
    for (const uint32_t left : {1, 3}) {
      const EventResult result = Run(WithoutOrbits(frame, left, 4), options);
      ASSERT_GE(result.n_errors, tpc::kSectorStreams);
      EXPECT_EQ(result.errors[0].kind, TpcError::kPagesMissing);
      EXPECT_EQ(result.errors[0].parameter, left);
    }
  }
}

TEST_P(TpcFrame, AMissingFirstOrbitIsReported) {
  const Bytes late =
      Filtered(packed_, [](const tpc::PageHeader& head, std::byte*) { return head.orbit != kFirstOrbit; });
  EXPECT_THAT(Kinds(late), ElementsAre("frame_start"));
  EXPECT_THAT(Run(late).Column<uint32_t>("frames.first_orbit"), ElementsAre(kFirstOrbit + 1));
  EXPECT_THAT(Kinds(packed_, {{"first_orbit", std::to_string(kFirstOrbit + 1)}}), Contains("frame_start"));
}

TEST_P(TpcFrame, OneLowOrbitCostsOnlyItsPage) {
  for (const bool has_marks : {true, false}) {
    const Bytes frame = Filtered(plain_, [&](const tpc::PageHeader& head, std::byte* page) {
      constexpr uint32_t kLowOrbit = kFirstOrbit - 64;
      if (head.stream == 20 && head.orbit == kFirstOrbit)
        std::memcpy(page + tpc::rdh::kOrbit, &kLowOrbit, sizeof kLowOrbit);
      if (!has_marks) std::memset(page + tpc::rdh::kTriggerType, 0, 4);
      return true;
    });
    const EventResult result = Run(frame);
    EXPECT_THAT(Kinds(frame), ElementsAre("page_orbit"));
    EXPECT_THAT(result.Column<uint32_t>("frames.first_orbit"), ElementsAre(kFirstOrbit));
    EXPECT_EQ(TpcRows(result, "digits").size(), TpcRows(Run(plain_), "digits").size() - 1);
  }
}

TEST_P(TpcFrame, ACutFrameNamesItsMissingSectors) {
  const Bytes cut =
      Filtered(plain_, [](const tpc::PageHeader& head, std::byte*) { return head.stream < 34 * tpc::kSectorStreams; });
  const EventResult result = Run(cut);
  ASSERT_EQ(result.n_errors, 2);
  EXPECT_THAT(Kinds(cut), Each("sector_missing"));
  EXPECT_EQ(result.errors[0].sector, 34);
  EXPECT_THAT(Kinds(cut, {{"sectors", "0-33"}}), IsEmpty());
}

LEVEE_ON_EVERY_BACKEND(TpcFrame);

}  // namespace
}  // namespace levee::testing
