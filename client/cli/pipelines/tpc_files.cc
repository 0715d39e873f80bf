// The files of the pipeline "tpc": raw pages, which are sorted into time frames.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "client/cli/pipelines/pipeline_files.h"
#include "client/cli/pipelines/tpc_detector_settings.h"
#include "client/formats/bytes/input_file.h"
#include "client/formats/bytes/other_format.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/readers/tpc_frames.h"
#include "client/simulate/damage_names.h"
#include "client/simulate/tpc/damage.h"
#include "client/simulate/tpc/detector_layout.h"
#include "client/simulate/tpc/simulator.h"
#include "common/text/numbers.h"
#include "kernels/tpc/conditions/link_map.h"
#include "server/conditions/files.h"

namespace levee::client {
namespace {

std::optional<uint32_t> NumberOption(const Settings& options, const std::string& name) {
  uint64_t value = 0;
  if (!options.contains(name) || NumberParser().Parse(options.at(name), value) != NumberFault::kNone ||
      value > UINT32_MAX)
    return std::nullopt;
  return static_cast<uint32_t>(value);
}

// The option first_orbit is that of a job's first frame. A frame that starts elsewhere lies a whole number of frames
// away, if the option orbits gives their length, and else has to show its own start.
void MoveFirstOrbit(Settings& options, uint32_t start_of_first, uint32_t start) {
  const std::optional<uint32_t> first = NumberOption(options, "first_orbit"), length = NumberOption(options, "orbits");
  if (!first || start == start_of_first) return;
  if (!length || *length == 0) {
    options["first_orbit"] = "auto";
    return;
  }
  const int64_t distance = static_cast<int32_t>(start - *first);  // The orbit counter wraps.
  const int64_t into_frame = (distance % *length + *length) % *length;
  options["first_orbit"] = std::to_string(static_cast<uint32_t>(start - into_frame));
}

// The sources of one job share this.
struct JobFrames {
  FrameSorter sorter;
  std::vector<size_t> inputs;  // Each file that the sorter has started has its index among the job's inputs here.
  std::optional<uint32_t> start_of_first;
};

// The frames that one file completes, or without a file those that are left in the end.
class FrameSource : public EventSource {
 public:
  FrameSource(JobFrames& frames, std::optional<InputFile> file, const SourceRequest& request)
      : frames_(frames),
        file_(std::move(file)),
        path_(request.path),
        user_options_(request.options),
        next_event_(request.first_event) {
    options = request.options;
  }

  std::optional<Event> Next() override {
    std::optional<TpcFrame> frame = NextFrame();
    if (!frame) {
      if (file_) file_->RequireWhole();
      return std::nullopt;
    }
    input_of_event = frames_.inputs.at(frame->file - 1);
    options = user_options_;
    if (!frames_.start_of_first) frames_.start_of_first = frame->start;
    MoveFirstOrbit(options, *frames_.start_of_first, frame->start);
    // Once the pipeline is told the length of a frame that ends early, it reports the pages that are missing.
    if (frame->orbits && options.try_emplace("orbits", "auto").first->second == "auto") {
      options["orbits"] = std::to_string(*frame->orbits);
    }
    return OwningEvent({.event = next_event_++}, std::move(frame->bytes));
  }

  uint64_t stored_bytes_read() const override { return file_ ? file_->stored_bytes_read() : 0; }

 private:
  std::optional<TpcFrame> NextFrame() try {
    return file_ ? frames_.sorter.Next(*file_) : frames_.sorter.NextOfRest();
  } catch (const FrameTooLarge& refusal) {
    throw InvalidInput(path_ + ": " + refusal.what());
  }

  JobFrames& frames_;
  std::optional<InputFile> file_;
  std::string path_;
  Settings user_options_;
  uint64_t next_event_;
};

class FrameJoiner : public FileJoiner {
 public:
  explicit FrameJoiner(const SourceRequest& request)
      : frames_{{request.max_event_bytes,
                 !request.options.contains("sectors") || request.options.at("sectors") != "any"}} {}

