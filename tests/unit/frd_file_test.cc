#include "client/io/frd_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <zlib.h>

#include <fstream>

#include "client/simulate/ecal_damage.h"
#include "kernels/errors/error_kinds.h"
#include "tests/support/environment.h"
#include "tests/support/refusal.h"
#include "tests/support/runner.h"

namespace levee {
namespace {

using testing::Bytes;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::Refusal;

constexpr size_t kFileHeader = 32;
constexpr size_t kEventBytes = 24 + 16;

template <class T>
std::string With(std::string file, size_t offset, T value) {
  std::memcpy(&file.at(offset), &value, sizeof value);
  return file;
}

class FrdFile : public ::testing::Test {
 protected:
  static Bytes Event(uint32_t number) {
    return MakeFrdEvent({7, 8, number}, Bytes(16, static_cast<std::byte>(number)));
  }

  std::string ThreeEvents() const {
    FrdWriter writer(path_, 7, 8);
    for (const uint32_t number : {1, 2, 3}) writer.Write(Event(number));
    writer.Close();
    return testing::ReadFile(path_);
  }

  std::string Gzipped(const std::string& plain) const {
    gzFile zipped = gzopen(path_.c_str(), "wb0");  // Stored, so that a cut falls at a known place.
    gzwrite(zipped, plain.data(), static_cast<unsigned>(plain.size()));
    gzclose(zipped);
    std::ifstream file(path_, std::ios::binary);
    return {std::istreambuf_iterator<char>(file), {}};
  }

  // The events' numbers, then the faults' names.
  std::string Read() {
    FrdReader reader(path_);
    std::string outcome;
    while (const auto event = reader.Next()) outcome += std::to_string(event->id.event) + " ";
    faults_ = reader.faults();
    for (const FrdFault& fault : faults_) outcome.append(FindError(fault.record.kind)->name).append(" ");
    return outcome;
  }
  std::string Read(const std::string& contents) {
    std::ofstream(path_, std::ios::binary) << contents;
    return Read();
  }

