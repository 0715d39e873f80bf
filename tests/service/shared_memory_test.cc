// Regions that callers on the same host borrow, and the pinned pool of answers.
#include <gmock/gmock.h>

#include <csignal>

#include <array>
#include <future>
#include "client/library/client.h"
#include "client/library/internal/region.h"
#include "tests/service/support/calls.h"

namespace levee::testing {
namespace {

using ::testing::HasSubstr;
using RegionPtr = std::shared_ptr<client::Region>;

// Enough for the columns to go straight to the answer's room.
constexpr uint32_t kManyEvents = 100;
constexpr size_t kRegionBytes = 8 << 20;
const std::string kOneRegion = "regions: 1 region_mib: 8 ";

RegionPtr Borrow(const ServerProcess& server) { return client::RegionSource(server.admin_address()).Get(); }

// A whole region, used as the protocol says and without the library's care.
struct BareRegion {
  explicit BareRegion(const ServerProcess& server) : region(Borrow(server)), whole(region->Take(kRegionBytes)) {}

  // The events go to the first half, in reverse order, and the answer to the second.
  v1::ProcessRequest Place(const Workload& workload) const {
    v1::ProcessRequest request = RequestOf(workload);
    request.clear_data();
    v1::RegionUse& use = *request.mutable_region();
    use.set_key(region->key());
    for (size_t end = kRegionBytes / 2; const Bytes& event : workload.events) {
      end -= event.size() + 3;
      std::ranges::copy(event, whole->bytes().begin() + end);
      use.add_event_offsets(end);
    }
    use.mutable_answer()->set_offset(kRegionBytes / 2);
    use.mutable_answer()->set_size(kRegionBytes / 2);
    return request;
  }

  Results Read(v1::ProcessResponse response) const {
    EXPECT_TRUE(response.in_region() && response.data().empty());
    response.set_data(&whole->bytes()[kRegionBytes / 2], response.data_size());
    return ResultsOf(response);
  }

