#include "client/cli/report/summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "client/cli/report/error_text.h"

namespace levee::client {
namespace {

constexpr size_t kRowsShown = 8;
constexpr size_t kExamples = 5;
constexpr size_t kPartsShown = 3;
// At most this many parts of a detector, notices or sets of conditions are told apart.
constexpr size_t kMaxDistinct = 10'000;

std::string CellText(const Column& column, size_t row) {
  return VisitType(column.type, [&]<class T>(T /*zero*/) { return fmt::format("{}", column.values<T>()[row]); });
}

// Returns the map's entries, with the highest counts first.
template <class Map, class CountOf>
auto MostFirst(const Map& map, CountOf count_of) {
  std::vector<const typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (const auto& entry : map) entries.push_back(&entry);
  std::ranges::stable_sort(entries, std::greater(), [&](const auto* entry) { return count_of(entry->second); });
  return entries;
}

}  // namespace

uint64_t Summary::events() const { return std::accumulate(by_status_.begin(), by_status_.end(), uint64_t{0}); }

void Summary::Add(const Result& result) {
  ++by_status_.at(static_cast<size_t>(result.status()));
  if (conditions_.size() < kMaxDistinct) conditions_.try_emplace(result.conditions_hash(), result.conditions());
  const std::string& interval = result.interval_hash();
  if (interval != result.conditions_hash() && (intervals_.size() < kMaxDistinct || intervals_.contains(interval)))
    ++intervals_[interval];
  if (built_in_.size() < kMaxDistinct) built_in_.insert(result.built_in().begin(), result.built_in().end());
  if (notices_.size() < kMaxDistinct) notices_.insert(result.notices().begin(), result.notices().end());
  for (const Table& table : result.tables()) {
    if (table.name != "events" && table.name != "errors") AddProduct(result.id(), table);
  }
  for (const EventError& error : result.errors()) {
    Kind& kind = Count(error.kind, 1);
    kind.recovered += error.recovered ? 1 : 0;
    kind.known += error.known ? 1 : 0;
    if (error.known) continue;  // Known faults are in every event, and would hide the places that are new.
    if (kind.examples.size() < kExamples) kind.examples.push_back(EventText(result.id()) + ": " + DetailText(error));
    const std::string part = PartText(error);
    if (!part.empty() && (kind.by_part.size() < kMaxDistinct || kind.by_part.contains(part))) ++kind.by_part[part];
  }
  for (const DroppedErrorCount& dropped : result.dropped_errors()) {
    const auto known = catalog_.kinds.find(dropped.kind);
    Count(known == catalog_.kinds.end() ? std::to_string(dropped.kind) : known->second.name, dropped.count);
  }
}

void Summary::Add(const FileFault& fault, const std::string& path) {
  const EventError error = ErrorOf(fault.record);
  Kind& kind = kinds_[std::string(error.kind)];
  ++kind.count;
  if (kind.examples.size() == kExamples) return;
  kind.examples.push_back(path + (fault.id ? ", " + EventText(*fault.id) : "") + ": " + DetailText(error));
}

Summary::Kind& Summary::Count(std::string_view name, uint64_t count) {
  Kind& kind = kinds_[std::string(name)];
  kind.count += count;
  if (std::exchange(kind.last_event, events()) != events()) ++kind.events;
  return kind;
}

void Summary::AddProduct(const EventId& id, const Table& table) {
  Product& product = products_[std::string(table.name)];
  product.rows += table.rows;
  if (product.first_rows.empty()) {
    auto& header = product.first_rows.emplace_back(1, "event");
    for (const Column& column : table.columns) header.emplace_back(column.name);
  }
  for (size_t row = 0; row < table.rows && product.first_rows.size() <= kRowsShown; ++row) {
    auto& cells = product.first_rows.emplace_back(1, std::to_string(id.event));
    for (const Column& column : table.columns) cells.push_back(CellText(column, row));
  }
}

std::string Summary::CommonestFailure() const {
  for (const auto* entry : MostFirst(kinds_, [](const Kind& kind) { return kind.events; })) {
    const Catalog::KindInfo* info = InfoOf(entry->first);
    if (entry->second.events > 0 && info != nullptr && info->severity == static_cast<uint32_t>(Severity::kFatal))
      return fmt::format(", most with {}: {}. {}", info->name, info->meaning, info->advice);
  }
  return "";
}

const Catalog::KindInfo* Summary::InfoOf(const std::string& name) const {
  const auto known = std::ranges::find(catalog_.kinds, name, [](const auto& entry) { return entry.second.name; });
  return known == catalog_.kinds.end() ? nullptr : &known->second;
}

void Summary::PrintOutcome(std::string_view pipeline, double seconds) const {
  std::vector<std::string> counts;
  for (const Status status : {Status::kOk, Status::kRecovered, Status::kDegraded, Status::kFailed}) {
    counts.push_back(fmt::format("{} {}", events(status), NameOf(status)));
  }
  fmt::print("{}: {} in {:.2f} s: {}\n", pipeline, Counted(events(), "event"), seconds, Joined(counts));
  for (const auto& [hash, name] : conditions_) fmt::print("Conditions: {} ({})\n", Printable(name), ShortHash(hash));
  for (size_t shown = 0; const auto* entry : MostFirst(intervals_, std::identity())) {
    if (++shown > kRowsShown) break;
    fmt::print("  {} for {}\n", entry->first.empty() ? "no interval" : ShortHash(entry->first),
               Counted(entry->second, "event"));
  }
  if (intervals_.size() > kRowsShown) fmt::print("  and {} more\n", intervals_.size() - kRowsShown);
  if (!built_in_.empty()) fmt::print("Built in, and not given: {}\n", Printable(Joined(built_in_)));
  for (const std::string& notice : notices_) fmt::print("Notice: {}\n", Printable(notice));
}

void Summary::PrintProducts() const {
  for (const auto& [name, product] : products_) {
    fmt::print("\n{}: {}{}\n", name, Counted(product.rows, "row"),
               product.rows > kRowsShown ? "; --out DIR writes them all" : "");
    if (product.rows > 0) PrintGrid(product.first_rows);
  }
}

void Summary::PrintErrors() const {
  if (kinds_.empty()) fmt::print("\nNo errors.\n");
  for (const auto* entry : MostFirst(kinds_, [](const Kind& kind) { return kind.count; }))
    PrintKind(entry->first, entry->second);
}

void Summary::PrintKind(const std::string& name, const Kind& kind) const {
  fmt::print("\n{}: {}{}{}{}\n", name, Counted(kind.count, "time"),
             kind.events > 0 ? " in " + Counted(kind.events, "event") : "",
             kind.recovered > 0 ? fmt::format(", {} recovered with nothing lost", kind.recovered) : "",
             kind.known > 0 ? fmt::format(", {} at known faults", kind.known) : "");
  const uint64_t unlisted = kind.count - kind.known;
  if (unlisted == 0) return;
  Grid grid;
  if (const Catalog::KindInfo* info = InfoOf(name))
    grid = {{"Wrong", info->meaning}, {"Lost", info->loss}, {"To do", info->advice}, {"Fields", info->fields}};
  if (unlisted > kExamples && !kind.by_part.empty()) {
    std::vector<std::string> parts;
    for (const auto* part : MostFirst(kind.by_part, std::identity())) {
      if (parts.size() < kPartsShown) parts.push_back(fmt::format("{} ({})", part->first, part->second));
    }
    grid.push_back({"Most in", Joined(parts, "; ")});
  }
  for (const std::string& example : kind.examples)
    grid.push_back({&example == kind.examples.data() ? "Where" : "", example});
  if (unlisted > kind.examples.size())
    grid.push_back({"", fmt::format("and {} more", unlisted - kind.examples.size())});
  PrintGrid(grid);
}

void Summary::PrintCounts() const {
  Grid grid;
  for (const auto& [name, product] : products_) grid.push_back({name, Counted(product.rows, "row")});
  std::vector<std::string> counts;
  for (const auto* entry : MostFirst(kinds_, [](const Kind& kind) { return kind.count; })) {
    counts.push_back(fmt::format("{} {}", entry->second.count, entry->first));
  }
  grid.push_back({"errors", counts.empty() ? "none" : Joined(counts)});
  PrintGrid(grid);
}

}  // namespace levee::client