  testing::TempDir directory_;
  std::string path_ = directory_.path() / "events.raw";
  std::vector<FrdFault> faults_;
};

TEST_F(FrdFile, ReadsBackWhatWasWritten) {
  ThreeEvents();
  FrdReader reader(path_);
  for (const uint32_t number : {1, 2, 3}) {
    const FrdEvent event = reader.Next().value();
    EXPECT_EQ(event.id, (FrdId{7, 8, number}));
    EXPECT_EQ(event.bytes, Event(number));
  }
  EXPECT_FALSE(reader.Next());
  EXPECT_TRUE(reader.faults().empty());
  EXPECT_EQ(reader.stored_bytes_read(), kFileHeader + 3 * kEventBytes);
}

TEST_F(FrdFile, ReadsEveryHeaderVersionAndGzip) {
  const std::string file = ThreeEvents();
  const std::string events = file.substr(kFileHeader);
  const std::string v1 =
      With(With("RAW_0001" + std::string(16, '\0') + events, 8, uint32_t{24 | 3 << 16}), 16, 24 + events.size());
  EXPECT_EQ(Read(events), "1 2 3 ");
  EXPECT_EQ(Read(With(v1, 24, uint32_t{5})), "1 2 3 ");
  EXPECT_EQ(Read(Gzipped(file)), "1 2 3 ");
}

TEST_F(FrdFile, KeepsTheEventsBeforeACutAtAnyByte) {
  const std::string file = ThreeEvents();
  for (size_t size = 4; size < file.size(); ++size) {
    const size_t whole = size < kFileHeader ? 0 : (size - kFileHeader) / kEventBytes;
    const bool between_events = size == kFileHeader + whole * kEventBytes;
    EXPECT_EQ(Read(file.substr(0, size)),
              std::string("1 2 ", 2 * whole) + (between_events ? "file_event_count file_size " : "file_truncated "))
        << size;
  }
  const FrdFault& fault = faults_.at(0);
  EXPECT_EQ(fault.id, (FrdId{7, 8, 3}));
  EXPECT_THAT((std::array{fault.record.offset, fault.record.value, fault.record.limit}),
              ElementsAre(kFileHeader + 2 * kEventBytes, kEventBytes, kEventBytes - 1));
}

TEST_F(FrdFile, ReportsCutAndDamagedGzip) {
  const std::string zipped = Gzipped(ThreeEvents().substr(kFileHeader));
  constexpr size_t kGzipTrailer = 8;
  EXPECT_EQ(Read(zipped.substr(0, zipped.size() - kGzipTrailer - kEventBytes)), "1 2 file_truncated ");
  EXPECT_THAT(Refusal([&] { Read(With(zipped, zipped.size() - kGzipTrailer, 0)); }), HasSubstr("gzip data is damaged"));
}

TEST_F(FrdFile, ReportsHeadersThatDoNotFit) {
  const std::string file = ThreeEvents();
  EXPECT_EQ(Read(With(file, 7, '9')), "file_version ");
  EXPECT_EQ(faults_.at(0).record.value, 9);
  EXPECT_EQ(Read(With(file, 8, uint16_t{8})), "file_version ");
  EXPECT_EQ(Read(With(file, kFileHeader + kEventBytes, uint16_t{9})), "1 file_version ");
  EXPECT_EQ(Read(With(file, kFileHeader + kEventBytes + 16, UINT32_MAX)), "1 file_truncated ");
  EXPECT_EQ(Read(With(file, 12, 4)), "1 2 3 file_event_count ");
  EXPECT_EQ(Read(With(file, 24, 1)), "1 2 3 file_size ");
}

TEST_F(FrdFile, StepsOverAnEventPastTheLimit) {
  const std::string events = ThreeEvents().substr(kFileHeader);
  for (const uint64_t size : {kMaxFrdEventBytes, kMaxFrdEventBytes + 1}) {
    std::ofstream file(path_, std::ios::binary);
    file << With(events.substr(0, 24), 16, static_cast<uint32_t>(size - 24));
    file.seekp(static_cast<std::streamoff>(size)) << events.substr(kEventBytes) << std::flush;
    EXPECT_EQ(Read(), size == kMaxFrdEventBytes ? "1 2 3 " : "2 3 event_too_large ");
  }
}

TEST_F(FrdFile, SaysWhatAWrongFileIs) {
  EXPECT_THAT(Refusal([&] { Read(); }), HasSubstr("events.raw: No such file"));
  EXPECT_THAT(Refusal([&] { Read(""); }), HasSubstr("events.raw is not an FRD file: it is empty"));
  EXPECT_THAT(Refusal([&] { Read("event,fed\n1,601\n"); }), HasSubstr("it is text"));
  EXPECT_THAT(Refusal([&] { Read("root\1\2"); }), HasSubstr("it is a ROOT file"));
  EXPECT_THAT(Refusal([&] { FrdReader reader(directory_.path()); }), HasSubstr("Is a directory"));
  EXPECT_THROW(FrdWriter(directory_.path() / "no" / "x.raw"), std::system_error);
}

TEST(FrdEvent, HasTheCastagnoliCrc) { EXPECT_EQ(Crc32c(testing::BytesOf(std::string("123456789"))), 0xE3069283); }

TEST(FrdEvent, LosesOtherDetectorsFragmentsOnlyIfIntact) {
  const std::vector<ecal::FragmentSpec> mixed{{.dcc = 0}, {.dcc = 54}, {.dcc = 55}, {.dcc = 1}};
  Bytes event = ecal::BuildEvent({1, 2, 3}, mixed);
  EXPECT_TRUE(KeepEcalFragments(event));
  EXPECT_EQ(event, ecal::BuildEvent({1, 2, 3}, std::vector{mixed[1], mixed[3]}));
  EXPECT_FALSE(KeepEcalFragments(event));

  Random random(1);
  for (const ErrorKind kind :
       ecal::ParseDamage("frd_crc32c,payload_size,fragment_length,fragment_marker,duplicate_fed")) {
    const Bytes broken = ecal::BuildDamagedEvent({}, mixed, 2, kind, random);
    event = broken;
    EXPECT_FALSE(KeepEcalFragments(event));
    EXPECT_EQ(event, broken);
  }
}

}  // namespace
}  // namespace levee
