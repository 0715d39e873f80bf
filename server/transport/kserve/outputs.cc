#include "server/transport/kserve/outputs.h"

#include <algorithm>

#include "common/text/numbers.h"
#include "kernels/registry.h"
#include "server/transport/messages.h"

namespace levee::triton {
namespace {

using server::Reply;

constexpr uint32_t kRawOutputsField = 6;
// Below this size a copy costs less than a slice of its own.
constexpr size_t kLendFromBytes = 4096;

struct Values {
  DataType type;
  wire::Bytes bytes;
  bool in_reply = true;
};

std::pair<std::string_view, std::string_view> TableAndColumn(std::string_view name) {
  return {name.substr(0, name.find('.')), name.substr(name.find('.') + 1)};
}

// Returns an output of the table "response".
std::string ResponseText(std::string_view name, const Reply& reply) {
  if (name == kHashOutput) return reply.conditions_hash;
  std::string text;
  if (name != kIntervalHashesOutput) {
    for (const std::string& line : name == kNoticesOutput ? reply.notices : reply.built_in)
      text.append(line).append("\n");
    return text;
  }
  const std::vector<Reply::Interval> plain{{reply.events, reply.conditions_hash}};
  for (const Reply::Interval& interval : reply.intervals.empty() ? plain : reply.intervals) {
    for (uint32_t event = 0; event < interval.events; ++event) text.append(interval.hash).append("\n");
  }
  return text;
}

// `text` takes the values that do not lie in the reply.
Values ValuesOf(std::string_view name, const Reply& reply, std::string& text) {
  const auto [table_name, column_name] = TableAndColumn(name);
  if (table_name == "response") {
    text = ResponseText(name, reply);
    return {DataType::kU8, std::as_bytes(std::span(text)), false};
  }
  const Reply::Table& table = *std::ranges::find(reply.tables, table_name, &Reply::Table::name);
  if (column_name == kOffsetsColumn) return {DataType::kU32, reply.BytesAt(table.offsets)};
  const Reply::Column& column = *std::ranges::find(table.columns, column_name, &Reply::Column::name);
  return {column.type, reply.BytesAt(column.values)};
}

bool ComesOnlyByName(std::string_view name, const Schema& schema) {
  const auto [table, column] = TableAndColumn(name);
  if (name == kIntervalHashesOutput || name == kBuiltInOutput) return true;
  if (table == "events") return std::ranges::count(schema.event_flags, column, &FlagSchema::name) > 0;
  const auto found = std::ranges::find(schema.tables, table, &TableSchema::name);
  return found != schema.tables.end() && found->only_by_name;
}

// Lists the outputs of the same table, or else one of each table.
server::Refused RefuseUnknown(const std::string& name, const inference::ModelConfig& model) {
  std::string columns;
  std::string tables;
  for (std::string_view last; const auto& output : model.output()) {
    const std::string_view table = TableAndColumn(output.name()).first;
    if (table == TableAndColumn(name).first) columns.append(columns.empty() ? "" : ", ").append(output.name());
    if (table != std::exchange(last, table)) tables.append(tables.empty() ? "" : ", ").append(table);
  }
  return Refuse(
      Reason::kInvalid, "model {} has no output {}{}", model.name(), Quoted(name),
      columns.empty() ? "; outputs are named TABLE.COLUMN, and the tables are " + tables : "; it has " + columns);
}

}  // namespace

Expected<void> Outputs::Parse(const inference::ModelInferRequest& head, const inference::ModelConfig& model,
                              const WindowOpener& open) {
  model_ = &model;
  id_ = head.id();
  if (head.outputs().empty()) {
    const Schema& schema = FindPipeline(model.name()).schema();
    for (const auto& output : model.output()) {
      if (!ComesOnlyByName(output.name(), schema)) wanted_.push_back({output.name()});
    }
  }
  for (const auto& asked : head.outputs()) {
    const auto known = std::find_if(model.output().begin(), model.output().end(),
                                    [&asked](const auto& output) { return output.name() == asked.name(); });
    if (known == model.output().end()) return RefuseUnknown(asked.name(), model);
    if (std::ranges::count(wanted_, asked.name(), &Wanted::name) > 0)
      return Refuse(Reason::kInvalid, "the request asks for the output {} twice", asked.name());
    Expected<std::optional<Window>> window = WindowOf(asked.parameters(), open);
    LEVEE_RETURN_IF_REFUSED(window);
    Wanted& wanted = wanted_.emplace_back(Wanted{known->name(), std::move(*window)});
    if (wanted.window) wanted.parameters = asked.parameters();
  }
  return {};
}

std::vector<std::string> Outputs::Tables() const {
  std::vector<std::string> names{"events"};  // An empty list would mean the default tables.
  for (const Wanted& wanted : wanted_) {
    const auto [table, column] = TableAndColumn(wanted.name);
    if (table == "events") names.emplace_back(wanted.name);
    if (table == "events" || table == "errors" || table == "response") continue;
    // Offsets come with any column, so a request for them selects the table's first column.
    const auto first =
        std::find_if(model_->output().begin(), model_->output().end(),
                     [table = table](const auto& output) { return TableAndColumn(output.name()).first == table; });
    names.emplace_back(column == kOffsetsColumn ? std::string_view{first->name()} : wanted.name);
  }
  return names;
}

Expected<std::vector<MessagePiece>> Outputs::Encode(const Reply& reply) const {
  std::string text;
  inference::ModelInferResponse head;
  head.set_model_name(model_->name());
  head.set_model_version(kModelVersion);
  head.set_id(id_);
  std::vector<MessagePiece> pieces(1);
  for (const Wanted& wanted : wanted_) {
    Values values = ValuesOf(wanted.name, reply, text);
    inference::InferTensor& output = *head.add_outputs();
    output.mutable_name()->assign(wanted.name);
    output.mutable_datatype()->assign(DatatypeOf(server::WireType(values.type)));
    output.add_shape(static_cast<int64_t>(values.bytes.size() / SizeOf(values.type)));
    if (wanted.window) {
      if (values.bytes.size() > wanted.window->size()) {
        return server::TooLarge("the output " + output.name(), values.bytes.size(), "bytes", wanted.window->size(),
                                "give it more shared memory");
      }
      LEVEE_RETURN_IF_REFUSED(wanted.window->Write(std::exchange(values.bytes, {})));
      *output.mutable_parameters() = wanted.parameters;
    }
    // Clients pair outputs and contents by their places, so an empty one is sent too.
    wire::AppendFieldPrefix(kRawOutputsField, values.bytes.size(), pieces.back().text);
    if (values.in_reply && values.bytes.size() >= kLendFromBytes) {
      pieces.back().values = values.bytes;
      pieces.emplace_back();
    } else {
      pieces.back().text.append(reinterpret_cast<const char*>(values.bytes.data()), values.bytes.size());
    }
  }
  pieces.back().text.append(head.SerializeAsString());
  return pieces;
}

}  // namespace levee::triton
