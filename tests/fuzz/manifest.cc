// The readers of manifest.json, which is also the checkpoint of an unfinished job.
#include "client/cli/job/manifest.h"

#include <nlohmann/json.hpp>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/input_folder.h"

namespace levee::fuzz {
namespace {

using client::Checkpoint;

InputFolder FolderWith(std::string_view manifest) {
  return InputFolder(InputFolder::File(client::kManifestFile, manifest));
}

// Returns the checkpoint as a job would write it again.
std::string ReadEveryWay(std::string_view manifest) {
  const InputFolder folder = FolderWith(manifest);
  for (const std::string& remark : client::CompareManifests(folder.path(), folder.path()))
    Require(!remark.starts_with("made with"), "a job was made like itself");
  client::ManifestWithTable(folder.path(), "clusters", {}, /*complete=*/false);
  const size_t inputs = client::InputsOfFolder(folder.path()).size();
  const Checkpoint checkpoint = Checkpoint::Read(folder.path());
  Require(checkpoint.manifest.inputs.size() == inputs, "both readers find the same inputs");
  return checkpoint.Text();
}

// Few changes of bytes give a value another type and leave valid JSON, so the seeds do that for every value.
void AddWithOtherTypes(const nlohmann::json& whole, const nlohmann::json::json_pointer& place,
                       std::vector<std::string>& seeds) {
  for (const char* other : {"null", "-1", "1e300", R"("")", "[]", "{}"}) {
    nlohmann::json changed = whole;
    changed[place] = nlohmann::json::parse(other);
    seeds.push_back(changed.dump());
  }
  if (!whole[place].is_structured()) return;
  for (const auto& item : whole[place].items()) AddWithOtherTypes(whole, place / item.key(), seeds);
}

}  // namespace

void RunInput(std::string_view input) {
  const std::string written = ReadEveryWay(input);
  Require(Checkpoint::Read(FolderWith(written).path()).Text() == written, "an accepted checkpoint reads back");
}

std::vector<std::string> Seeds() {
  const nlohmann::json whole = nlohmann::json::parse(R"({"levee_manifest":1,"release":"1","pipeline":"ecal",
"inputs":[{"path":"a","bytes":9,"sha256":"0f","entries":[[0,2]]},{"path":"b","bytes":null,"sha256":null,"entries":[]}],
"options":{"input":"frd"},"options_of_files":[{"a":"b"}],"only":{"run":1,"event":null},
"tables":{"sums":{"file":"sums.csv","rows":2,"units":{"e":"GeV"},"types":{"e":"float32"}}},"set":{"name":"s","hash":"1"},
"conditions":[{"hash":"2","events":2,"first":{"run":1,"lumi":1},"last":{"run":1,"lumi":2}}],"built_in":["x"],
"events":{"ok":1,"recovered":0,"degraded":1,"failed":0},"notices":["n"],"problems":["p"],"complete":true,
"checkpoint":{"settings":{"format":"csv"},"events_read":2,"file_sizes":{"sums.csv":30}}})");
  std::vector<std::string> seeds{Checkpoint().Text(), whole.dump()};
  AddWithOtherTypes(whole, nlohmann::json::json_pointer(), seeds);
  return seeds;
}

}  // namespace levee::fuzz
