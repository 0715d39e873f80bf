// The ECAL chain against the reference data, on every back end.
#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "common/text/csv.h"
#include "kernels/ecal/pipeline.h"
#include "tests/support/backend_test.h"
#include "tests/support/ecal_events.h"
#include "tests/support/environment.h"

namespace levee::testing {
namespace {

using Row = std::vector<std::string>;
using Results = std::map<uint32_t, EventResult>;  // By event number.

std::filesystem::path DataPath(const std::string& name) { return SharedDir() / "ecal" / "data" / name; }

std::vector<Row> ReadReference(const std::string& name, const Row& names) {
  std::vector<CsvColumn> columns;
  for (const std::string& column : names) columns.push_back({column});
  std::vector<Row> rows;
  ReadCsv(name, ReadFile(DataPath(name + ".csv.gz")), columns, [&](const CsvRow& row) {
    Row& cells = rows.emplace_back();
    for (size_t i = 0; i < names.size(); ++i) cells.emplace_back(row.Text(i));
  });
  return rows;
}

Results RunFile(Device& device, const std::string& name, const std::vector<std::string>& tables) {
  const Pipeline& pipeline = ecal::ThePipeline();
  static const CompiledConditions kConditions =
      pipeline.CompileConditions(ReadConditions(pipeline, ReferenceConditionsDir()));
  const EventFile file = ReadEvents(DataPath(name + ".raw"));
  Runner runner(device, pipeline, kConditions);
  const std::vector<EventResult> answers = runner.Run(runner.NewTask({}, tables), file.events);
  Results results;
  for (size_t i = 0; i < answers.size(); ++i) results[file.numbers[i]] = answers[i];
  return results;
}

// By event and FED: the digis as the reference's CRC covers them.
std::map<std::pair<uint32_t, uint32_t>, Bytes> DigisByFed(const Results& results) {
  std::map<std::pair<uint32_t, uint32_t>, Bytes> digis;
  for (const auto& [event, result] : results) {
    const auto feds = result.Column<uint16_t>("digis.fed");
    for (size_t row = 0; row < feds.size(); ++row) {
      Bytes& bytes = digis[{event, feds[row]}];
      const auto append = [&, &columns = result.columns](const std::string& column, size_t width) {
        const std::byte* cell = &columns.at(column)[row * width];
        bytes.insert(bytes.end(), cell, cell + width);
      };
      append("digis.detid", sizeof(uint32_t));
      for (int i = 0; i < ecal::kSamples; ++i) append("digis.s" + std::to_string(i), sizeof(uint16_t));
    }
  }
  return digis;
}

void ExpectDigis(const std::string& name, const Results& results) {
  constexpr size_t kDigiBytes = 24;
  auto digis = DigisByFed(results);
  for (const Row& row : ReadReference(name + ".feds", {"event", "fed", "n_digis", "digi_crc32c"})) {
    const std::pair<uint32_t, uint32_t> key{std::stoul(row[0]), std::stoul(row[1])};
    EXPECT_EQ(digis[key].size() / kDigiBytes, std::stoul(row[2])) << "event " << row[0] << ", FED " << row[1];
    EXPECT_EQ(Crc32c(digis[key]), std::stoul(row[3], nullptr, 0)) << "event " << row[0] << ", FED " << row[1];
    digis.erase(key);
  }
  EXPECT_EQ(digis.size(), 0) << "FEDs that the reference lacks";
  for (const auto& [event, result] : results) {
    EXPECT_TRUE(std::ranges::is_sorted(result.Column<uint32_t>("digis.detid"))) << "event " << event;
  }
}

void ExpectErrors(const std::string& name, const Results& results) {
  // What CMSSW lets through. Only the damaged file has any.
  const std::set<std::string_view> own{"fragment_stub", "block_takes_trailer", "block_length", "leftover_words"};
  std::vector<Row> errors;
  for (const auto& [event, result] : results) {
    EXPECT_EQ(result.n_errors, result.errors.size());
    for (const ErrorRecord& error : result.errors) {
      const std::string_view kind = FindError(error.kind)->name;
      if (name == "damaged" && own.contains(kind)) continue;
      errors.push_back({std::to_string(event), std::to_string(error.fed), std::string(kind),
                        std::to_string(error.tower), std::to_string(error.detid)});
    }
  }
  EXPECT_EQ(errors, ReadReference(name + ".errors", {"event", "fed", "kind", "tower", "detid"}));
}

// Counts the values of one column that are further from the reference than a fit in float may be.
class Tolerance {
 public:
  Tolerance(std::string name, double absolute, double share = 0.999)
      : name_(std::move(name)), absolute_(absolute), share_(share) {}
  ~Tolerance() { EXPECT_LE(outside_, (1 - share_) * count_) << name_ << " of " << count_ << ":" << examples_; }

  void Check(double value, const std::string& expected, double scale = 0, double unit = 1) {
    const double x = std::stod(expected);
    ++count_;
    if (std::abs(value - x) <= unit * absolute_ + 1e-3 * std::max(std::abs(x), scale)) return;
    if (++outside_ < 10) examples_ += " " + std::to_string(value) + " for " + expected;
  }

