#include "server/response/reply.h"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include <fmt/core.h>
#include "proto/wire/block.h"

namespace levee::server {
namespace {

enum EventsColumn { kStatus, kErrorCount };
// The table "errors" starts with these columns. A record's fields after `kind` follow, and `known` comes last.
enum ErrorsColumn { kKind, kSeverity, kStage };

// Decides where everything lies, and then fills it in. It never reads what it wrote, which a caller can change.
class Builder {
 public:
  Builder(const WorkItem& item, std::span<const EventResults> all_results, Reply& reply)
      : item_(item), job_(item.job), schema_(job_.definition().schema()), all_results_(all_results), reply_(reply) {}

  Expected<void> Build() {
    reply_.events = item_.events.size();
    reply_.tables.reserve(CommonTables().size() + schema_.tables.size());
    LEVEE_RETURN_IF_REFUSED(Place());
    for (const Extent gap : gaps_) std::memset(start_ + gap.offset, 0, gap.size);
    FillEvents(reply_.tables[0]);
    FillFlags(reply_.tables[0]);
    FillErrors(reply_.tables[1]);
    auto next = reply_.tables.begin() + std::ssize(CommonTables());
    for (int table = 0; table < kMaxTables; ++table) {
      if (job_.task.selection.Has(table)) FillProducts(table, *next++);
    }
    return {};
  }

 private:
  // The answer goes into the request's buffer if it fits there, and else on the heap.
  Expected<void> Place() {
    const AnswerBuffer& buffer = item_.answer_buffer;
    if (!buffer.bytes.empty()) Plan(buffer.bytes);
    const bool in_buffer = !buffer.bytes.empty() && reply_.size <= buffer.bytes.size();
    if (!in_buffer) Plan({});
    for (const Reply::Table& table : reply_.tables) {
      if (table.rows > UINT32_MAX)
        return TooLarge(fmt::format("the table {}", table.name), table.rows, "rows", UINT32_MAX,
                        "send fewer events at once");
    }
    reply_.in_region = in_buffer && !buffer.pooled;
    if (!reply_.in_region && reply_.size > item_.max_response_bytes) {
      return TooLarge("the answer", reply_.size, "bytes", item_.max_response_bytes,
                      "send fewer events at once or ask for fewer columns. On ProcessStream, the limit is "
                      "response_pool_mib");
    }
    reply_.data = in_buffer ? buffer.pooled : wire::NewBlock(reply_.size);
    start_ = in_buffer ? buffer.bytes.data() : reply_.data.get();
    return {};
  }

  // Returns where the device has put a column, if that is in `buffer`. The column then stays there.
  std::optional<Extent> PlaceIn(std::span<const std::byte> buffer, int table, size_t selected) const {
    if (all_results_.size() != 1 || selected >= all_results_[0].rows(table).columns.size()) return std::nullopt;
    const std::span<const std::byte> values = all_results_[0].rows(table).columns[selected];
    const uint64_t offset = reinterpret_cast<uintptr_t>(values.data()) - reinterpret_cast<uintptr_t>(buffer.data());
    return offset < buffer.size() ? std::optional(Extent{offset, values.size()}) : std::nullopt;
  }

  // Reserves the buffer up to the end of the columns that the device has put there.
  void TakeColumnsIn(std::span<const std::byte> buffer) {
    for (int table = 0; table < kMaxTables; ++table) {
      for (size_t column = 0; const std::optional<Extent> place = PlaceIn(buffer, table, column); ++column) {
        if (place->offset < reply_.size) throw CorruptProducts("the columns of the products overlap");
        gaps_.push_back({reply_.size, place->offset - reply_.size});
        reply_.size = place->offset;
        Take(place->size);
      }
    }
  }

  Extent Take(uint64_t bytes) {
    const Extent place{reply_.size, bytes};
    reply_.size = RoundUp(place.offset + bytes, Reply::kAlignment);
    gaps_.push_back({place.offset + bytes, reply_.size - place.offset - bytes});
    return place;
  }

  Reply::Table& AddTable(std::string_view name, uint64_t rows) {
    reply_.tables.push_back({name, rows, Take((reply_.events + 1) * sizeof(uint32_t))});
    return reply_.tables.back();
  }

  void AddColumn(Reply::Table& table, std::string_view name, DataType type,
                 std::optional<Extent> place = std::nullopt) {
    table.columns.push_back({name, type, place ? *place : Take(table.rows * SizeOf(type))});
  }