  RegionPtr region;
  std::shared_ptr<client::Region::Range> whole;
};

// Sends the events through the library, every other one from a buffer of its own, and compares the products.
void ExpectRightProducts(client::Client& client, const Workload& workload) {
  const client::Submitter job =
      client.Open({workload.pipeline, workload.tables, {workload.options.begin(), workload.options.end()}});
  std::vector<std::future<client::Result>> futures;
  for (const Bytes& event : workload.events) {
    const client::Buffer buffer = client.Allocate(event.size());
    std::ranges::copy(event, buffer.bytes.begin());
    futures.push_back(
        job.Submit(futures.size() % 2 == 0 ? client::Event{{}, buffer.bytes, buffer.owner} : client::Event{{}, event}));
  }
  for (size_t index = 0; const EventResult& expected : Expected(workload)) {
    const client::Result result = futures[index++].get();
    ASSERT_EQ(result.call_error(), nullptr) << result.call_error()->what();
    EXPECT_EQ(result.error_count(), expected.n_errors);
    for (const auto& [name, bytes] : expected.columns) {
      const size_t dot = name.find('.');
      EXPECT_TRUE(std::ranges::equal(result.table(name.substr(0, dot)).column(name.substr(dot + 1)).bytes, bytes));
    }
  }
}

TEST(SharedMemory, TheLibraryUsesItOnAUnixSocketAsFarAsItGoes) {
  const ServerProcess server({"regions: 1 region_mib: 8"});
  const Workload workload = EcalWorkload(kManyEvents, 0.2);
  const auto calls_in_it = [](client::ClientOptions options, const Workload& sent) {
    client::Client client(std::move(options));
    ExpectRightProducts(client, sent);
    return client.counts()[0].shared_memory_calls;
  };
  EXPECT_GT(calls_in_it({.servers = {server.admin_address()}}, workload), 0);
  EXPECT_EQ(calls_in_it({.servers = {server.admin_address()}}, Arrays(1, 2 * kRegionBytes)), 0);
  EXPECT_EQ(calls_in_it({.servers = {server.admin_address()}, .shared_memory = false}, workload), 0);
  EXPECT_EQ(calls_in_it({.servers = {server.address()}}, workload), 0);
  const RegionPtr taken = Borrow(server);
  EXPECT_EQ(calls_in_it({.servers = {server.admin_address()}}, workload), 0);
}

TEST(SharedMemory, TheLibraryOutlivesWorkersAndServers) {
  const TempDir files;
  const std::string address = "unix:" + (files.path() / "socket").string();
  const Workload workload = EcalWorkload(4);
  client::Client client({.servers = {address}});
  for (int life = 0; life < 2; ++life) {
    const ServerProcess server({kOneRegion, {"--listen", address}});
    const uint64_t before = client.counts()[0].shared_memory_calls;
    EXPECT_TRUE(Eventually([&] {
      ExpectRightProducts(client, workload);
      return client.counts()[0].shared_memory_calls > before;
    }));
    kill(static_cast<pid_t>(StatusOf(server).workers(0).pid()), SIGKILL);
    ExpectRightProducts(client, workload);
  }
}

TEST(SharedMemory, AnAnswerLiesInItsRoomOrComesInTheMessage) {
  const ServerProcess server({kOneRegion});
  Connection connection(server.admin_address());
  const BareRegion region(server);
  for (const uint32_t events : {1U, kManyEvents}) {
    const Workload workload = EcalWorkload(events, 0.2);
    v1::ProcessRequest request = region.Place(workload);
    const auto call = [&] { return connection.Call("Process", request.SerializeAsString()).As<v1::ProcessResponse>(); };
    const v1::ProcessResponse response = call();
    EXPECT_TRUE(region.Read(response) == Expected(workload));
    // The columns lead if the device has put them there.
    EXPECT_EQ(response.tables(0).offsets().offset() > 0, events == kManyEvents);

    const std::span<std::byte> beyond = region.whole->bytes().subspan(kRegionBytes / 2 + response.data_size() - 8);
    std::ranges::fill(beyond, std::byte{7});
    request.mutable_region()->mutable_answer()->set_size(response.data_size() - 8);
    EXPECT_TRUE(ResultsOf(call()) == Expected(workload));
    EXPECT_EQ(std::ranges::count(beyond, std::byte{7}), beyond.size());
  }
}

TEST(SharedMemory, EventsThatOverflowComeBackWhole) {
  const Workload workload = EcalWorkload(kManyEvents);
  std::vector<size_t> digis;
  for (const EventResult& result : Expected(workload)) digis.push_back(result.Column<uint32_t>("digis.detid").size());
  std::ranges::sort(digis);
  const ServerProcess server({kOneRegion + "pipelines { name: 'ecal' buffers { name: 'digis' capacity: " +
                              std::to_string(digis[kManyEvents * 9 / 10]) + " } }"});
  const BareRegion region(server);
  const Outcome outcome =
      Connection(server.admin_address()).Call("Process", region.Place(workload).SerializeAsString());
  const Results results = region.Read(outcome.As<v1::ProcessResponse>());
  EXPECT_GT(std::ranges::count(results, EventStatus::kRecovered, &EventResult::status), 0);
  EXPECT_TRUE(std::ranges::equal(results, Expected(workload), {}, &EventResult::columns, &EventResult::columns));
}

TEST(SharedMemory, PlacesKeysAndCallersAreChecked) {
  const ServerProcess server({kOneRegion});
  const BareRegion region(server);
  const v1::ProcessRequest good = region.Place(Arrays(2));
  const auto refusal = [&](const std::function<void(v1::RegionUse&)>& spoil) {
    v1::ProcessRequest request = good;
    spoil(*request.mutable_region());
    return Connection(server.admin_address()).Call("Process", request.SerializeAsString()).message;
  };
  EXPECT_EQ(refusal([](auto& use) { use.set_event_offsets(1, kRegionBytes - 1024); }), "");
  EXPECT_THAT(refusal([](auto& use) { use.set_event_offsets(1, kRegionBytes - 1023); }),
              HasSubstr("event 1, with 1024"));
  EXPECT_THAT(refusal([](auto& use) { use.set_event_offsets(0, UINT64_MAX); }), HasSubstr("passes the region's end"));
  EXPECT_THAT(refusal([](auto& use) { use.add_event_offsets(0); }), HasSubstr("event_offsets has 3 entries"));
  EXPECT_THAT(refusal([](auto& use) { use.mutable_answer()->set_size(UINT64_MAX); }), HasSubstr("the answer's range"));
  EXPECT_THAT(refusal([](auto& use) { use.mutable_answer()->set_offset(4); }), HasSubstr("a multiple of 8"));
  EXPECT_THAT(refusal([](auto& use) { use.set_key("1-2-3-4"); }), HasSubstr("no region with that key"));
  EXPECT_THAT(Connection(server.address()).Call("Process", good.SerializeAsString()).message, HasSubstr("Unix socket"));
  EXPECT_TRUE(EmptiesOut(server));
}

TEST(SharedMemory, ARegionIsLentAgainOnlyWhenNobodyHasItAndThenHoldsNothing) {
  const ServerProcess server({kOneRegion});
  std::optional<BareRegion> first(server);
  const std::string request = first->Place(Arrays(3)).SerializeAsString();
  std::ranges::fill(first->whole->bytes(), std::byte{1});
  EXPECT_EQ(Borrow(server), nullptr);

  // A child has the mapping too, and lets go of it by dying.
  const pid_t child = fork();
  if (child == 0) _exit(sleep(60));
  first.reset();
  EXPECT_EQ(Borrow(server), nullptr);
  kill(child, SIGKILL);
  ASSERT_TRUE(Eventually([&] { return Borrow(server) != nullptr; }));

  const BareRegion second(server);
  EXPECT_EQ(std::ranges::count(second.whole->bytes(), std::byte{0}), kRegionBytes);
  EXPECT_EQ(Connection(server.admin_address()).Call("Process", request).code, kUnavailable);
}

TEST(SharedMemory, BorrowersAtTwoSocketsNeverShareARegion) {
  const TempDir files;
  const std::string other = "unix:" + (files.path() / "socket").string();
  const ServerProcess server({kOneRegion, {"--listen", other}});
  for (int round = 0; round < 30; ++round) {
    ASSERT_TRUE(Eventually([&] {
      auto second = std::async(std::launch::async, [&] { return client::RegionSource(other).Get(); });
      const std::array regions{Borrow(server), second.get()};
      EXPECT_FALSE(regions[0] && regions[1]);
      return regions[0] || regions[1];
    }));
  }
}

TEST(SharedMemory, ACallerThatRewritesItsRegionInFlightHarmsNobodyElse) {
  const ServerProcess server({kOneRegion});
  const Workload workload = EcalWorkload(kManyEvents, 0, {"digis"});
  SteadyLoad others(server.address(), EcalWorkload(3, 0.3, {"digis"}), 2);
  const BareRegion region(server);
  Connection connection(server.admin_address());
  for (int round = 0; round < 20; ++round) {
    const std::string request = region.Place(workload).SerializeAsString();
    const std::jthread scribbler([&](const std::stop_token& stop) {
      for (int value = 0x80; !stop.stop_requested(); ++value)
        std::memset(&region.whole->bytes()[round % 2 * kRegionBytes / 2], value, kRegionBytes / 2);
    });
    EXPECT_EQ(connection.Call("Process", request).code, kOk);
  }
  others.AwaitProgress();
  EXPECT_EQ(others.Stop(), "");
  EXPECT_EQ(server.Metric({"levee_worker_faults_total"}), 0);
}

TEST(PinnedAnswers, TheyEqualTheOthersAndHoldNothingOfAnEarlierOne) {
  for (const std::string mib : {"0", "1", "64"}) {
    const ServerProcess server({"pinned_answers_mib: " + mib});
    Connection connection(server.address());
    for (const Workload& workload : {EcalWorkload(2 * kManyEvents), EcalWorkload(kManyEvents + 1, 0.3)}) {
      auto response = connection.Call("Process", MessageOf(workload)).As<v1::ProcessResponse>();
      EXPECT_TRUE(ResultsOf(response) == Expected(workload));
      std::string& data = *response.mutable_data();
      const auto blank = [&data](const v1::Range& range) { std::fill_n(&data[range.offset()], range.size(), '\0'); };
      for (const v1::Table& table : response.tables()) {
        blank(table.offsets());
        for (const v1::Column& column : table.columns()) blank(column.values());
      }
      EXPECT_EQ(data.find_first_not_of('\0'), std::string::npos);
      EXPECT_EQ(response.tables(0).offsets().offset() > 0, mib == "64");
    }
  }
}

}  // namespace
}  // namespace levee::testing
