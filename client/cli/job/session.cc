#include "client/cli/job/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "client/cli/report/terminal.h"
#include "client/library/control.h"
#include "client/library/internal/channel.h"
#include "client/library/internal/response.h"
#include "common/text/numbers.h"
#include "server/conditions/files.h"
#include "server/local_server.h"

namespace levee::client {
namespace {

// A server that takes longer over a question about itself is taken to hang.
constexpr std::chrono::milliseconds kProbeTimeout{5000};

template <class Items>
std::string NamesOf(const Items& items) {
  std::vector<std::string> names;
  for (const auto& item : items) names.push_back(item.name());
  return Joined(names);
}

template <class Items>
auto* FindNamed(const Items& items, std::string_view name) {
  const auto found = std::find_if(items.begin(), items.end(), [&](const auto& item) { return item.name() == name; });
  return found == items.end() ? nullptr : &*found;
}

const std::string& CheckedName(const std::string& name) {
  if (!IsIdentifier(name)) ThrowMalformed("its description has the name " + Quoted(name));
  return name;
}

void CheckOptions(const v1::PipelineInfo& pipeline, const Settings& options) {
  for (const auto& [name, value] : options) {
    // Protobuf sends only UTF-8. Control characters are valid in it, though they are not printable.
    std::string text = value;
    std::erase_if(text, [](unsigned char letter) { return letter < ' '; });
    if (Printable(text) != text)
      throw UsageError(fmt::format("the option {} is {}, which is no text in UTF-8", name, Quoted(value)));
    if (FindNamed(pipeline.options(), name) != nullptr) continue;
    throw UsageError(fmt::format("pipeline {} has no option {}; it has: {}", pipeline.name(), Quoted(name),
                                 pipeline.options().empty() ? "none" : NamesOf(pipeline.options())));
  }
}

void CheckTables(const v1::PipelineInfo& pipeline, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (name == "all" || name == "events" || name == "errors") continue;
    if (name.starts_with("events.") && FindNamed(pipeline.event_columns(), name.substr(name.find('.') + 1)) != nullptr)
      continue;
    const size_t dot = name.find('.');
    const v1::TableInfo* table = FindNamed(pipeline.tables(), name.substr(0, dot));
    if (table == nullptr) {
      throw UsageError(fmt::format("pipeline {} has no table {}; it has: {}", pipeline.name(),
                                   Quoted(name.substr(0, dot)), NamesOf(pipeline.tables())));
    }
    if (dot != std::string::npos && FindNamed(table->columns(), name.substr(dot + 1)) == nullptr) {
      throw UsageError(fmt::format("table {} has no column {}; it has: {}", table->name(), Quoted(name.substr(dot + 1)),
                                   NamesOf(table->columns())));
    }
  }
}

void AddTable(const v1::PipelineInfo& pipeline, std::string_view extra, std::vector<std::string>& names) {
  if (std::ranges::count(names, "all") > 0) return;
  const bool defaults = names.empty();
  for (const v1::TableInfo& table : pipeline.tables()) {
    if ((defaults && table.by_default()) || table.name() == extra) names.push_back(table.name());
  }
}

void AddIfAsked(const v1::TableInfo& table, const std::vector<std::string>& names, Catalog& catalog) {
  const auto asked = [&](const std::string& name) { return std::ranges::find(names, name) != names.end(); };
  const bool whole =
      names.empty() ? table.by_default() : (asked("all") && !table.only_by_name()) || asked(table.name());
  Catalog::TableInfo info{CheckedName(table.name())};
  for (const v1::ColumnInfo& column : table.columns()) {
    if (!whole && !asked(table.name() + "." + column.name())) continue;
    info.columns.push_back({CheckedName(column.name()), TypeFromWire(column.type()), column.unit()});
  }
  if (!info.columns.empty()) catalog.tables.push_back(std::move(info));
}

void AddEventColumns(const v1::PipelineInfo& pipeline, const std::vector<std::string>& names, Catalog& catalog) {
  const bool implied = std::ranges::any_of(catalog.tables, [&](const Catalog::TableInfo& asked) {
    const v1::TableInfo* table = FindNamed(pipeline.tables(), asked.name);
    return table != nullptr && table->only_by_name();
  });
  for (const v1::ColumnInfo& column : pipeline.event_columns()) {
    if (implied || std::ranges::count(names, "events." + column.name()) > 0)
      catalog.tables[0].columns.push_back({CheckedName(column.name()), TypeFromWire(column.type())});
  }
}

Catalog CatalogOf(const v1::DescribeResponse& description, const v1::PipelineInfo& pipeline,
                  const std::vector<std::string>& tables) {
  constexpr uint32_t kCodeLimit = 1 << 16;
  Catalog catalog{.max_event_bytes = std::min(pipeline.max_event_bytes(), description.limits().max_request_bytes())};
  catalog.release = description.version();
  for (const v1::OptionInfo& option : pipeline.options())
    catalog.default_options[option.name()] = option.default_value();
  for (const v1::TableInfo& table : description.common_tables()) AddIfAsked(table, {"all"}, catalog);
  if (catalog.tables.size() != 2 || catalog.tables[1].name != "errors") ThrowMalformed("it describes no table errors");
  for (const v1::TableInfo& table : pipeline.tables()) AddIfAsked(table, tables, catalog);
  AddEventColumns(pipeline, tables, catalog);
  for (const v1::ErrorInfo& kind : description.errors()) {
    if (kind.kind() >= kCodeLimit || kind.stage_code() >= kCodeLimit) ThrowMalformed("an error's number is too large");
    catalog.kinds[kind.kind()] = {CheckedName(kind.name()),
                                  CheckedName(kind.stage()),
                                  kind.stage_code(),
                                  static_cast<uint32_t>(kind.severity()),
                                  kind.meaning(),
                                  kind.loss(),
                                  kind.fields(),
                                  kind.advice()};
  }
  return catalog;
}

}  // namespace

