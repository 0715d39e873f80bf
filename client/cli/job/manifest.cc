#include "client/cli/job/manifest.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <tuple>

#include "client/cli/report/terminal.h"
#include "common/invalid_input.h"
#include "server/base/host.h"

namespace levee::client {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kManifestFormat = 1;
// A manifest lists at most so many notices, built-in records, and options of files.
constexpr size_t kMaxListed = 1000;

bool IsEarlier(const EventId& a, const EventId& b) { return std::tie(a.run, a.lumi) < std::tie(b.run, b.lumi); }

Json JsonOf(const Manifest::Table& table) {
  Json types = Json::object();
  for (const auto& [column, type] : table.types) types[column] = type;
  return {{"file", table.file}, {"rows", table.rows}, {"units", table.units}, {"types", types}};
}

// A file's name need not be UTF-8.
std::string TextOf(const Json& manifest) { return manifest.dump(2, ' ', false, Json::error_handler_t::replace) + "\n"; }

Json ReadManifest(const std::filesystem::path& directory) {
  constexpr uint64_t kMaxManifestBytes = 256 << 20;
  constexpr int kMaxDepth = 8;
  const std::filesystem::path path = directory / kManifestFile;
  const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
    return depth <= kMaxDepth ? true : throw InvalidInput(path.string() + " is nested too deeply for a manifest");
  };
  Json manifest = Json::parse(server::ReadWholeFile(path, kMaxManifestBytes), limit_depth, /*allow_exceptions=*/false);
  if (!manifest.is_object() || !manifest.contains("levee_manifest"))
    throw InvalidInput(path.string() + " is damaged, or is no manifest of Levee's");
  return manifest;
}

// The library would convert a fraction or a negative number to a count without a word.
bool HasOnlyCounts(const Json& json) {
  if (json.is_structured()) return std::all_of(json.begin(), json.end(), HasOnlyCounts);
  return json.is_number_unsigned() || !json.is_number();
}

[[noreturn]] void RefuseAsDamaged(const std::filesystem::path& directory, std::string_view cause) {
  throw InvalidInput(fmt::format("{} is damaged ({})", (directory / kManifestFile).string(), cause));
}

std::set<std::string> HashesIn(const Json& manifest) {
  std::set<std::string> hashes;
  for (const Json& set : manifest.at("conditions")) hashes.insert(set.at("hash").get<std::string>());
  return hashes;
}

std::string HashesOnlyIn(const std::set<std::string>& own, const std::set<std::string>& other) {
  constexpr size_t kShown = 3;
  std::vector<std::string> only;
  size_t count = 0;
  for (const std::string& hash : own) {
    if (!other.contains(hash) && ++count <= kShown) only.push_back(ShortHash(hash));
  }
  if (count > kShown) only.push_back(fmt::format("and {} more", count - kShown));
  return count == 0 ? "no other" : Joined(only);
}

void CompareOptionsOf(const Json& a, const Json& b, std::vector<std::string>& remarks) {
  const auto first = a.at("options").get<Settings>(), second = b.at("options").get<Settings>();
  Settings all = first;
  all.insert(second.begin(), second.end());
  const auto text = [](const Settings& options, const std::string& name) {
    return options.contains(name) ? Quoted(options.at(name)) : "not set";
  };
  for (const auto& [name, value] : all) {
    if (first.contains(name) && second.contains(name) && first.at(name) == second.at(name)) continue;
    remarks.push_back(
        fmt::format("made with different options: {} is {} and {}", name, text(first, name), text(second, name)));
  }
  if (a.at("options_of_files").get<std::set<Settings>>() != b.at("options_of_files").get<std::set<Settings>>())
    remarks.emplace_back("made with different options: their input files imply other ones");
}

}  // namespace

struct ManifestJson {
  static Json Write(const Manifest& manifest, bool complete);
  static Manifest Read(const Json& json);
};

void Manifest::Add(const Result& result, EventOrigin origin) {
  auto& ranges = entries_[origin.input];
  if (ranges.empty() || ranges.back()[1] != origin.entry) ranges.push_back({origin.entry, origin.entry});
  ++ranges.back()[1];
  ++events.at(static_cast<size_t>(result.status()));
  set_name_ = result.conditions();
  set_hash_ = result.conditions_hash();
  if (built_in_.size() < kMaxListed) built_in_.insert(result.built_in().begin(), result.built_in().end());
  if (notices_.size() < kMaxListed) notices_.insert(result.notices().begin(), result.notices().end());
  if (result.interval_hash().empty()) return;
  Served& served = by_hash_.try_emplace(result.interval_hash(), Served{0, result.id(), result.id()}).first->second;
  ++served.events;
  served.first = std::min(served.first, result.id(), IsEarlier);
  served.last = std::max(served.last, result.id(), IsEarlier);
}

