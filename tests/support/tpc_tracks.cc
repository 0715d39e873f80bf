#include "tests/support/tpc_tracks.h"

#include <numeric>
#include <thread>

namespace levee::testing {

tpc::DecompressedFrame ClustersOf(const EventResult& result) {
  const auto bytes = [&](const char* name) { return result.Column<uint8_t>(std::string("clusters.") + name); };
  const auto halves = [&](const char* name) { return result.Column<uint16_t>(std::string("clusters.") + name); };
  const auto sector = bytes("sector"), row = bytes("row"), flags = bytes("flags");
  const auto sigma_time = bytes("sigma_time_packed"), sigma_pad = bytes("sigma_pad_packed");
  const auto pad = halves("pad_packed"), q_max = halves("q_max"), q_tot = halves("q_tot");
  const auto time = result.Column<uint32_t>("clusters.time_packed");
  tpc::DecompressedFrame frame{.row_offsets = std::vector<uint32_t>(tpc::kSectorRows + 1)};
  for (size_t i = 0; i < time.size(); ++i) {
    frame.clusters.push_back({time[i] | uint32_t{flags[i]} << tpc::Cluster::kTimeBits, pad[i], sigma_time[i],
                              sigma_pad[i], q_max[i], q_tot[i]});
    ++frame.row_offsets.at(tpc::SectorRow(sector[i], row[i]) + 1);
  }
  std::partial_sum(frame.row_offsets.begin(), frame.row_offsets.end(), frame.row_offsets.begin());
  return frame;
}

std::vector<tpc::JudgedTrack> TracksOf(const EventResult& result) {
  std::vector<tpc::JudgedTrack> tracks(result.Column<uint32_t>("tracks.track").size());
  for (const auto& [name, field] : tpc::kJudgedColumns) {
    const auto values = result.Column<float>(std::string("tracks.").append(name));
    for (size_t i = 0; i < tracks.size(); ++i) tracks[i].*field = values.at(i);
  }
  const auto track = result.Column<uint32_t>("track_clusters.track");
  const auto cluster = result.Column<uint32_t>("track_clusters.cluster");
  for (size_t i = 0; i < track.size(); ++i) tracks.at(track[i]).clusters.push_back(cluster[i]);
  return tracks;
}

std::vector<tpc::LabelledCluster> LabelClusters(const tpc::SimulatedFrame& frame, const EventResult& result) {
  const tpc::DecompressedFrame found = ClustersOf(result);
  std::vector<tpc::LabelledCluster> clusters(found.clusters.size());
  const auto label_sector = [&](int sector) {
    for (int row = 0, place = tpc::SectorRow(sector, 0); row < tpc::kRows; ++row, ++place) {
      for (uint32_t i = found.row_offsets[place]; i < found.row_offsets[place + 1]; ++i) {
        const tpc::Labels labels = tpc::LabelsOf(frame.sectors.at(sector), row, found.clusters[i]);
        clusters[i] = {row, labels.label, labels.label2};
      }
    }
  };
  std::vector<std::jthread> threads;
  for (int sector = 0; sector < tpc::kSectors; ++sector) threads.emplace_back(label_sector, sector);
  threads.clear();
  return clusters;
}

std::vector<tpc::TrueParticle> TruthOf(const std::vector<tpc::Particle>& particles) {
  std::vector<tpc::TrueParticle> truth;
  for (const tpc::Particle& from : particles) truth.push_back({from.primary, from.charge, from.pt, from.eta, from.phi});
  return truth;
}

tpc::TrackQuality JudgeSimulated(const tpc::SimulatedFrame& frame, const EventResult& result) {
  return tpc::JudgeTracks(TruthOf(frame.particles), LabelClusters(frame, result), TracksOf(result), tpc::kFieldTesla);
}

}  // namespace levee::testing
