// Writes the files of `levee submit --out`: one for each table, each starting with the column `event`. The table
// "compressed" is not rows but a stream, and is written as it is.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "client/cli/job/added_columns.h"
#include "client/cli/job/catalog.h"
#include "client/cli/job/manifest.h"
#include "client/cli/job/result_folder.h"
#include "client/cli/pipelines/pipeline_files.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/tables/table_writer.h"

namespace levee::client {

class OutputDirectory {
 public:
  // Throws UsageError as ResultFolder does. Nothing in the directory changes before Commit.
  OutputDirectory(std::filesystem::path directory, Format format, const Catalog& catalog, const PipelineFiles& files,
                  std::span<const std::string> inputs = {});

  // These two ask for more columns, before the first row. AddCoordinates throws UsageError if no table names crystals.
  void AddCoordinates();
  void AddFileColumn(std::span<const std::string> inputs);

  void Add(const Result& result, EventOrigin origin);
  void Add(const FileFault& fault, size_t input);
  // Writes out all rows so far. A later job goes on from the files as they are now, if it finds them in its staging().
  void Flush();
  const std::filesystem::path& staging() const { return folder_.staging(); }
  // Puts the tables in the place of the earlier job's, and returns where they are. Those of a job that is not complete
  // replace nothing: they go to a new directory if they would. A table that never had a row gets its header.
  std::filesystem::path Commit(bool complete);
  // The caller fills in the inputs, the options and the problems. Commit writes it last.
  Manifest& manifest() { return manifest_; }

 private:
  struct RowKey {
    EventId id;
    uint64_t entry = kNoEvent;
    uint64_t input = 0;
    std::shared_ptr<const Result> result;  // It keeps the values of the event's tables.
  };

  std::filesystem::path PathFor(std::string_view table) const;
  void AppendBlankRow(const RowKey& key, Table table);
  void Append(const RowKey& key, const Table& table, bool blank = false);
  void ListColumns(const RowKey& key, const Table& table, bool blank);
  void NoteTypes(const Table& table);
  std::span<const std::string> LabelsOf(std::string_view table, std::string_view column) const;

  ResultFolder folder_;
  Manifest manifest_;
  Format format_;
  const Catalog& catalog_;
  const PipelineFiles& files_;
  std::map<std::string, std::vector<std::string>, std::less<>> labels_;  // The keys are names of columns.
  struct OpenTable {
    std::unique_ptr<TableWriter> writer;
    size_t columns;
    std::vector<Type> types;  // These were the types of the server's columns in the last rows.
  };
  std::map<std::string, OpenTable, std::less<>> tables_;
  std::optional<OutputFile> compressed_;
  std::optional<CrystalCoordinates> coordinates_;
  std::vector<uint64_t> event_column_;
  std::vector<uint64_t> file_column_;
  std::vector<uint32_t> run_column_;
  std::vector<uint64_t> entry_column_;
  std::vector<OutputColumn> columns_;
};

}  // namespace levee::client
