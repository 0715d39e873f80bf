// The rules by which arriving messages are refused, with made-up counts in place of sockets.
#include "server/admission/message_memory.h"

#include <gmock/gmock.h>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

namespace levee::server {
namespace {

class MessageMemoryTest : public ::testing::Test {
 protected:
  static constexpr uint64_t kMib = 1 << 20;

  // Connects if need be. A refusal is noted under the call's name.
  MessageMemory::Ticket Begin(const std::string& address, const std::string& call) {
    if (read_.try_emplace(address).second)
      memory_.AddConnection(address, static_cast<int>(read_.size()), [this, address] { return read_.at(address); });
    return memory_.BeginRead(address, [this, call](const Refusal& refusal) { refused_[call] = refusal.reason; });
  }
  void Check() { memory_.Check(now_ += Milliseconds(100)); }

  const Config config_{.input_pool_mib = 64, .max_message_mib = 8};  // That gives 80 MiB for messages.
  MessageMemory memory_{config_};
  Clock::time_point now_;
  std::map<std::string, uint64_t> read_;
  std::map<std::string, Reason> refused_;
};

TEST_F(MessageMemoryTest, TheConnectionThatHoldsTheMostLosesItsYoungerCalls) {
  for (const char* call : {"first", "second", "third", "fourth"}) Begin("greedy", call);
  Begin("modest", "modest");
  Check();
  read_["greedy"] += 70 * kMib;
  read_["modest"] += 7 * kMib;
  Check();
  EXPECT_THAT(refused_, ::testing::IsEmpty());
  EXPECT_EQ(ToMib(memory_.used()), 77);
  read_["greedy"] += 10 * kMib;
  Check();
  EXPECT_EQ(refused_, (std::map<std::string, Reason>{{"third", Reason::kBusy}, {"fourth", Reason::kBusy}}));
}

TEST_F(MessageMemoryTest, OneMessageThatFillsThePoolIsTooLarge) {
  Begin("caller", "call");
  Check();
  read_["caller"] += 81 * kMib;
  Check();
  EXPECT_EQ(refused_.at("call"), Reason::kTooLarge);
  EXPECT_EQ(memory_.used(), 0);
}

TEST_F(MessageMemoryTest, WhatPassesBesideAnIdleStreamNeverAddsUp) {
  Begin("caller", "stream");
  for (int round = 0; round < 1000; ++round) {
    const MessageMemory::Ticket ticket = Begin("caller", "call");
    Check();
    read_["caller"] += kMib + kMib / 500;
    Check();
    memory_.EndRead("caller", ticket, round % 100 == 50 ? std::nullopt : std::optional(kMib));
  }
  Check();
  EXPECT_EQ(memory_.used(), 0);
  EXPECT_THAT(refused_, ::testing::IsEmpty());
}

TEST_F(MessageMemoryTest, KeptMessagesCountTooAndLeaveAShareToOthers) {
  Expected<std::shared_ptr<QuotaLease>> lease = memory_.Hold({"greedy"}, 40 * kMib);
  ASSERT_TRUE(lease);
  EXPECT_GT(memory_.Hold({"greedy"}, kMib).error().retry_after_ms, 0);
  EXPECT_TRUE(memory_.Hold({"modest"}, 8 * kMib));
  EXPECT_EQ(memory_.used(), 40 * kMib);
  lease->reset();
  EXPECT_EQ(memory_.used(), 0);
}

}  // namespace
}  // namespace levee::server
