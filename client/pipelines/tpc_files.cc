// The files of the pipeline "tpc": raw pages, of which one file is one time frame.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "client/io/input_file.h"
#include "client/io/other_format.h"
#include "client/pipelines/pipeline_files.h"
#include "client/simulate/damage_names.h"
#include "client/simulate/tpc_damage.h"
#include "client/simulate/tpc_simulator.h"
#include "client/tables/output_file.h"
#include "kernels/text/numbers.h"
#include "kernels/tpc/link_map.h"
#include "server/conditions/files.h"

namespace levee::client {
namespace {

std::unique_ptr<EventSource> Open(const SourceRequest& request) {
  InputFile file(request.path);
  const std::string_view start = file.Peek(tpc::rdh::kBytes);
  if (const auto other = OtherFormatOrText(start))
    throw InvalidInput(fmt::format("{} does not hold TPC pages: {}", request.path, *other));
  const bool empty = start.empty();
  auto source = OpenWhole(std::move(file), request,
                          "Raise input_pool_mib, lane_arena_mib and any max_event_bytes in its configuration, as "
                          "deploy/tpc-large.textproto does");
  if (empty) source->notices.push_back(request.path + " is empty, so it is a frame without pages");
  return source;
}

std::string OneOf(const GenerateRequest& request, const std::string& name,
                  std::initializer_list<std::string_view> known) {
  const std::string& value = request.settings.at(name);
  if (std::ranges::count(known, value) != 0) return value;
  throw WrongSetting(fmt::format("--{} is {}, but must be one of {}", name, Quoted(value), fmt::join(known, ", ")));
}

tpc::FrameOptions FrameOptionsOf(const GenerateRequest& request) {
  const auto orbits = static_cast<uint32_t>(request.Integer("orbits", 1, tpc::kMaxOrbits));
  const auto collisions = static_cast<uint32_t>(request.Integer("collisions", 0, 100'000));
  const bool pp = OneOf(request, "system", {"pp", "pbpb"}) == "pp";
  tpc::FrameOptions options = pp ? tpc::PpFrame(orbits, collisions) : tpc::PbPbFrame(orbits, collisions);
  options.seed = request.seed;
  options.encoding.first_orbit = static_cast<uint32_t>(request.Integer("first-orbit", 0, UINT32_MAX));
  options.truth = OneOf(request, "truth", {"charges", "particles"}) == "charges";
  return options;
}

std::optional<tpc::LinkMap> LinkMapOf(const GenerateRequest& request) {
  const std::string& directory = request.settings.at("conditions");
  const ConditionsFiles files = directory.empty() ? ConditionsFiles() : server::ReadConditionsDirectory(directory);
  const auto map = files.find(tpc::kLinkMapFile);
  const std::string version = OneOf(request, "zs-version", {"auto", "2", "4"});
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

std::string Generate(const GenerateRequest& request) {
  tpc::FrameOptions options = FrameOptionsOf(request);
  const std::optional<tpc::LinkMap> link_map = LinkMapOf(request);
  if (link_map) options.encoding.link_map = &*link_map;
  const int version = link_map ? 4 : 2;
  std::vector<ErrorKind> damage = DamageOf(request, version);

  tpc::SimulatedFrame frame = tpc::SimulateFrame(options);
  if (EqualsIgnoringCase(Trim(request.settings.at("damage")), "all")) {
    std::erase_if(damage, [&](ErrorKind kind) { return !tpc::CanHave(frame.pages, kind); });
  }
  Random random(request.seed);
  tpc::DamagePages(frame.pages, damage, random);
  WriteFile(request.path, AsText(frame.pages));
  WriteParticles(request.path + ".particles.csv", frame.particles);
  std::filesystem::remove(request.path + ".charges.csv");  // An earlier frame's would pass for this one's.
  if (options.truth) WriteCharges(request.path + ".charges.csv", frame);
  return fmt::format("a simulated frame with {} particles and {} digits in {} pages of version {}; {} damaged",
                     frame.particles.size(), frame.digits, CeilDiv(frame.pages.size(), tpc::kPageBytes), version,
                     damage.size());
}

}  // namespace

PipelineFiles TpcFiles() {
  return {.name = "tpc",
          .open = Open,
          .generator_summary = "One ALICE TPC time frame as raw pages, with its truth in files beside it",
          .generator_settings = {{"system", "pp", "pp, or pbpb for collisions with some 1,500 particles on average"},
                                 {"collisions", "10", "At uniform times, up to one drift before the end"},
                                 {"orbits", "2", "The frame's length, 1 to 256"},
                                 {"first-orbit", "0", "The number of its first orbit"},
                                 {"conditions", "", "A directory with the link map"},
                                 {"zs-version", "auto", "2, 4, or auto for 4 where there is a link map"},
                                 {"truth", "particles",
                                  "particles writes FILE.particles.csv; charges also FILE.charges.csv"},
                                 {"damage", "none", "all, or names of errors with commas; each strikes one page"}},
          .generate = Generate,
          .generates_one_event = true};
}

}  // namespace levee::client