  void Plan(std::span<const std::byte> buffer) {
    reply_.tables.clear();
    gaps_.clear();
    reply_.size = 0;
    TakeColumnsIn(buffer);
    uint64_t records = 0;
    for (const EventResults& results : all_results_) records += results.records().size();
    for (const TableSchema& common : CommonTables()) {
      Reply::Table& table = AddTable(common.name, reply_.tables.empty() ? reply_.events : records);
      for (const ColumnSchema& column : common.columns) AddColumn(table, column.name, column.type);
    }
    for (size_t flag = 0; flag < schema_.event_flags.size(); ++flag) {
      if (IsColumn(flag)) AddColumn(reply_.tables[0], schema_.event_flags[flag].name, DataType::kU8);
    }
    for (int index = 0; index < std::ssize(schema_.tables); ++index) {
      if (!job_.task.selection.Has(index)) continue;
      uint64_t rows = 0;
      for (const EventResults& results : all_results_) rows += results.rows(index).count();
      Reply::Table& table = AddTable(schema_.tables[index].name, rows);
      for (int column = 0; column < std::ssize(schema_.tables[index].columns); ++column) {
        if (!job_.task.selection.Has(index, column)) continue;
        AddColumn(table, schema_.tables[index].columns[column].name,
                  job_.definition().TypeOf(index, column, job_.task.options),
                  PlaceIn(buffer, index, table.columns.size()));
      }
    }
  }

  template <class T>
  T* At(Extent place) const {
    return reinterpret_cast<T*>(start_ + place.offset);
  }

  static void Label(Reply::Column& column, uint32_t value, std::string_view name) {
    const std::pair label{value, name};
    if (std::ranges::find(column.labels, label) == column.labels.end()) column.labels.push_back(label);
  }

  void FillEvents(Reply::Table& table) {
    auto* offsets = At<uint32_t>(table.offsets);
    auto* statuses = At<EventStatus>(table.columns[kStatus].values);
    auto* counts = At<uint32_t>(table.columns[kErrorCount].values);
    for (uint32_t event = 0; event <= reply_.events; ++event) offsets[event] = event;
    for (const EventResults& results : all_results_) {
      for (std::optional<EventStatus> before; const EventVerdict& verdict : results.events()) {
        *statuses++ = verdict.status;
        *counts++ = verdict.n_errors;
        if (std::exchange(before, verdict.status) == verdict.status) continue;
        Label(table.columns[kStatus], static_cast<uint32_t>(verdict.status), NameOf(verdict.status));
      }
    }
  }

  bool IsColumn(size_t flag) const { return (job_.task.selection.event_flags >> flag & 1) != 0; }

  void FillFlags(Reply::Table& events) {
    for (size_t flag = 0, column = kErrorCount; flag < schema_.event_flags.size(); ++flag) {
      const FlagSchema& schema = schema_.event_flags[flag];
      uint8_t* cell = IsColumn(flag) ? At<uint8_t>(events.columns[++column].values) : nullptr;
      bool any = false;
      for (const EventResults& results : all_results_) {
        for (const EventVerdict& verdict : results.events()) {
          const bool set = (verdict.flags >> flag & 1) != 0;
          any |= set;
          if (cell != nullptr) *cell++ = set ? 1 : 0;
        }
      }
      if (any && schema.name.empty()) reply_.notices.emplace_back(schema.text);
    }
  }

  void FillErrors(Reply::Table& table) {
    auto* offset = At<uint32_t>(table.offsets);
    *offset = 0;
    for (size_t row = 0; const EventResults& results : all_results_) {
      for (uint32_t end = row; const EventVerdict& verdict : results.events()) *++offset = end += verdict.records;
      for (const EventResults::Record& record : results.records()) FillError(table, row++, record);
      for (const auto& [event, counts] : results.dropped()) {
        for (uint32_t kind = 0; kind < kErrorKindLimit; ++kind) {
          if (counts.by_kind[kind] > 0) reply_.dropped.push_back({event, kind, counts.by_kind[kind]});
        }
      }
    }
  }

  void FillError(Reply::Table& table, size_t row, const EventResults::Record& record) {
    const ErrorInfo& info = *FindError(record.error.kind);
    At<ErrorKind>(table.columns[kKind].values)[row] = info.kind;
    At<Severity>(table.columns[kSeverity].values)[row] = info.severity;
    At<uint8_t>(table.columns[kStage].values)[row] = StageCode(info);
    At<uint8_t>(table.columns.back().values)[row] = record.known ? 1 : 0;
    Label(table.columns[kKind], static_cast<uint32_t>(info.kind), info.name);
    Label(table.columns[kSeverity], static_cast<uint32_t>(info.severity), NameOf(info.severity));
    Label(table.columns[kStage], StageCode(info), info.stage);
    for (size_t column = kStage; const ErrorColumn& field : ErrorColumns().subspan(1)) {
      const size_t width = SizeOf(field.schema.type);
      std::memcpy(At<std::byte>(table.columns[++column].values) + row * width,
                  reinterpret_cast<const std::byte*>(&record.error) + field.offset, width);
    }
  }

