#include "client/cli/report/bottleneck.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace levee::client {
namespace {

// A run of ten seconds in which nothing is busy, against a server that has worked before.
class BottleneckTest : public ::testing::Test {
 protected:
  BottleneckTest() {
    before_.set_cores(16);
    before_.set_polling_threads(8);
    before_.set_cpu_seconds(1000);
    before_.add_pipelines()->set_kernel_seconds(1000);
    v1::WorkerStatus& worker = *before_.add_workers();
    worker.set_state("ready");
    worker.set_backend("cuda");
    worker.set_lanes(4);
    after_ = before_;
    after_.mutable_pipelines(0)->set_output_bytes(1'250'000'000);
  }

  // The arguments are busy cores and lanes.
  void Use(double front_end, double kernels, double copies) {
    after_.set_cpu_seconds(1000 + 10 * front_end);
    after_.mutable_pipelines(0)->set_kernel_seconds(1000 + 10 * kernels);
    after_.mutable_pipelines(0)->set_copy_in_seconds(10 * copies);
  }
  Bottleneck Verdict() const { return Diagnose(client_, before_, after_).bottleneck; }

  ClientUsage client_{.seconds = 10, .cores = 16, .max_requests = 32};
  v1::StatusResponse before_;
  v1::StatusResponse after_;
};

TEST_F(BottleneckTest, IsTheNetworkIfNothingIsBusy) {
  Use(2, 1, 0.5);
  EXPECT_EQ(Verdict(), Bottleneck::kNetwork);
  EXPECT_THAT(Diagnose(client_, before_, after_).rows.at(1).at(1), ::testing::HasSubstr("1.00 Gbit/s out"));
  client_.server = ServerPlace::kUnixSocket;
  EXPECT_EQ(Verdict(), Bottleneck::kClient);
}

TEST_F(BottleneckTest, BusyLanesCountAgainstTheirLongerStep) {
  Use(2, 3, 0.8);
  EXPECT_EQ(Verdict(), Bottleneck::kGpu);
  Use(2, 0.8, 3);
  EXPECT_EQ(Verdict(), Bottleneck::kBus);
  after_.mutable_workers(0)->set_backend("cpu");
  EXPECT_EQ(Verdict(), Bottleneck::kServerCpu);
}

TEST_F(BottleneckTest, OneLargeEventCanUseOnlyOneLane) {
  Use(0.1, 0.8, 0.1);
  EXPECT_EQ(Verdict(), Bottleneck::kNetwork);
  client_.max_requests = 1;
  EXPECT_EQ(Verdict(), Bottleneck::kGpu);
}

TEST_F(BottleneckTest, TheFrontEndIsFullWhenItsPollingThreadsAre) {
  Use(7.5, 2, 1);
  EXPECT_EQ(Verdict(), Bottleneck::kServerCpu);
}

TEST_F(BottleneckTest, TheClientIsFullWithOneThreadOrAllItsCores) {
  client_.cpu_seconds = client_.submit_cpu_seconds = 9;
  EXPECT_EQ(Verdict(), Bottleneck::kClient);
  client_.submit_cpu_seconds = 1;
  EXPECT_EQ(Verdict(), Bottleneck::kNetwork);
  client_.cores = 1;
  EXPECT_EQ(Verdict(), Bottleneck::kClient);
}

TEST_F(BottleneckTest, SharedCoresCountAgainstWhoTakesMore) {
  Use(5, 1, 1);
  client_.cpu_seconds = 90;
  EXPECT_EQ(Verdict(), Bottleneck::kNetwork);
  client_.server = ServerPlace::kLoopback;
  EXPECT_EQ(Verdict(), Bottleneck::kClient);
}

TEST_F(BottleneckTest, IsUnknownForAnOldOrRestartedServer) {
  after_.set_instance("another");
  EXPECT_EQ(Verdict(), Bottleneck::kUnknown);
  before_.set_instance("another");
  after_.clear_cores();
  EXPECT_EQ(Verdict(), Bottleneck::kUnknown);
}

}  // namespace
}  // namespace levee::client
