// This file parses the arguments of `levee`. It is the command's only file that includes CLI11, which is slow to
// compile.
#include <fmt/format.h>
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdlib>
#include <functional>
#include <memory>

#include <csignal>
#include "client/cli/commands.h"
#include "client/cli/report/error_text.h"
#include "client/cli/report/terminal.h"
#include "common/invalid_input.h"
#include "common/text/numbers.h"

namespace levee::client {
namespace {

using Strings = std::vector<std::string>;

// An Action runs the subcommand that the arguments chose, once they have all been accepted.
using Action = std::function<Exit()>;

template <class Arguments>
Arguments& Bind(CLI::App& command, Action& chosen, Exit (*run)(const Arguments&)) {
  auto arguments = std::make_shared<Arguments>();
  command.callback([&chosen, run, arguments] { chosen = [run, arguments] { return run(*arguments); }; });
  return *arguments;
}

// CLI11 would read 000123, as CMS writes a run in a file's name, as an octal number.
CLI::Validator Decimal(uint64_t least, uint64_t most) {
  const auto rewrite = [least, most](std::string& text) -> std::string {
    uint64_t value = 0;
    if (NumberParser().Parse(text, value) != NumberFault::kNone || value < least || value > most) {
      return fmt::format("{} is not a whole number from {} to {}", Quoted(text), least, most);
    }
    text = std::to_string(value);
    return {};
  };
  return {rewrite, ""};
}

// The comparisons are written so that NaN fails.
CLI::Validator Between(double least, double most) {
  const auto check = [least, most](const std::string& text) -> std::string {
    double value = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc() && value >= least &&
        value <= most)
      return {};
    return fmt::format("{} is not a number from {} to {}", Quoted(text), least, most);
  };
  return {check, ""};
}

// Takes one value each time that it is given, so that it does not swallow the file names after it.
CLI::Option* AddList(CLI::App& command, const std::string& name, Strings& values, const std::string& help) {
  return command.add_option(name, values, help)->allow_extra_args(false);
}

void AddServers(CLI::App& command, Target& target) {
  ClientOptions& client = target.client;
  // As CLI11's envname, the variable would count as --server, and so exclude --local.
  if (const char* servers = std::getenv("LEVEE_SERVER"); servers != nullptr && *servers != 0) {
    client.servers = CLI::detail::split(servers, ',');
  }
  AddList(command, "--server", client.servers,
          fmt::format("HOST:PORT or unix:PATH; several with commas [$LEVEE_SERVER, or {}]", kDefaultServer))
      ->delimiter(',')
      ->type_name("ADDR");
  const auto set_timeout = [&client](double seconds) {
    client.timeout = std::chrono::milliseconds(std::llround(1000 * seconds));
  };
  command
      .add_option_function<double>("--timeout", set_timeout,
                                   fmt::format("Seconds to wait for an answer [{}]", client.timeout.count() / 1000))
      ->check(Between(0.01, 86400.0));
  command.add_flag("--tls", client.tls.enabled, "Use TLS; the flags below imply it")->group("TLS");
  const auto add = [&](const char* name, std::string& value, const char* type, const char* help) {
    command.add_option(name, value, help)->type_name(type)->group("TLS");
  };
  add("--tls-ca", client.tls.ca_file, "FILE", "Who may sign the server's certificate [the system's authorities]");
  add("--tls-cert", client.tls.certificate_file, "FILE", "This client's certificate, for mutual TLS");
  add("--tls-key", client.tls.key_file, "FILE", "Its private key");
  command.get_option("--tls-cert")->needs("--tls-key");
  command.get_option("--tls-key")->needs("--tls-cert");
  add("--tls-server-name", client.tls.server_name, "NAME", "The name in the server's certificate [that of --server]");
}

CLI::Option* AddBackend(CLI::App& command, Target& target) {
  return command.add_option("--backend", target.backend, "Of the engine in this process: auto, cuda, hip or cpu")
      ->capture_default_str();
}

void AddTarget(CLI::App& command, Target& target) {
  AddServers(command, target);
  CLI::Option* local = command.add_flag("--local", target.local, "Run the engine in this process, without a server");
  local->excludes("--server");
  AddBackend(command, target)->needs(local);
  command.add_option("--config", target.config_file, "With --local: as for levee-server")
      ->type_name("FILE")
      ->needs(local);
}

void AddOptions(CLI::App& command, Settings& options) {
  const auto set_options = [&options](const Strings& pairs) {
    for (const std::string& pair : pairs) {
      const size_t equals = pair.find('=');
      if (equals == std::string::npos) throw UsageError("--option takes KEY=VALUE, not " + Quoted(pair));
      options[pair.substr(0, equals)] = pair.substr(equals + 1);
    }
  };
  command.add_option_function<Strings>("--option", set_options, "An option of the pipeline; see levee describe")
      ->allow_extra_args(false)
      ->type_name("KEY=VALUE");
}

template <class Arguments>
void AddInput(CLI::App& command, Arguments& arguments) {
  const auto known_pipeline = [](const std::string& name) -> std::string {
    try {
      FindPipelineFiles(name);
      return {};
    } catch (const InvalidInput& error) {
      return error.what();
    }
  };
  Strings names;
  for (const PipelineFiles& files : AllPipelineFiles()) names.emplace_back(files.name);
  command.add_option("PIPELINE", arguments.pipeline, Joined(names))->required()->check(known_pipeline);
  command.add_option("FILE", arguments.files, "Input, gzipped or not");
  AddOptions(command, arguments.options);
  for (const PipelineFiles& files : AllPipelineFiles()) {
    for (const std::string& option : files.options_with_flags) {
      std::string flag = "--" + option;
      std::ranges::replace(flag, '_', '-');
      command.add_option_function<std::string>(
          flag, [&arguments, option](const std::string& value) { arguments.options[option] = value; },
          "For " + std::string(files.name) + ": short for --option " + option + "=TEXT");
    }
  }
}

void AddJob(CLI::App& command, JobArguments& arguments) {
  AddInput(command, arguments);
  AddTarget(command, arguments.target);
  command.add_option("--conditions", arguments.conditions, "A set on the server, or a directory")
      ->type_name("NAME_OR_DIR");
  AddList(command, "--tables", arguments.tables, "TABLE, TABLE.COLUMN or all; see levee describe")
      ->delimiter(',')
      ->type_name("A,B")
      ->transform([](const std::string& name) { return std::string(Trim(name)); });
  ClientOptions& client = arguments.target.client;
  command.add_option("--connections", client.connections, "To each server")
      ->transform(Decimal(1, 64))
      ->capture_default_str();
  command
      .add_option_function<int>(
          "--batch-kib", [&client](int kib) { client.batch_bytes = size_t{1024} * static_cast<size_t>(kib); },
          fmt::format("Of events in one request [{}]", client.batch_bytes / 1024))
      ->transform(Decimal(1, 65536));
}

void AddOutput(CLI::App& command, std::string& directory, Format& format, const std::string& help) {
  CLI::Option* out = command.add_option("--out", directory, help)->type_name("DIR");
  const auto set_format = [&format](const std::string& name) {
    for (const Format known : kFormats) {
      format = known;
      if (EqualsIgnoringCase(ExtensionOf(known).substr(1), name)) return;
    }
    throw UsageError("--format takes csv, arrow, npz or json, not " + Quoted(name));
  };
  command.add_option_function<std::string>("--format", set_format, "csv, arrow, npz or json [csv]")->needs(out);
}

void AddChoice(CLI::App& command, EventChoice& choice, const std::string& help) {
  command.add_option("--run", choice.run, "Only events of this run")->transform(Decimal(0, UINT32_MAX));
  command.add_option("--event", choice.event, help)->transform(Decimal(0, UINT64_MAX));
}

void AddSubmit(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("submit", "Reconstruct the events of files");
  SubmitArguments& arguments = Bind(command, chosen, Submit);
  AddJob(command, arguments);
  command.get_option("FILE")->required();
  AddChoice(command, arguments.choice, "Only this event, with the words around each of its errors");
  AddOutput(command, arguments.out, arguments.format, "Write the tables there, in place of a summary");
  CLI::Option* run =
      command.add_option("--assume-run", arguments.assumed_run, "For files that give no run: that of their conditions")
          ->transform(Decimal(1, UINT32_MAX));
  command.add_option("--assume-lumi", arguments.assumed_lumi, "Their luminosity section")
      ->transform(Decimal(1, UINT32_MAX))
      ->needs(run);
  command
      .add_flag("--with-coordinates", arguments.with_coordinates, "Add ieta, iphi, ix, iy and iz to tables of crystals")
      ->needs("--out");
  command.add_flag("--with-file", arguments.with_file, "Add the column file to the tables events and errors")
      ->needs("--out");
  command
      .add_flag("--resume", arguments.resume,
                "Stop if an unfinished job in --out cannot be resumed, and do not start over")
      ->needs("--out");
  command.add_flag("--strict", arguments.strict, "Exit with 3 if an event was degraded or failed");
}

void AddReweight(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("reweight", "Copy an LHE file, with a new weight for each parameter card");
  ReweightArguments& arguments = Bind(command, chosen, Reweight);
  command.add_option("FILE", arguments.file, "Les Houches events, gzipped or not")->required();
  AddList(command, "--card", arguments.cards, "A whole param_card.dat; give one for each weight")
      ->type_name("FILE")
      ->required();
  command.add_option("--out", arguments.out, "The file to write; gzipped if it ends in .gz")
      ->type_name("FILE")
      ->required();
  command.add_flag("--force", arguments.force, "Replace a file that has other contents");
  command.add_option("--old-card", arguments.old_card, "The card that made the events [that of the header]")
      ->type_name("FILE");
  command.add_option("--conditions", arguments.conditions, "Take the old card from this set")
      ->type_name("NAME_OR_DIR")
      ->excludes("--old-card");
  command
      .add_option_function<std::string>(
          "--on-shell", [&arguments](const std::string& value) { arguments.options["on_shell"] = value; },
          "require, or rescale to move the momenta onto each card's mass shells [require]")
      ->check(CLI::IsMember({"require", "rescale"}));
  AddOptions(command, arguments.options);
  AddTarget(command, arguments.target);
}

void AddExtract(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("extract", "Copy one event into a file of its own, without a server");
  ExtractArguments& arguments = Bind(command, chosen, Extract);
  AddInput(command, arguments);
  AddChoice(command, arguments.choice, "The event's number, as submit gives it");
  command.add_option("--out", arguments.out, "The file to write")->type_name("FILE");
  command.add_flag("--force", arguments.force, "Replace a file that has other contents");
  for (const char* name : {"FILE", "--event", "--out"}) command.get_option(name)->required();
}

void AddBench(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("bench", "Measure throughput and latency, with files or generated events");
  BenchArguments& arguments = Bind(command, chosen, Bench);
  AddJob(command, arguments);
  command.add_option("--seconds", arguments.seconds, "Under full load")
      ->check(Between(0.01, 86400.0))
      ->capture_default_str();
  command.add_flag("--latency-only", arguments.latency_only, "Spend that time on one event at a time instead");
}

void AddGenerate(CLI::App& app, Action& chosen) {
  CLI::App& generate = *app.add_subcommand("generate", "Write a file of simulated events")->require_subcommand(1);
  for (const PipelineFiles& files : AllPipelineFiles()) {
    if (files.generate == nullptr) continue;
    CLI::App& command = *generate.add_subcommand(std::string(files.name), std::string(files.generator_summary));
    auto request = std::make_shared<GenerateRequest>();
    auto force = std::make_shared<bool>(false);
    command.callback([&chosen, &files, request, force] {
      chosen = [&files, request, force] { return Generate(files, *request, *force); };
    });
    command.add_option("--out", request->path, "The file to write")->type_name("FILE")->required();
    command.add_flag("--force", *force, "Replace a file that has other contents");
    if (!files.generates_one_event) {
      command.add_option("--events", request->events, "How many")
          ->transform(Decimal(0, 1'000'000'000))
          ->capture_default_str();
    }
    command.add_option("--seed", request->seed, "The same seed gives the same file")
        ->transform(Decimal(0, UINT64_MAX))
        ->capture_default_str();
    for (const GeneratorSetting& setting : files.generator_settings) {
      std::string& value = request->settings[setting.name] = setting.default_value;
      command.add_option("--" + setting.name, value, setting.meaning)->capture_default_str();
    }
  }
}

void AddDescribe(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("describe", "List the pipelines, with their options, tables and limits");
  DescribeArguments& arguments = Bind(command, chosen, Describe);
  command.add_option("PIPELINE", arguments.pipeline, "Only this one");
  AddTarget(command, arguments.target);
  command.add_flag("--errors", arguments.errors, "List the kinds of error instead");
  command.add_flag("--json", arguments.json, "Print all of it as JSON");
  command.add_option("--triton-models", arguments.triton_models, "Write DIR/PIPELINE/config.pbtxt, for SONIC")
      ->type_name("DIR");
}

void AddStatus(CLI::App& app, Action& chosen) {
  CLI::App& command =
      *app.add_subcommand("status", "Show how servers are doing; exit with 0 only if all are ready and agree");
  StatusArguments& arguments = Bind(command, chosen, ShowStatus);
  arguments.target.client.timeout = std::chrono::seconds(5);
  AddServers(command, arguments.target);
  command.add_option("--wait", arguments.wait_seconds, "Seconds to wait for them to be ready")
      ->check(Between(0.0, 86400.0));
  command.add_flag("--json", arguments.json, "Print a line of JSON for each");
  command
      .add_flag("--watch", arguments.watch, "Keep showing whether the trouble is the detector, GPU, load or network")
      ->excludes("--wait", "--json");
  command.add_option("--interval", arguments.interval_seconds, "Seconds between two looks [2]")
      ->check(Between(0.1, 60.0))
      ->needs("--watch");
}

void AddCompare(CLI::App& app, Action& chosen) {
  CLI::App& command =
      *app.add_subcommand("compare", "Compare tables, and say by how much they differ; exit with 0 only if they agree");
  CompareArguments& arguments = Bind(command, chosen, Compare);
  command.add_option("ACTUAL", arguments.actual, "A table, a directory of them, or a ROOT file")->required();
  command.add_option("EXPECTED", arguments.expected, "The same; with --truth, each simulated frame")->required();
  AddList(command, "--key", arguments.key, "Match rows by these columns [event, fed, detid and the like]")
      ->delimiter(',')
      ->type_name("A,B");
  AddList(command, "--ignore", arguments.ignore, "Leave out these columns")->delimiter(',')->type_name("A,B");
  AddList(command, "--skip", arguments.skip, "Leave out the rows with this value")
      ->delimiter(',')
      ->type_name("COLUMN=VALUE");
  command.add_flag("--subset", arguments.subset,
                   "EXPECTED has only some of the rows or tables, or ACTUAL only some columns");
  command.add_option("--atol", arguments.absolute, "Absolute tolerance for fractions")->check(Between(0.0, 1e300));
  command.add_option("--rtol", arguments.relative, "Relative tolerance for fractions")->check(Between(0.0, 1e300));
  AddList(command, "--tolerance", arguments.tolerance, "For one column")->type_name("COLUMN=ABS[,REL[,SHARE]]");
  command.add_option("--tolerances", arguments.tolerances, "A named set: ecal-float, ecal-double or ecal-clusters")
      ->type_name("NAME");
  command.add_flag("--truth", arguments.truth, "Print the quality of TPC tracks; EXPECTED are their simulated frames")
      ->excludes("--key", "--ignore", "--skip", "--subset", "--atol", "--rtol", "--tolerance", "--tolerances");
}

void AddDecompress(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("decompress", "Turn compressed.bin back into TPC clusters, without a server");
  DecompressArguments& arguments = Bind(command, chosen, Decompress);
  command.add_option("FILE", arguments.files, "As levee submit tpc wrote it, gzipped or not")->required();
  AddOutput(command, arguments.out, arguments.format, "Write the table clusters there; without it, only check");
  command.add_flag("--renumber", arguments.renumber, "Number the frames from 0, in place of their own numbers");
}

void AddConditions(CLI::App& app, Action& chosen) {
  CLI::App& conditions =
      *app.add_subcommand("conditions", "Make, check and load sets of conditions")->require_subcommand(1);
  CLI::App* command = nullptr;
  ConditionsArguments* arguments = nullptr;
  const auto begin = [&](const char* name, const char* help, Exit (*run)(const ConditionsArguments&)) {
    command = conditions.add_subcommand(name, help);
    arguments = &Bind(*command, chosen, run);
  };
  const auto add_name = [&] { command->add_option("NAME", arguments->name, "Of the set")->required(); };
  const auto add_directory = [&] {
    command->add_option("DIR", arguments->directory, "The directory of the set")->required();
  };
  const auto add_force = [&] { command->add_flag("--force", arguments->force, "Replace files that are there"); };

  begin("list", "Show the sets that servers have", ListConditions);
  AddServers(*command, arguments->target);
  command->add_flag("--json", arguments->json, "Print a line of JSON for each server");

  begin("check", "Check and hash a directory, without a server", CheckConditions);
  add_directory();

  const auto add_moment = [&] {
    CLI::Option* run =
        command->add_option("--run", arguments->run, "Of the interval")->transform(Decimal(0, UINT32_MAX));
    command->add_option("--lumi", arguments->lumi, "Its luminosity section [1]")
        ->transform(Decimal(0, UINT32_MAX))
        ->needs(run);
  };
  begin("show", "Say what holds for a run and section, without a server", ShowConditions);
  add_directory();
  add_moment();

  begin("diff", "Say what differs between two sets or intervals, and by how much", DiffConditions);
  command->add_option("FIRST", arguments->directory, "DIR, DIR@RUN or DIR@RUN:LUMI")->required();
  command->add_option("SECOND", arguments->other, "The same")->required();
  add_moment();

  begin("load", "Add a set to running servers, append intervals to it, or replace it", LoadConditions);
  add_name();
  add_directory();
  AddServers(*command, arguments->target);
  command->add_flag("--force", arguments->force, "Replace a set even if that drops some of its files or intervals");

  begin("retire", "Remove a set from running servers", RetireConditions);
  add_name();
  AddServers(*command, arguments->target);

  begin("template", "Write the built-in set, as a start for your own", WriteTemplate);
  add_directory();
  add_force();

  begin("import", "Turn CMS's text dumps of a record into a file of a set", ImportCmsRecord);
  command->add_option("RECORD", arguments->record, CmsRecordNames())->required();
  command->add_option("PATH", arguments->paths, "The dumps, and last the directory of the set")->required();
  add_force();

  begin("import-eemap", "Turn CMS's EEMap.txt into the endcap map of a set", ImportEndcapMap);
  command->add_option("FILE", arguments->file, "EEMap.txt")->required();
  add_directory();
  add_force();

  begin("import-link-map", "Turn ALICE's wiring tables into the TPC link map of a set", ImportLinkMap);
  command->add_option("TABLES", arguments->file, "The directory with TABLE-IROC.txt and TABLE-OROC1.txt to 3")
      ->required();
  add_directory();
  add_force();
}

void AddReplay(CLI::App& app, Action& chosen) {
  CLI::App& command = *app.add_subcommand("replay", "List captured events, or show one and run it again here");
  ReplayArguments& arguments = Bind(command, chosen, Replay);
  CLI::Option* path =
      command.add_option("PATH", arguments.path, "A capture or a directory of them, in place of a server");
  AddChoice(command, arguments.choice, "Replay this event");
  command.add_option("--capture", arguments.capture, "Replay this one of the list")->type_name("ID");
  AddServers(command, arguments.target);
  path->excludes("--server");
  AddBackend(command, arguments.target);
  command.add_option("--config", arguments.target.config_file, "Memory for a large event: as for levee-server")
      ->type_name("FILE");
  command.add_option("--save", arguments.save, "Keep the capture and its conditions there")->type_name("DIR");
  command.add_option("--out", arguments.out, "Write the event's tables there, as CSV")->type_name("DIR");
}

Exit Run(int argc, char** argv) {
  CLI::App app("Sends raw detector events to Levee, and shows what came of them.", "levee");
  app.set_version_flag("--version", "levee " LEVEE_VERSION);
  app.get_formatter()->column_width(40);
  app.require_subcommand(0, 1);
  Action chosen;
  for (const auto add : {AddSubmit, AddReweight, AddExtract, AddGenerate, AddDescribe, AddStatus, AddCompare,
                         AddDecompress, AddBench, AddConditions, AddReplay})
    add(app, chosen);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    app.exit(help);
    return Exit::kOk;
  } catch (const CLI::ParseError& error) {
    throw UsageError(std::string(error.what()) + " (see --help)");
  }
  if (chosen) return chosen();
  fmt::print(stderr, "{}", app.help());
  return Exit::kUsage;
}

Exit RunAndReport(int argc, char** argv) {
  try {
    const Exit exit = Run(argc, argv);
    if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
    return exit;
  } catch (const UsageError& error) {
    PrintProblem(error.what());
    return Exit::kUsage;
  } catch (const WrongSetting& error) {
    PrintProblem(error.what());
    return Exit::kUsage;
  } catch (const std::bad_alloc&) {
    PrintProblem(NoMemoryText("for this"));
    return Exit::kIncomplete;
  } catch (const std::exception& error) {
    PrintProblem(error.what());
    return Exit::kIncomplete;
  }
}

}  // namespace
}  // namespace levee::client

int main(int argc, char** argv) {
  // Our messages carry what gRPC has to say. Its own log is still there for whoever sets the variable.
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
  // A limit on file sizes then makes a write fail, with a message, instead of killing the command.
  std::signal(SIGXFSZ, SIG_IGN);
  // Events and answers come and go by the megabyte. Kept in the heap, they cost no page faults.
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  return static_cast<int>(levee::client::RunAndReport(argc, argv));
}
