// The readers of a capture and of its conditions.
#include "kernels/ecal/errors.h"
#include "server/base/host.h"
#include "server/capture/capture_file.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {
namespace {

constexpr size_t kChecksumBytes = 64;

std::string WithoutChecksum(const std::string& file) { return file.substr(0, file.size() - kChecksumBytes); }

}  // namespace

// The checksum is added here, since no mutation would find it.
void RunInput(std::string_view input) {
  const std::string file = std::string(input) + server::Sha256({&input, 1});
  if (input.starts_with("LEVEECON")) {
    for (const auto& [name, contents] : capture::DecodeConditions("input", file)) {
      Require(name.find('/') == std::string::npos && name != "..", "a file's name is no path");
    }
    return;
  }
  const capture::Capture read = capture::DecodeCapture("input", file);
  const std::string again = capture::Encode(read);
  Require(capture::Encode(capture::DecodeCapture("again", again)) == again, "a capture reads back");
  Require(capture::SettingsOf(read).name.find_first_of("/\"\\") == std::string::npos, "the name is safe in a path");
}

std::vector<std::string> Seeds() {
  const capture::Capture saved{
      .summary = {"ecal", 1, 2, 3, 4, EventStatus::kDegraded, EcalError::kCrc16, 8, std::string(kChecksumBytes, 'a')},
      .options = {{"input", "frd"}},
      .tables = {"digis"},
      .buffers = {{"digis", 5, 6}},
      .errors = {{.kind = EcalError::kCrc16, .fed = 611}},
      .bytes = std::vector<std::byte>(8)};
  return {WithoutChecksum(capture::Encode(saved)),
          WithoutChecksum(capture::Encode(ConditionsFiles{{"a.csv", "kind,fed"}, {"b.csv", ""}}))};
}

}  // namespace levee::fuzz
