// This file declares the subcommands of `levee`, apart from the parsing of their arguments. An exception that leaves
// one ends the program with its message, and with kUsage for a UsageError or WrongSetting and kIncomplete for any
// other.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "client/cli/pipelines/pipeline_files.h"
#include "client/formats/tables/table_writer.h"
#include "client/library/options.h"

namespace levee::client {

enum class Exit : uint8_t { kOk = 0, kIncomplete = 1, kUsage = 2, kStrict = 3 };

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A command's target is either servers or the engine in this process.
struct Target {
  ClientOptions client;
  bool local = false;
  std::string backend = "auto";  // The back end and the configuration apply only with `local`.
  std::string config_file;
  std::string config_text;
};

// Selects the events that --run and --event ask for, or all if neither is given.
struct EventChoice {
  std::optional<uint32_t> run;
  std::optional<uint64_t> event;

  bool Has(const EventId& id) const { return run.value_or(id.run) == id.run && event.value_or(id.event) == id.event; }
};

// `levee submit` and `levee bench` have these arguments in common.
struct JobArguments {
  Target target;
  std::string pipeline;
  std::vector<std::string> files;
  std::string conditions;
  std::vector<std::string> tables;
  Settings options;
};

struct SubmitArguments : JobArguments {
  EventChoice choice;
  uint32_t assumed_run = 0;  // Events whose file gives no run get this one, and this section.
  uint32_t assumed_lumi = 0;
  std::string out;
  Format format = Format::kCsv;
  bool with_coordinates = false;
  bool with_file = false;
  bool resume = false;  // An unfinished job that cannot be resumed is an error.
  bool strict = false;
};
Exit Submit(const SubmitArguments& arguments);

struct ExtractArguments {
  std::string pipeline;
  std::vector<std::string> files;
  Settings options;
  EventChoice choice;
  std::string out;
  bool force = false;
};
Exit Extract(const ExtractArguments& arguments);

struct ReweightArguments {
  Target target;
  std::string file;
  std::vector<std::string> cards;
  std::string old_card;
  std::string conditions;
  Settings options;
  std::string out;
  bool force = false;
};
Exit Reweight(const ReweightArguments& arguments);

struct BenchArguments : JobArguments {
  double seconds = 5;
  bool latency_only = false;
};
Exit Bench(const BenchArguments& arguments);

Exit Generate(const PipelineFiles& files, GenerateRequest request, bool force);

struct DescribeArguments {
  Target target;
  std::string pipeline;
  bool errors = false;
  bool json = false;
  std::string triton_models;  // Triton's model files are written to this directory.
};
Exit Describe(const DescribeArguments& arguments);

struct StatusArguments {
  Target target;
  double wait_seconds = 0;
  bool json = false;
  bool watch = false;
  double interval_seconds = 2;
};
Exit ShowStatus(const StatusArguments& arguments);
// Ends only with a signal, or when its output is closed.
Exit WatchStatus(const StatusArguments& arguments);

struct CompareArguments {
  std::string actual;
  std::vector<std::string> expected;  // Only the truth may have several.
  std::vector<std::string> key;
  std::vector<std::string> ignore;
  std::vector<std::string> skip;
  std::vector<std::string> tolerance;
  std::string tolerances;
  double absolute = 0;
  double relative = 0;
  bool subset = false;
  bool truth = false;  // `expected` is the truth of simulated TPC frames.
};
Exit Compare(const CompareArguments& arguments);

struct DecompressArguments {
  std::vector<std::string> files;
  std::string out;
  Format format = Format::kCsv;
  bool renumber = false;
};
Exit Decompress(const DecompressArguments& arguments);

struct ReplayArguments {
  Target target;  // The target gives the servers to ask if there is no `path`, and the back end to run on.
  std::string path;
  EventChoice choice;
  std::string capture;
  std::string save;
  std::string out;
};
Exit Replay(const ReplayArguments& arguments);

// Each subcommand of `levee conditions` reads some of these arguments.
struct ConditionsArguments {
  Target target;
  std::string name;
  std::string directory;
  std::string file;
  std::string other;  // This is the second set of a diff.
  std::string record;
  std::vector<std::string> paths;  // An import has its files here, and last the directory.
  std::optional<uint32_t> run;
  uint32_t lumi = 1;
  bool force = false;
  bool json = false;
};
Exit ListConditions(const ConditionsArguments& arguments);
Exit CheckConditions(const ConditionsArguments& arguments);
Exit LoadConditions(const ConditionsArguments& arguments);
Exit RetireConditions(const ConditionsArguments& arguments);
Exit ShowConditions(const ConditionsArguments& arguments);
Exit DiffConditions(const ConditionsArguments& arguments);
Exit ImportCmsRecord(const ConditionsArguments& arguments);
// Lists the records that ImportCmsRecord takes.
std::string CmsRecordNames();
Exit WriteTemplate(const ConditionsArguments& arguments);
Exit ImportEndcapMap(const ConditionsArguments& arguments);
Exit ImportLinkMap(const ConditionsArguments& arguments);

}  // namespace levee::client
