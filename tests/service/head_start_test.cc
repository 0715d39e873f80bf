// Large TPC frames whose sectors are worked on as they arrive.
#include <gtest/gtest.h>

#include <future>
#include <numeric>

#include "client/simulate/tpc_encoder.h"
#include "kernels/tpc/format.h"
#include "kernels/tpc/schema.h"
#include "kernels/tpc/sector_cutter.h"
#include "server/engine/engine.h"
#include "tests/service/support/server_process.h"
#include "tests/support/runner.h"

namespace levee::server {
namespace {

using testing::Bytes;
using Columns = std::map<std::string, Bytes>;

constexpr uint32_t kClustersEach = 301;

// Isolated digits, each of which is a cluster, and then empty pages until it is a piece of its own.
Bytes Sector(int sector, uint32_t first_orbit = 0, uint32_t first_time = 0) {
  std::vector<tpc::SectorDigit> digits;
  for (uint32_t i = 0; i < kClustersEach; ++i) {
    digits.push_back({first_time + i / 100 * 2, static_cast<uint8_t>(i / 25 % 4), static_cast<uint8_t>(i % 25 * 2),
                      static_cast<uint16_t>(400 + sector)});
  }
  Bytes pages = tpc::EncodeSector(sector, digits, {first_orbit});
  const Bytes empty = tpc::EncodeSector(sector, {}, {first_orbit});
  while (pages.size() < tpc::kLeastPieceBytes) pages.insert(pages.end(), empty.begin(), empty.end());
  return pages;
}

Bytes FrameOf(const std::vector<Bytes>& sectors) {
  Bytes frame;
  for (const Bytes& sector : sectors) frame.insert(frame.end(), sector.begin(), sector.end());
  return frame;
}

Columns ColumnsOf(const Reply& reply) {
  Columns columns;
  const auto add = [&](const std::string& name, Extent place) {
    EXPECT_EQ(place.offset % Reply::kAlignment, 0) << name;
    Bytes& bytes = columns[name];
    for (const auto range : reply.Ranges(place.offset, place.size))
      bytes.insert(bytes.end(), range.begin(), range.end());
  };
  for (const Reply::Table& table : reply.tables) {
    const std::string name = std::string(table.name) + " of " + std::to_string(table.rows) + " rows, ";
    add(name + "offsets", table.offsets);
    for (const Reply::Column& column : table.columns) add(name + std::string(column.name), column.values);
  }
  return columns;
}

class HeadStartTest : public ::testing::Test {
 protected:
  void Start(uint64_t cluster_capacity = 10'000) {
    Config config{.backend = Backend::kCpu, .isolation = Isolation::kThread};
    config.cpu_workers = 1;
    config.lanes = 3;
    config.conditions_sets = 1;
    config.pipelines[tpc_].capacity[tpc::kClusterBuffer] = cluster_capacity;
    engine_.emplace(config);
  }

  // Admits the frame, and sends its first bytes in chunks that end inside pages.
  RequestPtr Begin(const Bytes& frame, size_t bytes, bool in_chunks = true) {
    const uint64_t size = frame.size();
    RequestPtr request = engine_->Admit({.pipeline = "tpc",
                                         .options = options_,
                                         .tables = {"digits", "clusters"},
                                         .event_sizes = {&size, 1},
                                         .in_chunks = in_chunks});
    Continue(*request, frame, bytes);
    return request;
  }
  static void Continue(Request& request, const Bytes& frame, size_t end) {
    while (request.written() < end) {
      request.Write(std::span(frame).subspan(request.written(), std::min<size_t>(99'991, end - request.written())));
      Engine::Arrived(request, request.written());
    }
  }
  std::shared_ptr<const Reply> Finish(const RequestPtr& request) {
    std::promise<Answer> answer;
    engine_->Submit(request, [&answer](const Answer& given) { answer.set_value(given); });
    return std::get<std::shared_ptr<const Reply>>(answer.get_future().get());
  }
  // Expects the same answer however the frame comes. Returns whether it was joined from pieces.
  bool IsJoined(const Bytes& frame) {
    const auto in_chunks = Finish(Begin(frame, frame.size()));
    EXPECT_TRUE(ColumnsOf(*in_chunks) == ColumnsOf(*Finish(Begin(frame, frame.size(), /*in_chunks=*/false))));
    return !in_chunks->pieces.empty();
  }
  PipelineCounts Counts() const { return engine_->Read().pipelines[tpc_]; }

  const uint32_t tpc_ = PipelineIndex("tpc");
  Options options_;
  std::optional<Engine> engine_;
};

TEST_F(HeadStartTest, ASectorRunsBeforeTheRestOfItsFrameHasArrived) {
  Start();
  const Bytes frame = FrameOf({Sector(0), Sector(7), Sector(35)});
  const RequestPtr request = Begin(frame, frame.size() / 2);
  ASSERT_TRUE(testing::Eventually([&] { return Counts().batches == 1; }));
  Continue(*request, frame, frame.size());
  const auto reply = Finish(request);
  EXPECT_EQ(reply->tables.back().rows, 3 * kClustersEach);
  EXPECT_EQ(Counts().batches, 3);
  EXPECT_EQ(Counts().answered, 1);
  EXPECT_EQ(Counts().events[0], 1);
  const Histogram waits = Counts().queue_seconds;
  EXPECT_EQ(std::reduce(waits.counts.begin(), waits.counts.end()), 1);
  EXPECT_EQ(Counts().high_water[tpc::kClusterBuffer], 3 * kClustersEach);
  EXPECT_EQ(Counts().high_water[tpc::kSectorClusterBuffer], kClustersEach);
  EXPECT_TRUE(ColumnsOf(*reply) == ColumnsOf(*Finish(Begin(frame, frame.size(), /*in_chunks=*/false))));
}

TEST_F(HeadStartTest, AFrameRunsWholeIfItsPiecesWouldAnswerOtherwise) {
  Start(2 * kClustersEach);
  EXPECT_TRUE(IsJoined(FrameOf({Sector(1), Sector(2)}))) << "they just fit";
  EXPECT_TRUE(IsJoined(FrameOf({Sector(1), Sector(2, 0, 1000)}))) << "one ends earlier";
  EXPECT_FALSE(IsJoined(FrameOf({Sector(1), Sector(2), Sector(3)}))) << "they overflow together";
  EXPECT_FALSE(IsJoined(FrameOf({Sector(2), Sector(1)}))) << "sectors out of order";

  Bytes damaged = FrameOf({Sector(1), Sector(2)});
  damaged[tpc::rdh::kBytes + tpc::header::kSamples] ^= std::byte{1};
  EXPECT_FALSE(IsJoined(damaged)) << "a fault that only the kernels see";

  const Bytes shifted = FrameOf({Sector(1, 6), Sector(2, 5)});
  EXPECT_FALSE(IsJoined(shifted)) << "other first orbits";
  options_ = {{"first_orbit", "5"}, {"orbits", "4"}};
  EXPECT_TRUE(IsJoined(shifted));
}

TEST_F(HeadStartTest, ABrokenUploadFreesWhatItHeld) {
  Start();
  const Bytes frame = FrameOf({Sector(0), Sector(1), Sector(2)});
  engine_->Abandon(Begin(frame, frame.size() - 1), Reason::kCancelled);
  EXPECT_TRUE(testing::Eventually([&] { return engine_->Read().used.input_bytes == 0; }));
  EXPECT_EQ(Counts().answered, 0);
  EXPECT_TRUE(IsJoined(frame));
}

}  // namespace
}  // namespace levee::server
