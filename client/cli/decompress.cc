#include <fmt/format.h>

#include <filesystem>

#include <algorithm>
#include <set>
#include "client/cli/commands.h"
#include "client/cli/job/manifest.h"
#include "client/cli/job/result_folder.h"
#include "client/cli/report/error_text.h"
#include "client/cli/report/terminal.h"
#include "client/formats/tables/compressed_file.h"
#include "kernels/registry.h"
#include "server/base/host.h"

namespace levee::client {
namespace {

namespace fs = std::filesystem;

// Returns nothing at the end of the file.
std::optional<tpc::DecompressedFrame> NextFrame(InputFile& file) {
  const uint64_t offset = file.offset();
  tpc::StreamHeader header;
  try {
    const std::string_view start = file.Peek(sizeof header);
    if (!start.empty()) header = tpc::ReadStreamHeader(std::as_bytes(std::span(start)));
    return ReadStream(file);
  } catch (const std::bad_alloc&) {
    // The clusters are held twice while they are sorted.
    const uint64_t needed = header.bytes + 2 * sizeof(tpc::Cluster) * uint64_t{header.clusters};
    const std::string purpose = fmt::format("for a frame of {}, which needs at least {}",
                                            Counted(header.clusters, "cluster"), ByteText(needed));
    throw InvalidInput(fmt::format("{}, at byte {}: {}", file.path(), offset, NoMemoryText(purpose)));
  } catch (const InvalidInput& error) {
    if (std::string_view(error.what()).find(file.path()) != std::string_view::npos) throw;
    throw InvalidInput(fmt::format("{}, at byte {}: {}", file.path(), offset, error.what()));
  }
}

void PrintFrame(const tpc::DecompressedFrame& frame) {
  const double bits = 8.0 * static_cast<double>(frame.stream_bytes) / static_cast<double>(frame.clusters.size());
  fmt::print("event {}: {}, {}, in {}{}\n", frame.event, Counted(frame.clusters.size(), "cluster"),
             frame.precision == tpc::Precision::kRounded ? "rounded" : "lossless", Counted(frame.stream_bytes, "byte"),
             frame.clusters.empty() ? "" : fmt::format(", {:.2f} bits a cluster", bits));
}

// Writes the table clusters, in a directory that holds no other job's results.
class ClustersOutput {
 public:
  explicit ClustersOutput(const DecompressArguments& arguments)
      : directory_(arguments.out),
        name_(TableFileName("clusters", arguments.format)),
        mode_(ModeFor(arguments)),
        folder_(directory_, {name_}, arguments.files, mode_),
        digests_(arguments.files) {}

  void Add(const tpc::DecompressedFrame& frame, Format format) {
    if (!events_.insert(frame.event).second) {
      throw std::runtime_error(
          fmt::format("two frames have the number {}, so their clusters could not be told apart. "
                      "Decompress each job's file on its own, or give --renumber",
                      frame.event));
    }
    if (!writer_) writer_.emplace(format, folder_.PathFor(name_));
    writer_->Append(frame);
    rows_ += frame.clusters.size();
  }

  // A slip in a file's name leaves no empty table behind.
  void Commit(bool complete) {
    if (!writer_) return;
    writer_->Close();
    const fs::path written = folder_.Commit(ManifestText(complete), complete);
    if (written != directory_) PrintProblem(IncompleteText(directory_, written));
    fmt::print("Written to {}\n", Printable((written / name_).string()));
  }

 private:
  std::string ManifestText(bool complete) {
    Manifest::Table table{name_, rows_};
    const std::vector<TableSchema>& tables = FindPipeline("tpc").schema().tables;
    for (const ColumnSchema& column : std::ranges::find(tables, "clusters", &TableSchema::name)->columns) {
      if (!column.unit.empty()) table.units.emplace(column.name, column.unit);
      table.types.emplace_back(column.name, NameOf(column.type));
    }
    if (mode_ == ResultFolder::Mode::kExtend && fs::exists(directory_ / kManifestFile))
      return ManifestWithTable(directory_, "clusters", table, complete);
    Manifest manifest;
    manifest.release = server::Version();
    manifest.pipeline = "tpc";
    manifest.inputs = digests_.Finish(/*wait=*/true);
    manifest.tables["clusters"] = table;
    manifest.events.at(static_cast<size_t>(Status::kOk)) = events_.size();
    return manifest.Text(complete);
  }

  // The clusters may join the job that their stream is from, unless it has some already.
  static ResultFolder::Mode ModeFor(const DecompressArguments& arguments) {
    const fs::path directory = arguments.out;
    if (!HoldsSubmittedJob(directory)) return ResultFolder::Mode::kReplace;
    const auto has_clusters = [&](Format format) { return fs::exists(directory / TableFileName("clusters", format)); };
    std::error_code absent;
    if (arguments.files.size() == 1 && fs::equivalent(arguments.files.front(), directory / "compressed.bin", absent) &&
        std::ranges::none_of(kFormats, has_clusters))
      return ResultFolder::Mode::kExtend;
    throw UsageError(arguments.out + " holds the results of a job; give another directory");
  }

  fs::path directory_;
  std::string name_;
  ResultFolder::Mode mode_;
  ResultFolder folder_;
  InputDigests digests_;
  uint64_t rows_ = 0;
  std::optional<ClusterFile> writer_;
  std::set<uint64_t> events_;
};

}  // namespace

Exit Decompress(const DecompressArguments& arguments) {
  std::optional<ClustersOutput> output;
  if (!arguments.out.empty()) output.emplace(arguments);
  uint64_t frames = 0;
  Exit exit = Exit::kOk;
  for (const std::string& path : arguments.files) {
    try {
      InputFile file(path);
      while (auto frame = NextFrame(file)) {
        if (arguments.renumber) frame->event = frames++;
        PrintFrame(*frame);
        if (output) output->Add(*frame, arguments.format);
      }
      if (file.offset() == 0) throw InvalidInput(path + " is empty: it was cut, or none of its frames had products");
    } catch (const InvalidInput& error) {
      PrintProblem(error.what());
      exit = Exit::kIncomplete;
    }
  }
  if (output) output->Commit(exit == Exit::kOk);
  return exit;
}

}  // namespace levee::client