Session::Session(const Target& target, std::string conditions)
    : options_(target.client), conditions_(std::move(conditions)) {
  if (!target.local) return;
  if (conditions_ == "default" && !std::filesystem::is_directory(conditions_)) conditions_.clear();
  if (!conditions_.empty() && !std::filesystem::is_directory(conditions_)) {
    throw std::runtime_error("with --local, --conditions names a directory, and " + conditions_ + " is none");
  }
  local_ = std::make_unique<server::LocalServer>(
      server::LocalOptions{target.backend, target.config_file, target.config_text, conditions_});
  options_.make_channel = [local = local_.get()] { return local->NewChannel(); };
  options_.connections = std::min(options_.connections, 2);
}

Session::~Session() = default;

std::vector<Control> Session::Controls() const {
  std::vector<Control> controls;
  for (const std::string& address : AddressesOf(options_)) controls.emplace_back(options_, address);
  return controls;
}

Control Session::FirstAnswering() const {
  ClientOptions probing = options_;
  probing.timeout = std::min(options_.timeout, kProbeTimeout);
  std::vector<std::string> failures;
  for (const std::string& address : AddressesOf(options_)) {
    try {
      Control control(probing, address);
      control.ListConditions();
      control.set_timeout(options_.timeout);
      for (const std::string& failure : failures) PrintProblem(failure);
      return control;
    } catch (const CallError& error) {
      failures.emplace_back(error.what());
    }
  }
  throw std::runtime_error(Joined(failures, "; "));
}

Plan Session::MakePlan(const std::string& pipeline, std::vector<std::string> tables, const Settings& options,
                       std::string_view extra_table) const {
  const Control control = FirstAnswering();
  const v1::DescribeResponse description = control.Describe();
  const v1::PipelineInfo* info = FindNamed(description.pipelines(), pipeline);
  if (info == nullptr) {
    throw std::runtime_error(fmt::format("the server at {} has no pipeline {}; it has: {}", control.address(),
                                         Quoted(pipeline), NamesOf(description.pipelines())));
  }
  CheckOptions(*info, options);
  CheckTables(*info, tables);
  if (FindNamed(info->tables(), extra_table) != nullptr) AddTable(*info, extra_table, tables);
  Plan plan{options_, {pipeline, tables, options}, CatalogOf(description, *info, tables)};
  plan.client.batch_events = std::min<uint64_t>(options_.batch_events, description.limits().max_request_events());
  plan.client.batch_bytes = std::min<uint64_t>(options_.batch_bytes, description.limits().max_request_bytes());
  if (!local_ && !conditions_.empty()) ChooseConditions(control, plan.job);
  return plan;
}

bool Session::Serves(const Job& job, const std::string& hash) const {
  if (!job.conditions_hash.empty()) return job.conditions_hash == hash;
  for (Control& control : Controls()) {
    control.set_timeout(std::min(options_.timeout, kProbeTimeout));
    try {
      const v1::ListConditionsResponse loaded = control.ListConditions();
      const v1::ConditionsInfo* set = FindNamed(loaded.sets(), job.conditions.empty() ? "default" : job.conditions);
      if (set != nullptr && set->hash() == hash) return true;
    } catch (const CallError& error) {
      PrintProblem(error.what());
    }
  }
  return false;
}

// A directory cannot be sent along with events, so it stands for the loaded set with the same contents. One server
// that has the set is enough, since the others are passed over.
void Session::ChooseConditions(const Control& first, Job& job) const {
  const bool is_directory = std::filesystem::is_directory(conditions_);
  const std::string hash = is_directory ? server::ConditionsDirectory(conditions_).Hash() : "";
  std::string names;
  if (FindConditions(first, hash, job, names)) return;
  for (Control& control : Controls()) {
    control.set_timeout(std::min(options_.timeout, kProbeTimeout));
    try {
      if (control.address() != first.address() && FindConditions(control, hash, job, names)) return;
    } catch (const CallError& error) {
      PrintProblem(error.what());
    }
  }
  if (!is_directory) {
    throw std::runtime_error(fmt::format(
        "{} is neither a directory nor a set of conditions on the server, which has: {}", Quoted(conditions_), names));
  }
  throw std::runtime_error(fmt::format(
      "none of the server's sets of conditions ({0}) has the contents of {1}. Load it with `levee conditions load NAME "
      "{1}`, start the server with `--conditions NAME={1}`, or use --local",
      names, conditions_));
}

bool Session::FindConditions(const Control& control, const std::string& hash, Job& job, std::string& names) const {
  const v1::ListConditionsResponse loaded = control.ListConditions();
  names = NamesOf(loaded.sets());
  const v1::ConditionsInfo* found = FindNamed(loaded.sets(), conditions_);
  // An empty directory merely shares the set's name.
  const bool by_name = hash.empty() || (found != nullptr && hash == server::HashOf({}));
  if (!by_name && (found == nullptr || found->hash() != hash)) {
    const auto same =
        std::find_if(loaded.sets().begin(), loaded.sets().end(), [&](const auto& set) { return set.hash() == hash; });
    found = same == loaded.sets().end() ? nullptr : &*same;
  }
  if (found == nullptr) return false;
  job.conditions = found->name();
  job.conditions_hash = by_name ? "" : hash;
  return true;
}

}  // namespace levee::client
