// The parts of the engine that decide or parse something on their own.
#include <gmock/gmock.h>

#include <random>

#include "common/invalid_input.h"
#include "kernels/errors/error_kinds.h"
#include "server/base/log.h"
#include "server/capture/capture_file.h"
#include "server/conditions/files.h"
#include "server/conditions/known_faults.h"
#include "server/memory/memory_quota.h"

namespace levee::server {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

TEST(MemoryQuota, LeasesNeverOverlapAndAllRoomComesBack) {
  constexpr uint64_t kPool = 1 << 16;
  const auto budget = std::make_shared<MemoryQuota>(Usage{1000, kPool, kPool});
  std::map<uint64_t, std::pair<uint64_t, std::unique_ptr<Lease>>> held;  // The end and the lease, by offset.
  std::minstd_rand random(1);
  std::string shortage;
  for (int step = 0; step < 20'000; ++step) {
    const uint64_t bytes = (1 + random() % 200) * 16;
    std::unique_ptr<Lease> lease = budget->Take(std::to_string(step), {1, bytes, 1}, shortage);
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
  EXPECT_NE(budget->Take("last", {1000, kPool, kPool}, shortage), nullptr) << shortage;
}

TEST(MemoryQuota, GreedyCallersLeaveRoomForANewcomer) {
  const auto budget = std::make_shared<MemoryQuota>(Usage{100, 0, 0});
  std::vector<std::unique_ptr<Lease>> leases;
  std::string shortage;
  for (int attempt = 0; attempt < 1000; ++attempt)
    leases.push_back(budget->Take(std::to_string(attempt % 4), {1}, shortage));
  EXPECT_EQ(budget->used().requests, 80);
  EXPECT_NE(budget->Take("newcomer", {1}, shortage), nullptr);
}

TEST(MemoryQuota, OneCallerHoldsHalfAtMostAndLargeRequestsLeaveRoomForSmallOnes) {
  const auto budget = std::make_shared<MemoryQuota>(Usage{100, 0, 3200});
  std::string shortage;
  const auto take = [&](const char* caller, uint64_t bytes) { return budget->Take(caller, {1, 0, bytes}, shortage); };
  const auto first = take("one", 100);
  EXPECT_EQ(take("one", 1600), nullptr);
  const auto second = take("one", 1500);
  EXPECT_EQ(take("other", 1600), nullptr);
  const auto third = take("other", 1500);
  EXPECT_NE(take("small", 100), nullptr);
  EXPECT_EQ(budget->used().requests, 3);
}

TEST(KnownFaults, MatchTheFieldsThatARowGives) {
  const KnownFaults known("\xEF\xBB\xBFKind;Tower;FED;why\r\ngain_zero;8;611;dead\r\nCRC16;;620;\r\n");
  EXPECT_TRUE(known.Has({.kind = ErrorKind::kGainZero, .fed = 611, .tower = 8, .strip = 3}));
  EXPECT_FALSE(known.Has({.kind = ErrorKind::kGainZero, .fed = 611, .tower = 9}));
  EXPECT_FALSE(known.Has({.kind = ErrorKind::kGainSwitch, .fed = 611, .tower = 8}));
  EXPECT_TRUE(known.Has({.kind = ErrorKind::kCrc16, .fed = 620, .tower = 1}));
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
      .summary = {"ecal", 1, 2, 3, 4, EventStatus::kDegraded, ErrorKind::kCrc16, 2, HashOf({})},
      .options = {{"input", "frd"}},
      .tables = {"digis"},
      .buffers = {{"digis", 5, 6}},
      .errors = {{.kind = ErrorKind::kCrc16, .fed = 611, .limit = -7}},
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
  EXPECT_THAT(lines[0], ::testing::EndsWith(R"("event":"test","text":"\"\u000a\\\u00ff","number":3})"));
}

}  // namespace
}  // namespace levee::server
