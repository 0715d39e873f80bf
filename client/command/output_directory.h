// The files that `levee submit --out` writes: one for each table, each starting with the column `event`. The
// table "compressed" is not rows but a stream, and is written as it is.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "client/command/catalog.h"
#include "client/pipelines/pipeline_files.h"
#include "client/tables/output_file.h"
#include "client/tables/table_writer.h"

namespace levee::client {

class OutputDirectory {
 public:
  // Makes the directory. A file that is there stays until its table has a first row, or until Close.
  OutputDirectory(std::filesystem::path directory, Format format, const Catalog& catalog, const PipelineFiles& files);

  // Whether it would write over that file.
  bool Replaces(const std::filesystem::path& file) const;

  void Add(const Result& result);
  void Add(const FileFault& fault);
  // A table that never had a row gets its header.
  void Close();

 private:
  std::filesystem::path PathOf(std::string_view table) const;
  void AppendBlankRow(const EventId& id, Table table);
  void Append(const EventId& id, const Table& table, bool blank = false);
  std::span<const std::string> LabelsOf(std::string_view table, std::string_view column) const;

  std::filesystem::path directory_;
  Format format_;
  const Catalog& catalog_;
  const PipelineFiles& files_;
  std::map<std::string, std::vector<std::string>, std::less<>> labels_;  // By column.
  struct OpenTable {
    std::unique_ptr<TableWriter> writer;
    size_t columns;
  };
  std::map<std::string, OpenTable, std::less<>> tables_;
  std::optional<OutputFile> compressed_;
  std::vector<uint64_t> event_column_;
  std::vector<OutputColumn> columns_;
};

}  // namespace levee::client