  void FillProducts(int index, Reply::Table& table) {
    auto* offset = At<uint32_t>(table.offsets);
    *offset = 0;
    for (uint32_t end = 0; const EventResults& results : all_results_) {
      const EventResults::Rows& rows = results.rows(index);
      const uint32_t before = std::exchange(end, end + rows.count());
      for (size_t event = 1; event <= results.events().size(); ++event) {
        *++offset = before + (rows.offsets.empty() ? 0 : rows.offsets[event]);
      }
      for (size_t column = 0; column < rows.columns.size(); ++column) {
        const size_t width = SizeOf(table.columns[column].type);
        const std::span<const std::byte> values = rows.columns[column];
        if (values.size() != rows.count() * width)
          throw CorruptProducts("a column of the products has the wrong width");
        std::byte* to = At<std::byte>(table.columns[column].values) + before * width;
        // The std::ranges::copy of g++ 12 would move the values a byte at a time.
        if (to != values.data()) std::copy_n(values.data(), values.size(), to);
      }
    }
  }

  const WorkItem& item_;
  const JobSpec& job_;
  const Schema& schema_;
  std::span<const EventResults> all_results_;
  Reply& reply_;
  std::byte* start_ = nullptr;
  std::vector<Extent> gaps_;  // The gaps between the ranges are zeroed, or they would hold an earlier caller's bytes.
};

void AddNewTexts(std::span<const std::string> texts, std::vector<std::string>& all) {
  constexpr size_t kMaxTexts = 256;  // A request can span thousands of intervals, each with notices of its own.
  for (const std::string& text : texts) {
    if (all.size() < kMaxTexts && std::ranges::count(all, text) == 0) all.push_back(text);
  }
}

void DescribeConditions(const JobSpec& job, std::span<const EventResults> all_results, Reply& reply) {
  reply.conditions = job.conditions->name;
  if (job.version == nullptr) {
    reply.conditions_hash = job.use->hash;
    reply.notices = job.use->notices;
    reply.built_in = job.use->built_in;
    return;
  }
  reply.conditions_hash = job.version->hash;
  for (const ConditionsUse* last = nullptr; const EventResults& results : all_results) {
    const ConditionsUse& use = *results.conditions();
    if (reply.intervals.empty() || reply.intervals.back().hash != use.hash) reply.intervals.push_back({0, use.hash});
    reply.intervals.back().events += results.events().size();
    if (std::exchange(last, &use) == &use) continue;
    AddNewTexts(use.notices, reply.notices);
    AddNewTexts(use.built_in, reply.built_in);
  }
}

std::array<TableSchema, 2> MakeCommonTables() {
  using enum DataType;
  TableSchema errors{"errors",
                     "What was wrong, and where",
                     true,
                     {ErrorColumns().front().schema,
                      {"severity", kU8, "", "1 warning, 2 error, 3 fatal"},
                      {"stage", kU8, "", "The step that found it"}}};
  for (const ErrorColumn& field : ErrorColumns().subspan(1)) errors.columns.push_back(field.schema);
  errors.columns.push_back({"known", kU8, "", "1 if known_faults.csv lists it, so that it degrades no event"});
  return {{{"events",
            "One row for each event",
            true,
            {{"status", kU8, "", "0 ok, 1 recovered, 2 degraded, 3 failed"},
             {"n_errors", kU32, "", "Exact, also where the table errors holds only the first ones"}}},
           std::move(errors)}};
}

}  // namespace

std::span<const TableSchema> CommonTables() {
  static const std::array<TableSchema, 2> kTables = MakeCommonTables();
  return kTables;
}

uint8_t StageCode(const ErrorInfo& error) {
  static const auto kByKind = [] {
    std::array<uint8_t, kErrorKindLimit> by_kind{};
    std::vector<std::string_view> stages;
    for (const ErrorInfo& info : ErrorTable()) {
      const size_t place = std::ranges::find(stages, info.stage) - stages.begin();
      if (place == stages.size()) stages.push_back(info.stage);
      by_kind.at(static_cast<size_t>(info.kind)) = place + 1;
    }
    return by_kind;
  }();
  return kByKind.at(static_cast<size_t>(error.kind));
}

Expected<std::shared_ptr<Reply>> Assemble(const WorkItem& item, std::span<const EventResults> all_results) {
  auto reply = std::make_shared<Reply>();
  DescribeConditions(item.job, all_results, *reply);
  LEVEE_RETURN_IF_REFUSED(Builder(item, all_results, *reply).Build());
  return reply;
}

}  // namespace levee::server
