// The parts of the engine that decide or parse something on their own.
#include <gmock/gmock.h>

#include <random>

#include "common/invalid_input.h"
#include "kernels/ecal/errors.h"
#include "server/admission/caller.h"
#include "server/base/control_group.h"
#include "server/base/log.h"
#include "server/capture/capture_file.h"
#include "server/conditions/files.h"
#include "server/conditions/known_faults.h"
#include "server/memory/memory_quota.h"
#include "tests/service/support/server_process.h"

namespace levee::server {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// It gives null for a refusal.
std::shared_ptr<QuotaLease> Take(MemoryQuota& quota, const CallerId& caller, const Usage& wanted) {
  return quota.Take(caller, wanted).value_or(nullptr);
}

TEST(MemoryQuota, LeasesNeverOverlapAndAllMemoryComesBack) {
  constexpr uint64_t kPool = 1 << 16;
  const auto quota = std::make_shared<MemoryQuota>(Usage{1000, kPool, kPool});
  std::map<uint64_t, std::pair<uint64_t, std::shared_ptr<QuotaLease>>> held;  // The end and the lease, by offset.
  std::minstd_rand random(1);
  for (int step = 0; step < 20'000; ++step) {
    const uint64_t bytes = (1 + random() % 200) * 16;
    std::shared_ptr<QuotaLease> lease = Take(*quota, {std::to_string(step)}, {1, bytes, 1});
    if (!lease) {
      held.erase(std::next(held.begin(), static_cast<int>(random() % held.size())));
      continue;
    }
    const uint64_t offset = lease->input_offset();
    const auto after = held.lower_bound(offset);
    ASSERT_LE(offset + bytes, after == held.end() ? kPool : after->first);
    ASSERT_TRUE(after == held.begin() || std::prev(after)->second.first <= offset);
    held[offset] = {offset + bytes, std::move(lease)};
  }
  held.clear();
  EXPECT_NE(Take(*quota, {"last"}, {1000, kPool, kPool}), nullptr);
}

TEST(MemoryQuota, GreedyCallersLeaveAShareForANewcomer) {
  const auto quota = std::make_shared<MemoryQuota>(Usage{100, 0, 0});
  std::vector<std::shared_ptr<QuotaLease>> leases;
  for (int attempt = 0; attempt < 1000; ++attempt) leases.push_back(Take(*quota, {std::to_string(attempt % 4)}, {1}));
  EXPECT_EQ(quota->used().requests, 80);
  EXPECT_NE(Take(*quota, {"newcomer"}, {1}), nullptr);
}

TEST(MemoryQuota, MoreConnectionsTakeNothingFromAnotherHost) {
  const auto quota = std::make_shared<MemoryQuota>(Usage{90, 0, 0});
  std::map<std::string, int> taken;
  std::vector<std::shared_ptr<QuotaLease>> leases;
  for (int round = 0; round < 90; ++round) {
    for (int port = 0; port <= 8; ++port) {
      const CallerId caller = IdOf({fmt::format("ipv4:192.0.2.{}:{}", port == 0 ? 1 : 2, port)});
      taken[caller.host] += leases.emplace_back(Take(*quota, caller, {1})) != nullptr ? 1 : 0;
    }
  }
  EXPECT_EQ(taken["ipv4:192.0.2.1"], 24);
  EXPECT_EQ(taken["ipv4:192.0.2.2"], 42);
}

TEST(MemoryQuota, OneCallerHoldsHalfAtMostAndLargeRequestsLeaveAShareToSmallOnes) {
  const auto quota = std::make_shared<MemoryQuota>(Usage{100, 0, 3200});
  const auto take = [&](const char* caller, uint64_t bytes) { return Take(*quota, {caller}, {1, 0, bytes}); };
  const auto first = take("one", 100);
  EXPECT_EQ(take("one", 1600), nullptr);
  const auto second = take("one", 1500);
  EXPECT_EQ(take("other", 1600), nullptr);
  const auto third = take("other", 1500);
  EXPECT_NE(take("small", 100), nullptr);
  EXPECT_EQ(quota->used().requests, 3);
}

TEST(Mutex, TakingOneAgainstTheOrderEndsASanitizedBuild) {
  if (!Mutex::kChecksOrder) GTEST_SKIP() << "only builds with a sanitizer check the order";
  Mutex outer(LockRank::kScheduler);
  Mutex inner(LockRank::kLog);
  const auto take = [](Mutex& first, Mutex& second) {
    const MutexLock one(first);
    const MutexLock other(second);
  };
  take(outer, inner);
  EXPECT_DEATH(take(inner, outer), "against the order");
}

TEST(ControlGroup, TheTightestLimitOnTheWayToTheRootCounts) {
  const testing::TempDir root;
  std::filesystem::create_directories(root.path() / "batch/slot/job");
  testing::WriteFile(root.path() / "self", "1:name=systemd:/\n0::/batch/slot/job\n");
  testing::WriteFile(root.path() / "batch/memory.max", "9000\n");
  testing::WriteFile(root.path() / "batch/cpu.max", "max 100000\n");
  testing::WriteFile(root.path() / "batch/slot/memory.max", "4000\n");
  testing::WriteFile(root.path() / "batch/slot/job/memory.max", "max\n");
  testing::WriteFile(root.path() / "batch/slot/job/cpu.max", "250000 100000\n");
  const GroupLimits limits = ReadGroupLimits(root.path() / "self", root.path());
  EXPECT_EQ(limits.memory_bytes, 4000);
  EXPECT_EQ(limits.cores, 3);
  EXPECT_FALSE(ReadGroupLimits(root.path() / "absent", root.path()).memory_bytes);
}

TEST(KnownFaults, MatchTheFieldsThatARowGives) {
  const KnownFaults known("\xEF\xBB\xBFKind;Tower;FED;why\r\ngain_zero;8;611;dead\r\nCRC16;;620;\r\n");
  EXPECT_TRUE(known.Has({.kind = EcalError::kGainZero, .fed = 611, .tower = 8, .strip = 3}));
  EXPECT_FALSE(known.Has({.kind = EcalError::kGainZero, .fed = 611, .tower = 9}));
  EXPECT_FALSE(known.Has({.kind = EcalError::kGainSwitch, .fed = 611, .tower = 8}));
  EXPECT_TRUE(known.Has({.kind = EcalError::kCrc16, .fed = 620, .tower = 1}));
}

TEST(KnownFaults, RefuseWhatWouldHideTooMuch) {
  for (const auto& [csv, words] :
       std::map<std::string, std::string>{{"kind,fed\nfrd_crc32c,611", "whole event"},
                                          {"kind,fed\ndigis_overflow,611", "overflow"},
                                          {"kind,unit\ncrc16,611", "no location"},
                                          {"kind,fed,tower_id\ncrc16,611,8", "which would not be read"},
                                          {"kind,tower\ncrc16,256", "line 2, column tower"}}) {
    EXPECT_THAT([text = csv] { KnownFaults{text}; }, ThrowsMessage<InvalidInput>(HasSubstr(words)));
  }
}

TEST(CaptureFile, ReadsBackAndRefusesEveryCutAndEveryChangedByte) {
  const capture::Capture saved{
      .summary = {"ecal", 1, 2, 3, 4, EventStatus::kDegraded, EcalError::kCrc16, 2, HashOf({})},
      .options = {{"input", "frd"}},
      .tables = {"digis"},
      .buffers = {{"digis", 5, 6}},
      .errors = {{.kind = EcalError::kCrc16, .fed = 611, .limit = -7}},
      .bytes = {std::byte{8}, std::byte{9}}};
  const std::string file = capture::Encode(saved);
  EXPECT_EQ(capture::Encode(capture::DecodeCapture("it", file)), file);
  EXPECT_EQ(capture::DecodeCapture("it", file).errors.at(0).limit, -7);
  for (size_t at = 0; at < file.size(); ++at) {
    std::string changed = file;
    changed[at] ^= 0x40;
    EXPECT_THROW(capture::DecodeCapture("it", changed), InvalidInput) << at;
    EXPECT_THROW(capture::DecodeCapture("it", file.substr(0, at)), InvalidInput) << at;
  }
  EXPECT_THAT([&] { capture::DecodeCapture("it", std::string(file).replace(8, 1, "\2")); },
              ThrowsMessage<InvalidInput>(HasSubstr("it has format version 2")));
  EXPECT_THROW(capture::DecodeConditions("it", capture::Encode(ConditionsFiles{{"../escape", ""}})), InvalidInput);
}

TEST(Conditions, TheirTextIsChargedWhileItIsKeptAndRefusedPastThePool) {
  ConditionsStore store(2);
  const std::string faults = "kind,fed\ngain_zero,611\n";
  ASSERT_TRUE(store.Load("other", ConditionsFiles{{"known_faults.csv", faults}}));
  EXPECT_EQ(store.text().used(), faults.size());
  ASSERT_TRUE(store.Retire("other"));
  EXPECT_EQ(store.text().used(), 0);
  EXPECT_THROW(store.text().TakeForWork(store.text().capacity() / 2), std::runtime_error);
}

TEST(Conditions, HashIsTheDocumentedOne) {
  // printf 'a\0002\000xy' | sha256sum
  EXPECT_EQ(HashOf({{"a", "xy"}}), "4e77f7f2fdbd1f38225458881c45e8ef4687e7894d5f48d1eedc4b891a522bac");
}

TEST(Log, KeepsACallersTextAsTextAndLimitsItsRate) {
  std::vector<std::string> lines;
  SetLogSink([&lines](const std::string& line) { lines.push_back(line); });
  for (int line = 0; line < 2 * kLogBurst; ++line) Log(Level::kInfo, "test", {{"text", "\"\n\\\xFF"}, {"number", 3}});
  SetLogSink(nullptr);
  ASSERT_EQ(lines.size(), kLogBurst);
  EXPECT_THAT(lines[0], ::testing::EndsWith(R"("event":"test","text":"\"\n\\\ufffd","number":3})"));
}

}  // namespace
}  // namespace levee::server
