// The readers of a TPC job's tables and of their truth, up to the judgement of the tracks.
#include "client/compare/tpc_truth.h"

#include <fmt/core.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/input_folder.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  const InputFolder folder(input);
  // The folder is its own truth if it has the particles, and else the truth is that of a generated frame in it.
  const bool is_labelled = std::filesystem::exists(folder.path() / "particles.csv");
  client::JudgeAgainstTruth(folder.path(), {is_labelled ? folder.path() : folder.path() / "frame"});
}

std::vector<std::string> Seeds() {
  constexpr int kClusters = 80;
  std::string clusters = "sector,row,time_packed,pad_packed,label,label2\n", hits = "track,cluster\n";
  std::string charges = "sector,time,row,pad,charge,particle\n";
  for (int row = 0; row < kClusters; ++row) {
    clusters += fmt::format("0,{},64,64,0,-1\n", row);
    charges += fmt::format("0,1,{},1,9,0\n", row);
    hits += fmt::format("0,{}\n", row);
  }
  std::string names = "event,track,n_clusters", values = fmt::format("\n0,0,{}", kClusters);
  for (const auto& [name, field] : tpc::kJudgedColumns) {
    names.append(",").append(name);
    values += ",0.5";
  }
  const auto file = InputFolder::File;
  const std::string results =
      file("tracks.csv", names + values) + file("track_clusters.csv", hits) + file("clusters.csv", clusters);
  const std::string particles = "particle,primary,charge,pt,eta,phi\n0,1,1,2,0.5,0.1\n1,0,-1,0.1,0,3\n";
  return {results + file("particles.csv", particles) + file("track_physics.csv", "track,later_leg\n0,0\n"),
          results + file("frame.particles.csv", particles) + file("frame.charges.csv", charges) +
              file("events.csv", "event\n0\n")};
}

}  // namespace levee::fuzz