void Manifest::AddOptionsOfFile(const Settings& of_event) {
  Settings implied;
  for (const auto& [name, value] : of_event) {
    if (const auto own = options.find(name); own == options.end() || own->second != value) implied.emplace(name, value);
  }
  if (!implied.empty() && options_of_files_.size() < kMaxListed) options_of_files_.insert(std::move(implied));
}

Json ManifestJson::Write(const Manifest& manifest, bool complete) {
  const auto or_null = [](const auto& optional) { return optional ? Json(*optional) : Json(); };
  const auto& events = manifest.events;
  Json json{
      {"levee_manifest", kManifestFormat},
      {"release", manifest.release},
      {"client_release", server::Version()},
      {"pipeline", manifest.pipeline},
      {"inputs", Json::array()},
      {"options", manifest.options},
      {"options_of_files", manifest.options_of_files_},
      {"only", {{"run", or_null(manifest.choice.run)}, {"event", or_null(manifest.choice.event)}}},
      {"tables", Json::object()},
      {"set", manifest.set_hash_.empty() ? Json() : Json{{"name", manifest.set_name_}, {"hash", manifest.set_hash_}}},
      {"conditions", Json::array()},
      {"built_in", manifest.built_in_},
      {"events", {{"total", std::reduce(events.begin(), events.end())}}},
      {"notices", manifest.notices_},
      {"problems", manifest.problems},
      {"complete", complete}};
  for (const auto& [path, bytes, sha256] : manifest.inputs) {
    const auto entries = manifest.entries_.find(json["inputs"].size());
    json["inputs"].push_back({{"path", path},
                              {"bytes", or_null(bytes)},
                              {"sha256", sha256.empty() ? Json() : Json(sha256)},
                              {"entries", entries == manifest.entries_.end() ? Json::array() : Json(entries->second)}});
  }
  for (const auto& [name, table] : manifest.tables) json["tables"][name] = JsonOf(table);
  const auto moment = [](const EventId& id) { return Json{{"run", id.run}, {"lumi", id.lumi}}; };
  for (const auto& [hash, served] : manifest.by_hash_) {
    json["conditions"].push_back(
        {{"hash", hash}, {"events", served.events}, {"first", moment(served.first)}, {"last", moment(served.last)}});
  }
  for (size_t status = 0; status < events.size(); ++status)
    json["events"][std::string(NameOf(static_cast<Status>(status)))] = events.at(status);
  return json;
}

Manifest ManifestJson::Read(const Json& json) {
  const auto take = []<class T>(const Json& value, std::optional<T>& to) {
    if (!value.is_null()) to = value.get<T>();
  };
  Manifest manifest;
  json.at("release").get_to(manifest.release);
  json.at("pipeline").get_to(manifest.pipeline);
  for (const Json& input : json.at("inputs")) {
    input.at("entries").get_to(manifest.entries_[manifest.inputs.size()]);
    InputDigest& digest = manifest.inputs.emplace_back(InputDigest{input.at("path").get<std::string>()});
    take(input.at("bytes"), digest.bytes);
    if (!input.at("sha256").is_null()) input.at("sha256").get_to(digest.sha256);
  }
  json.at("options").get_to(manifest.options);
  json.at("options_of_files").get_to(manifest.options_of_files_);
  take(json.at("only").at("run"), manifest.choice.run);
  take(json.at("only").at("event"), manifest.choice.event);
  for (const auto& [name, table] : json.at("tables").items()) {
    manifest.tables[name] = {table.at("file").get<std::string>(), table.at("rows").get<uint64_t>(),
                             table.at("units").get<Settings>()};
    for (const auto& [column, type] : table.at("types").items())
      manifest.tables[name].types.emplace_back(column, type.get<std::string>());
  }
  if (const Json& set = json.at("set"); !set.is_null()) {
    set.at("name").get_to(manifest.set_name_);
    set.at("hash").get_to(manifest.set_hash_);
  }
  const auto moment = [](const Json& id) {
    return EventId{id.at("run").get<uint32_t>(), id.at("lumi").get<uint32_t>()};
  };
  for (const Json& set : json.at("conditions")) {
    manifest.by_hash_[set.at("hash").get<std::string>()] = {set.at("events").get<uint64_t>(), moment(set.at("first")),
                                                            moment(set.at("last"))};
  }
  json.at("built_in").get_to(manifest.built_in_);
  for (size_t status = 0; status < manifest.events.size(); ++status)
    json.at("events").at(std::string(NameOf(static_cast<Status>(status)))).get_to(manifest.events.at(status));
  json.at("notices").get_to(manifest.notices_);
  json.at("problems").get_to(manifest.problems);
  return manifest;
}

