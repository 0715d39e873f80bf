// The ECAL pipeline. The first byte says how the rest is framed, since few random inputs get past the CRCs.
#include <cstring>

#include <algorithm>
#include "kernels/ecal/frd.h"
#include "kernels/ecal/pipeline.h"
#include "kernels/errors/error_kinds.h"
#include "tests/fuzz/compared_run.h"
#include "tests/mutation/ecal_samples.h"

namespace levee::fuzz {
namespace {

constexpr char kEvent = 'e';
constexpr char kSealedEvent = 's';
constexpr char kEmulatedFragment = 'g';
constexpr char kFragment = 'f';  // And every other byte.

testing::Bytes AsFragment(const testing::Bytes& bytes) {
  ecal::FragmentWords words(bytes.size() / ecal::kWordBytes);
  if (words.size() < 2) return bytes;
  std::memcpy(words.data(), bytes.data(), words.size() * ecal::kWordBytes);
  ecal::SetBits(words[0], 60, 63, ecal::kFedHeaderMarker);
  ecal::SealFragment(words);
  return testing::BytesOf(words);
}

}  // namespace

void RunInput(std::string_view input) {
  static ComparedRun run(ecal::ThePipeline(), testing::InventedConditions());
  if (input.empty()) return;
  testing::Bytes event = testing::BytesOf(input.substr(1));
  const bool frd = input[0] == kEvent || input[0] == kSealedEvent;
  if (input[0] == kSealedEvent) SealFrdEvent(event);
  const auto result =
      run({{"input", frd ? "frd" : "fragments"}}, frd ? event : AsFragment(event), input[0] == kEmulatedFragment);
  Require(testing::NonFiniteColumn(ecal::ThePipeline().schema(), result).empty(), "products are finite");
  if (result.status != EventStatus::kFailed) return;
  Require(result.columns.at("rechits.detid").empty(), "a failed event has no hits");
  const bool lacks_conditions = std::ranges::count(result.errors, ErrorKind::kNoConditions, &ErrorRecord::kind) > 0;
  Require(lacks_conditions || result.columns.at("digis.detid").empty(),
          "an event that failed for its data has no digis");
}

std::vector<std::string> Seeds() {
  const ecal::RecordSpec pulse{2, 3, {4296, 4296, 4297, 4600, 9900, 10400, 10100, 9700, 9300, 9000}};
  const std::vector<ecal::TowerSpec> towers{{1, {{}, pulse}}, {9, {{}, {5, 5}}}};
  const std::vector<ecal::FragmentSpec> both{{.dcc = 10, .towers = towers}, {.dcc = 53, .towers = towers}};
  const std::string event = AsText(ecal::BuildEvent({}, both));
  std::vector<std::string> seeds{kEvent + event, kSealedEvent + event,
                                 kEmulatedFragment + AsText(ecal::BuildFragment(both[1]).words)};
  Random random(1);
  for (const ErrorKind kind : ecal::DamageKinds()) {
    const std::string damaged = AsText(ecal::BuildDamagedEvent({}, {&both[seeds.size() % 2], 1}, 0, kind, random));
    seeds.push_back(kFragment + damaged.substr(sizeof(ecal::FrdEventHeader)));
  }
  return seeds;
}

}  // namespace levee::fuzz