  std::unique_ptr<EventSource> Open(const SourceRequest& request) override {
    InputFile file(request.path);
    const std::string_view start = file.Peek(tpc::rdh::kBytes);
    if (start.empty()) throw InvalidInput(request.path + " does not hold TPC pages: it is empty");
    if (const auto other = OtherFormatOrText(start)) {
      throw InvalidInput(fmt::format("{} does not hold TPC pages: {}", request.path, *other));
    }
    frames_.sorter.StartFile();
    frames_.inputs.push_back(request.input);
    return std::make_unique<FrameSource>(frames_, std::move(file), request);
  }

  std::unique_ptr<EventSource> OpenRest(const SourceRequest& request) override {
    return std::make_unique<FrameSource>(frames_, std::nullopt, request);
  }

 private:
  JobFrames frames_;
};

std::unique_ptr<FileJoiner> MakeJoiner(const SourceRequest& request) { return std::make_unique<FrameJoiner>(request); }

tpc::FrameOptions FrameOptionsOf(const GenerateRequest& request) {
  const auto orbits = static_cast<uint32_t>(request.Integer("orbits", 1, tpc::kMaxOrbits));
  const auto collisions = static_cast<uint32_t>(request.Integer("collisions", 0, 100'000));
  const bool pp = request.OneOf("system", {"pp", "pbpb"}) == "pp";
  tpc::FrameOptions options = pp ? tpc::PpFrame(orbits, collisions) : tpc::PbPbFrame(orbits, collisions);
  options.seed = request.seed;
  options.encoding.first_orbit = static_cast<uint32_t>(request.Integer("first-orbit", 0, UINT32_MAX));
  options.truth = request.OneOf("truth", {"charges", "particles"}) == "charges";
  options.detector = DetectorOf(request);
  ChooseSpecies(request, options);
  return options;
}

std::optional<tpc::LinkMap> LinkMapOf(const GenerateRequest& request) {
  const std::string& directory = request.settings.at("conditions");
  const ConditionsFiles files = directory.empty() ? ConditionsFiles() : server::ReadConditionsDirectory(directory);
  const auto map = files.find(tpc::kLinkMapFile);
  const std::string version = request.OneOf("zs-version", {"auto", "2", "4"});
  if (version == "4" && map == files.end()) {
    throw WrongSetting(fmt::format("version 4 needs --conditions with a directory that has {}", tpc::kLinkMapFile));
  }
  return version == "2" || map == files.end() ? std::nullopt : std::optional(tpc::ReadLinkMap(map->second));
}

std::vector<ErrorKind> DamageOf(const GenerateRequest& request, int version) {
  try {
    return ParseDamageNames(request.settings.at("damage"), tpc::DamageKinds(version));
  } catch (const InvalidInput& error) {
    throw WrongSetting(error.what());
  }
}

void WriteParticles(const std::string& path, const std::vector<tpc::Particle>& particles) {
  OutputFile file(path);
  file.Write("particle,collision,t0,primary,pdg,charge,vx,vy,vz,pt,eta,phi\n");
  for (size_t number = 0; const tpc::Particle& p : particles) {
    file.Write(fmt::format("{},{},{},{:d},{},{},{},{},{},{},{},{}\n", number++, p.collision, p.t0, p.primary, p.pdg,
                           p.charge, p.vx, p.vy, p.vz, p.pt, p.eta, p.phi));
  }
  file.Close();
}

void WriteCharges(const std::string& path, const tpc::SimulatedFrame& frame) {
  OutputFile file(path);
  file.Write("sector,row,time,pad,particle,charge\n");
  for (int sector = 0; sector < tpc::kSectors; ++sector) {
    for (const tpc::TrueCharge& c : frame.sectors.at(sector).charges) {
      file.Write(fmt::format("{},{},{},{},{},{}\n", sector, c.row, c.time, c.pad, c.particle, c.charge));
    }
  }
  file.Close();
}

std::vector<std::byte> Padded(std::span<const std::byte> unpadded) {
  std::vector<std::byte> pages;
  size_t bytes = 0;
  tpc::ForEachPadded(unpadded, [&](std::span<const std::byte> page) { bytes += page.size(); });
  pages.reserve(bytes);
  tpc::ForEachPadded(unpadded,
                     [&](std::span<const std::byte> page) { pages.insert(pages.end(), page.begin(), page.end()); });
  return pages;
}

// Returns the size of the file.
uint64_t WritePages(const std::string& path, std::span<const std::byte> pages, bool add_padding) {
  OutputFile file(path);
  uint64_t written = 0;
  const auto write = [&](std::span<const std::byte> bytes) {
    file.Write(AsText(bytes));
    written += bytes.size();
  };
  if (add_padding) {
    tpc::ForEachPadded(pages, write);
  } else {
    write(pages);
  }
  file.Close();
  return written;
}

std::string GenerateFrames(const GenerateRequest& request) {
  tpc::FrameOptions options = FrameOptionsOf(request);
  const std::optional<tpc::LinkMap> link_map = LinkMapOf(request);
  if (link_map) options.encoding.link_map = &*link_map;
  const int version = link_map ? 4 : 2;
  std::vector<ErrorKind> damage = DamageOf(request, version);

  // A long frame with few collisions is nearly all padding, which is therefore added as late as possible.
  options.encoding.padded = false;
  tpc::SimulatedFrame frame = tpc::SimulateFrame(options);
  const bool detector_layout = request.OneOf("layout", {"plain", "detector"}) == "detector";
  if (detector_layout && !damage.empty()) throw WrongSetting("--damage needs --layout plain");
  if (detector_layout) {
    frame.pages = tpc::InDetectorLayout(frame.pages, options.encoding.first_orbit, options.orbits, /*padded=*/false);
  } else if (!damage.empty()) {
    frame.pages = Padded(frame.pages);
    if (EqualsIgnoringCase(Trim(request.settings.at("damage")), "all")) {
      std::erase_if(damage, [&](ErrorKind kind) { return !tpc::CanHave(frame.pages, kind); });
    }
    Random random(request.seed);
    tpc::DamagePages(frame.pages, damage, random);
  }
  const uint64_t bytes = WritePages(request.path, frame.pages, /*add_padding=*/!detector_layout && damage.empty());
  WriteParticles(request.path + ".particles.csv", frame.particles);

  if (options.truth) WriteCharges(request.path + ".charges.csv", frame);
  return fmt::format("a simulated frame with {} particles and {} digits in {} bytes of pages of version {}; {} damaged",
                     frame.particles.size(), frame.digits, bytes, version, damage.size());
}

GeneratedConditions ConditionsOfFrame(const GenerateRequest& request) {
  GeneratedConditions conditions{DetectorOf(request).Conditions(), {std::string(tpc::kCorrectionsFile)}};
  if (const auto link_map = LinkMapOf(request))
    conditions.files.emplace(tpc::kLinkMapFile, tpc::WriteLinkMap(*link_map));
  return conditions;
}

}  // namespace

PipelineFiles TpcFiles() {
  return {.name = "tpc",
          .make_joiner = MakeJoiner,
          .generator_summary = "One ALICE TPC time frame as raw pages, with its truth in files beside it",
          .generator_settings = WithDetectorSettings(
              {{"system", "pp", "pp, or pbpb for collisions with some 1,500 particles on average"},
               {"collisions", "10", "At uniform times, up to one drift before the end"},
               {"orbits", "2", "The frame's length, 1 to 256"},
               {"first-orbit", "0", "The number of its first orbit"},
               {"layout", "plain", "plain, or detector for packed pages in every orbit, with stop pages and monitors"},
               {"conditions", "", "A directory with the link map"},
               {"zs-version", "auto", "2, 4, or auto for 4 where there is a link map"},
               {"truth", "particles", "particles writes FILE.particles.csv; charges also FILE.charges.csv"},
               {"damage", "none", "all, or names of errors with commas; each strikes one page"}}),
          .generate = GenerateFrames,
          .generates_one_event = true,
          .generated_suffixes = {".particles.csv", ".charges.csv"},
          .generated_conditions = ConditionsOfFrame,
          .table_of_every_job = "frames",
          .options_with_flags = {"first_orbit", "orbits"}};
}

}  // namespace levee::client