std::string Manifest::Text(bool complete) const { return TextOf(ManifestJson::Write(*this, complete)); }

std::string Checkpoint::Text() const {
  Json json = ManifestJson::Write(manifest, /*complete=*/false);
  json["checkpoint"] = {{"settings", settings}, {"events_read", events_read}, {"file_sizes", file_sizes}};
  return TextOf(json);
}

Checkpoint Checkpoint::Read(const std::filesystem::path& directory) try {
  const Json json = ReadManifest(directory);
  if (!HasOnlyCounts(json)) RefuseAsDamaged(directory, "a number in it is negative, too large or not whole");
  const Json& state = json.at("checkpoint");
  Checkpoint checkpoint{ManifestJson::Read(json), state.at("settings").get<Settings>(),
                        state.at("events_read").get<uint64_t>()};
  state.at("file_sizes").get_to(checkpoint.file_sizes);
  return checkpoint;
} catch (const Json::exception& problem) {
  RefuseAsDamaged(directory, problem.what());
}

std::vector<std::string> InputsOfFolder(const std::filesystem::path& directory) try {
  if (!std::filesystem::exists(directory / kManifestFile)) return {};
  const Json json = ReadManifest(directory);
  std::vector<std::string> paths;
  for (const Json& input : json.at("inputs"))
    paths.push_back(input.at("path").is_null() ? "" : input.at("path").get<std::string>());
  return paths;
} catch (const Json::exception& problem) {
  RefuseAsDamaged(directory, problem.what());
}

std::string ManifestWithTable(const std::filesystem::path& directory, const std::string& name,
                              const Manifest::Table& table, bool complete) try {
  Json manifest = ReadManifest(directory);
  manifest["tables"][name] = JsonOf(table);
  if (!complete) manifest["complete"] = false;
  return TextOf(manifest);
} catch (const Json::exception& problem) {
  RefuseAsDamaged(directory, problem.what());
}

std::vector<std::string> CompareManifests(const std::filesystem::path& actual,
                                          const std::filesystem::path& expected) try {
  if (!std::filesystem::exists(actual / kManifestFile) || !std::filesystem::exists(expected / kManifestFile)) return {};
  const Json a = ReadManifest(actual), b = ReadManifest(expected);
  std::vector<std::string> remarks;
  // `levee decompress` knows neither the conditions nor the options of its stream.
  if (!a.at("set").is_null() && !b.at("set").is_null()) {
    if (const auto first = HashesIn(a), second = HashesIn(b); first != second) {
      remarks.push_back(fmt::format("made with different conditions: {} has {}, and {} has {}", actual.string(),
                                    HashesOnlyIn(first, second), expected.string(), HashesOnlyIn(second, first)));
    }
    CompareOptionsOf(a, b, remarks);
  }
  for (const char* key : {"pipeline", "release"}) {
    if (a.at(key) != b.at(key))
      remarks.push_back(fmt::format("made with a different {}: {} and {}", key, a[key].dump(), b[key].dump()));
  }
  if (a.at("complete") != true)
    remarks.push_back(fmt::format("not both complete: see {}", (actual / kManifestFile).string()));
  if (b.at("complete") != true)
    remarks.push_back(fmt::format("not both complete: see {}", (expected / kManifestFile).string()));
  return remarks;
} catch (const InvalidInput& problem) {
  return {fmt::format("of unknown making: {}", problem.what())};
} catch (const Json::exception& problem) {
  return {fmt::format("of unknown making: a manifest is damaged ({})", problem.what())};
}

}  // namespace levee::client
