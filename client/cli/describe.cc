#include <fmt/format.h>

#include <algorithm>

#include "client/cli/commands.h"
#include "client/cli/job/session.h"
#include "client/cli/report/json.h"
#include "client/cli/report/terminal.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/bytes/staging_directory.h"
#include "client/library/control.h"
#include "client/library/internal/response.h"
#include "common/text/numbers.h"
#include "server/transport/kserve/model.h"

namespace levee::client {
namespace {

void KeepOnly(const std::string& name, v1::DescribeResponse& description) {
  std::vector<std::string> known;
  for (const v1::PipelineInfo& pipeline : description.pipelines()) known.push_back(pipeline.name());
  const auto keep = [](auto& items, auto wanted) {
    items.erase(std::remove_if(items.begin(), items.end(), std::not_fn(wanted)), items.end());
  };
  keep(*description.mutable_pipelines(),
       [&](const auto& pipeline) { return EqualsIgnoringCase(pipeline.name(), name); });
  if (description.pipelines().empty()) {
    throw UsageError(fmt::format("unknown pipeline {}; the pipelines are: {}", Quoted(name), Joined(known)));
  }
  const v1::PipelineInfo& kept = description.pipelines(0);
  keep(*description.mutable_errors(), [&](const auto& error) {
    return error.pipeline().empty() || error.pipeline() == kept.name() || error.pipeline() == kept.also_errors_of();
  });
}

void PrintTable(const v1::TableInfo& table, bool has_default) {
  const char* remark = has_default && table.by_default() ? " (default)" : table.only_by_name() ? " (only by name)" : "";
  fmt::print("\n  Table {}{}: {}\n", Printable(table.name()), remark, Printable(table.meaning()));
  Grid grid;
  for (const v1::ColumnInfo& column : table.columns()) {
    grid.push_back({column.name(), std::string(NameOf(TypeFromWire(column.type()))), column.unit(), column.meaning()});
  }
  PrintGrid(grid, 4);
}

void PrintPipeline(const v1::PipelineInfo& pipeline) {
  fmt::print("\nPipeline {}: {}\n", Printable(pipeline.name()), Printable(pipeline.summary()));
  Grid grid{{"Input", pipeline.input()},
            {"Limits", fmt::format("{} an event; {} kept for each", ByteText(pipeline.max_event_bytes()),
                                   Counted(pipeline.error_records(), "error record"))}};
  for (const v1::OptionInfo& option : pipeline.options()) {
    grid.push_back(
        {"Option", fmt::format("{} (default {}): {}", option.name(), option.default_value(), option.meaning())});
  }
  for (const v1::BufferInfo& buffer : pipeline.buffers()) {
    grid.push_back({"Buffer", fmt::format("{} (capacity {}, reserve {}): {}", buffer.name(), buffer.capacity(),
                                          buffer.reserve(), buffer.meaning())});
  }
  for (const v1::ColumnInfo& column : pipeline.event_columns())
    grid.push_back({"Column", fmt::format("events.{}: {}", column.name(), column.meaning())});
  if (!pipeline.conditions_files().empty()) grid.push_back({"Conditions", Joined(pipeline.conditions_files())});
  PrintGrid(grid);
  for (const v1::TableInfo& table : pipeline.tables()) PrintTable(table, /*has_default=*/true);
}

void PrintOverview(const v1::DescribeResponse& description) {
  const v1::Limits& limits = description.limits();
  fmt::print("Levee {}\n", Printable(description.version()));
  PrintGrid({{"Message", ByteText(limits.max_message_bytes()) + " at most; more goes in chunks"},
             {"Request", fmt::format("{} and {} at most", ByteText(limits.max_request_bytes()),
                                     Counted(limits.max_request_events(), "event"))},
             {"Response", ByteText(limits.max_response_bytes()) + " at most"}});
  for (const v1::PipelineInfo& pipeline : description.pipelines()) PrintPipeline(pipeline);
  fmt::print("\nEvery pipeline\n");
  for (const v1::TableInfo& table : description.common_tables()) PrintTable(table, /*has_default=*/false);
  fmt::print("\n--errors lists the {} of error.\n", Counted(static_cast<uint64_t>(description.errors_size()), "kind"));
}

void PrintErrors(const v1::DescribeResponse& description) {
  for (const v1::ErrorInfo& error : description.errors()) {
    const bool known = error.severity() >= v1::SEVERITY_WARNING && error.severity() <= v1::SEVERITY_FATAL;
    fmt::print("{} ({}): {}, at stage {}\n", Printable(error.name()), error.kind(),
               known ? NameOf(static_cast<Severity>(error.severity())) : "unknown severity", Printable(error.stage()));
    PrintGrid(
        {{"Wrong", error.meaning()}, {"Lost", error.loss()}, {"To do", error.advice()}, {"Fields", error.fields()}});
  }
}

void WriteTritonModels(const v1::DescribeResponse& description, const std::filesystem::path& directory) {
  for (const v1::PipelineInfo& pipeline : description.pipelines()) {
    std::string plain = pipeline.name();
    std::ranges::replace(plain, '-', '_');
    if (!IsIdentifier(plain)) ThrowMalformed("its description has the name " + Quoted(pipeline.name()));
    const std::filesystem::path file = directory / pipeline.name() / "config.pbtxt";
    MakeDirectory(file.parent_path());
    WriteAside(file,
               [&](const auto& staged) { WriteFile(staged, triton::TextOf(triton::ModelOf(pipeline, description))); });
    fmt::print("Wrote {}\n", Printable(file.string()));
  }
}

}  // namespace

Exit Describe(const DescribeArguments& arguments) {
  const Session session(arguments.target);
  v1::DescribeResponse description = session.FirstAnswering().Describe();
  if (!arguments.pipeline.empty()) KeepOnly(arguments.pipeline, description);
  if (!arguments.triton_models.empty()) {
    WriteTritonModels(description, arguments.triton_models);
  } else if (arguments.json) {
    PrintJson(description);
  } else if (arguments.errors) {
    PrintErrors(description);
  } else {
    PrintOverview(description);
  }
  return Exit::kOk;
}

}  // namespace levee::client