 private:
  std::string name_;
  double absolute_;
  double share_;
  int count_ = 0;
  int outside_ = 0;
  std::string examples_;
};

template <class T>
T Cell(const EventResult& result, const std::string& column, size_t row) {
  T value;
  std::memcpy(&value, &result.columns.at(column).at(row * sizeof(T)), sizeof(T));
  return value;
}

void ExpectHits(const std::string& name, const Results& results) {
  const Row names{"event",         "detid",  "amplitude", "chi2",  "pedestal", "jitter", "jitter_error",
                  "uncalib_flags", "energy", "time",      "flags", "a_m5",     "a_m4",   "a_m3",
                  "a_m2",          "a_m1",   "a_p1",      "a_p2",  "a_p3",     "a_p4"};
  enum { kEvent, kDetId, kAmplitude, kChi2, kPedestal, kJitter, kJitterError, kUncalib, kEnergy, kTime, kFlags, kPile };
  Tolerance amplitude("amplitude", 0.05);
  Tolerance chi2("chi2", 0.05);
  Tolerance pileup("pileup", 0.25, 0.99);
  Tolerance energy("energy", 0.05);
  Tolerance jitter("jitter", 1e-3);
  Tolerance jitter_error("jitter_error", 1e-3);
  Tolerance time("time", 0.025);

  std::map<std::pair<uint32_t, uint32_t>, size_t> digi_rows;
  std::map<std::pair<uint32_t, uint32_t>, size_t> hit_rows;
  for (const auto& [event, result] : results) {
    size_t row = 0;
    for (const uint32_t detid : result.Column<uint32_t>("amplitudes.detid")) digi_rows[{event, detid}] = row++;
    row = 0;
    for (const uint32_t detid : result.Column<uint32_t>("rechits.detid")) hit_rows[{event, detid}] = row++;
  }
  for (const Row& row : ReadReference(name + ".rechits", names)) {
    const std::pair<uint32_t, uint32_t> key{std::stoul(row[kEvent]), std::stoul(row[kDetId])};
    const EventResult& result = results.at(key.first);
    const size_t digi = digi_rows.at(key);
    amplitude.Check(Cell<float>(result, "amplitudes.amplitude", digi), row[kAmplitude]);
    chi2.Check(Cell<float>(result, "amplitudes.chi2", digi), row[kChi2]);
    ASSERT_NEAR(Cell<float>(result, "amplitudes.pedestal", digi), std::stod(row[kPedestal]), 1e-3);
    ASSERT_EQ(Cell<uint16_t>(result, "amplitudes.uncalib_flags", digi), std::stoul(row[kUncalib])) << row[kDetId];
    for (size_t i = kPile; i < names.size(); ++i) {
      pileup.Check(Cell<float>(result, "pileup." + names[i], digi), row[i], std::stod(row[kAmplitude]));
    }

    ASSERT_EQ(hit_rows.contains(key), !row[kEnergy].empty()) << row[kDetId];
    if (row[kEnergy].empty()) continue;
    const size_t hit = hit_rows.at(key);
    constexpr double kMinGevPerCount = 0.02;
    energy.Check(Cell<float>(result, "rechits.energy", hit), row[kEnergy], 0, kMinGevPerCount);
    jitter.Check(Cell<float>(result, "rechits.jitter", hit), row[kJitter]);
    jitter_error.Check(Cell<float>(result, "rechits.jitter_error", hit), row[kJitterError]);
    time.Check(Cell<float>(result, "rechits.time", hit), row[kTime], 25 * std::abs(std::stod(row[kJitter])));
    ASSERT_EQ(Cell<uint32_t>(result, "rechits.flags", hit), std::stoul(row[kFlags])) << row[kDetId];
  }
}

class EcalReference : public BackendTest {
 protected:
  void SetUp() override {
    LEVEE_SKIP_WITHOUT_SHARED();
    BackendTest::SetUp();
  }

  // The other back ends have to give the CPU's bytes, so its floats stand for theirs.
  void Check(const std::string& name, const std::vector<std::string>& tables = {"all"}) {
    const Results results = RunFile(device(), name, tables);
    ExpectDigis(name, results);
    ExpectErrors(name, results);
    if (GetParam() != "cpu") {
      EXPECT_TRUE(results == RunFile(*OpenBackend("cpu"), name, tables));
    } else if (name != "damaged") {
      ExpectHits(name, results);
    }
  }

  // The emulator takes seconds to fit a large file.
  std::vector<std::string> TablesOfLargeFile() { return {device().backend() == Backend::kEmulator ? "digis" : "all"}; }
};

TEST_P(EcalReference, RealEvent) { Check("real_run180250"); }
TEST_P(EcalReference, Variants) { Check("variants"); }
TEST_P(EcalReference, Damaged) { Check("damaged"); }
TEST_P(EcalReference, Physics) { Check("physics", TablesOfLargeFile()); }
TEST_P(EcalReference, FullReadout) { Check("full_readout", TablesOfLargeFile()); }

LEVEE_ON_EVERY_BACKEND(EcalReference);

}  // namespace
}  // namespace levee::testing
