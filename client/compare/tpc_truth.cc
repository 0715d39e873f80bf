#include "client/compare/tpc_truth.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <tuple>

#include "client/formats/bytes/input_file.h"
#include "client/formats/columnar/table_text.h"
#include "client/formats/tables/table_writer.h"
#include "client/simulate/tpc/simulator.h"
#include "common/invalid_input.h"
#include "common/text/csv.h"
#include "kernels/tpc/conditions/calibration.h"

namespace levee::client {
namespace {

std::optional<std::string> FindTable(const std::string& stem) {
  for (const Format format : kFormats) {
    std::string path = stem + std::string(ExtensionOf(format));
    if (std::filesystem::exists(path)) return path;
    if (std::filesystem::exists(path + ".gz")) return path + ".gz";
  }
  return std::nullopt;
}

std::string TableAt(const std::string& stem, std::string_view advice) {
  if (const auto path = FindTable(stem)) return *path;
  throw InvalidInput(fmt::format("{}.csv does not exist, nor that table in another format; {}", stem, advice));
}

void ReadTable(const std::string& path, std::vector<CsvColumn> columns, const CsvVisitor& visit) {
  const std::unique_ptr<TableText> text = OpenTableText(path);
  CsvReader reader(path, std::move(columns), visit);
  std::string chunk = text->Read();
  if (chunk.empty() && !text->is_csv()) return;  // A JSON table without rows has no header either.
  for (; !chunk.empty(); chunk = text->Read()) reader.Feed(chunk);
  reader.Finish();
}

template <class T>
T Whole(const CsvRow& row, size_t column, int64_t least, int64_t most) {
  return static_cast<T>(row.Integer(column, least, most));
}

// Reads an index into another table, which has `count` rows.
int32_t Index(const CsvRow& row, size_t column, int64_t count, std::string_view table, int64_t least = 0) {
  const auto index = Whole<int32_t>(row, column, least, INT32_MAX);
  if (index >= count) row.Reject(column, fmt::format("is not among the {} rows of the table {}", count, table));
  return index;
}

// Other tables refer to a row by its place.
void RequireNumber(const CsvRow& row, size_t column, size_t place) {
  if (row.Number<uint64_t>(column) == place) return;
  row.Reject(column, fmt::format("should be {}: the rows have to be complete and in their first order", place));
}

std::vector<tpc::TrueParticle> ReadParticles(const std::string& path) {
  std::vector<tpc::TrueParticle> particles;
  ReadTable(path, {{"particle"}, {"primary"}, {"charge"}, {"pt"}, {"eta"}, {"phi"}}, [&](const CsvRow& row) {
    RequireNumber(row, 0, particles.size());
    particles.push_back({Whole<bool>(row, 1, 0, 1), Whole<int>(row, 2, -100, 100), row.Float(3, 0, 1e9F),
                         row.Float(4, -100, 100), row.Float(5, -100, 100)});
  });
  return particles;
}

struct Place {
  uint8_t sector, row;
  uint32_t time_packed;
  uint16_t pad_packed;

  auto operator<=>(const Place&) const = default;
};

const std::vector<CsvColumn> kPlaceColumns{{"sector"}, {"row"}, {"time_packed"}, {"pad_packed"}};

void AddPlace(const CsvRow& row, std::vector<Place>& places) {
  const Place place{Whole<uint8_t>(row, 0, 0, tpc::kSectors - 1), Whole<uint8_t>(row, 1, 0, tpc::kRows - 1),
                    Whole<uint32_t>(row, 2, 0, (1 << tpc::Cluster::kTimeBits) - 1),
                    Whole<uint16_t>(row, 3, 0, UINT16_MAX)};
  if (!places.empty() && place < places.back()) row.Fail(0, "the clusters are not by sector, row, time and pad");
  places.push_back(place);
}

// Holds the results of one frame.
struct FoundFrame {
  std::vector<Place> clusters;
  std::vector<tpc::JudgedTrack> tracks;
  std::vector<uint64_t> cluster_counts;
  size_t physics_rows = 0;
};

// The frames are in the order of their numbers. A table without the column event is one frame.
using FoundFrames = std::map<uint64_t, FoundFrame>;

void ReadResults(const std::string& path, std::vector<CsvColumn> columns, FoundFrames& frames,
                 const std::function<void(const CsvRow&, FoundFrame&)>& visit) {
  const size_t event_column = columns.size();
  columns.push_back({"event", /*required=*/false});
  ReadTable(path, std::move(columns), [&](const CsvRow& row) {
    const uint64_t only = frames.empty() ? 0 : frames.begin()->first;
    visit(row, frames[row.Has(event_column) ? row.Number<uint64_t>(event_column) : only]);
  });
}

// `found` is the table of the clusters that the tracks were made from, if it was written.
std::vector<tpc::LabelledCluster> ReadLabels(const std::string& path, const std::optional<std::string>& found,
                                             const FoundFrame& frame, int64_t particles) {
  std::vector<CsvColumn> columns = kPlaceColumns;
  columns.insert(columns.end(), {{"label"}, {"label2"}});
  std::vector<tpc::LabelledCluster> clusters;
  std::vector<Place> places;
  ReadTable(path, columns, [&](const CsvRow& row) {
    AddPlace(row, places);
    clusters.push_back(
        {places.back().row, Index(row, 4, particles, "particles", -1), Index(row, 5, particles, "particles", -1)});
  });
  if (found && frame.clusters != places) {
    throw InvalidInput(
        fmt::format("{} and {} do not have the same clusters, so the labels do not apply", *found, path));
  }
  return clusters;
}

std::vector<tpc::LabelledCluster> LabelByCharges(const std::string& path, const std::string& found,
                                                 const FoundFrame& frame, int64_t particles) {
  std::vector<tpc::SectorSignal> sectors(tpc::kSectors);
  ReadTable(path, {{"sector"}, {"time"}, {"row"}, {"pad"}, {"charge"}, {"particle"}}, [&](const CsvRow& row) {
    sectors[Whole<size_t>(row, 0, 0, tpc::kSectors - 1)].charges.push_back(
        {Whole<uint32_t>(row, 1, 0, INT32_MAX), Whole<uint8_t>(row, 2, 0, tpc::kRows - 1),
         Whole<uint8_t>(row, 3, 0, tpc::kMaxPads - 1), Whole<uint16_t>(row, 4, 0, UINT16_MAX),
         Index(row, 5, particles, "particles")});
  });
  for (tpc::SectorSignal& sector : sectors) {
    std::ranges::sort(sector.charges, {},
                      [](const tpc::TrueCharge& at) { return std::tuple(at.time, at.row, at.pad); });
  }
  std::vector<tpc::LabelledCluster> clusters;
  size_t labelled = 0;
  for (const Place& place : frame.clusters) {
    const tpc::Labels labels = tpc::LabelsOf(sectors[place.sector], place.row, {place.time_packed, place.pad_packed});
    clusters.push_back({place.row, labels.label, labels.label2});
    labelled += labels.label >= 0 ? 1 : 0;
  }
  if (labelled == 0 || 2 * labelled < clusters.size()) {
    throw InvalidInput(fmt::format("{} of {} lies on a charge of {}; are they of one frame?",
                                   labelled == 0 ? "no cluster" : "only a minority of the clusters", found, path));
  }
  return clusters;
}

void ReadTracks(const std::string& path, const std::string& hits_path, FoundFrames& frames) {
  std::vector<CsvColumn> columns{{"track"}, {"n_clusters"}};
  for (const auto& [name, field] : tpc::kJudgedColumns) columns.push_back({std::string(name)});
  ReadResults(path, columns, frames, [](const CsvRow& row, FoundFrame& frame) {
    RequireNumber(row, 0, frame.tracks.size());
    frame.cluster_counts.push_back(row.Number<uint64_t>(1));
    tpc::JudgedTrack& track = frame.tracks.emplace_back();
    for (size_t column = 2; const auto& [name, field] : tpc::kJudgedColumns)
      track.*field = row.Number<double>(column++);
  });
  ReadResults(hits_path, {{"track"}, {"cluster"}}, frames, [](const CsvRow& row, FoundFrame& frame) {
    frame.tracks[Index(row, 0, std::ssize(frame.tracks), "tracks")].clusters.push_back(
        Whole<uint32_t>(row, 1, 0, INT32_MAX));
  });
  for (const auto& [number, frame] : frames) {
    for (size_t i = 0; i < frame.tracks.size(); ++i) {
      if (frame.tracks[i].clusters.size() == frame.cluster_counts[i]) continue;
      throw InvalidInput(fmt::format("track {} has {} clusters in {}, but {} in {}", i, frame.cluster_counts[i], path,
                                     frame.tracks[i].clusters.size(), hits_path));
    }
  }
}

void MarkLaterLegs(const std::string& path, FoundFrames& frames) {
  ReadResults(path, {{"track", /*required=*/false}, {"later_leg", /*required=*/false}}, frames,
              [](const CsvRow& row, FoundFrame& frame) {
                const size_t track = frame.physics_rows++;
                if (row.Has(0)) RequireNumber(row, 0, track);
                if (track < frame.tracks.size() && row.Has(1))
                  frame.tracks[track].later_leg = Whole<bool>(row, 1, 0, 1);
              });
  for (const auto& [number, frame] : frames) {
    if (frame.physics_rows == frame.tracks.size()) continue;
    throw InvalidInput(
        fmt::format("{} has {} rows, and the table tracks has {}", path, frame.physics_rows, frame.tracks.size()));
  }
}

// The frames are judged as one, in which each has particles and clusters of its own.
struct JoinedFrames {
  std::vector<tpc::TrueParticle> particles;
  std::vector<tpc::LabelledCluster> clusters;
  std::vector<tpc::JudgedTrack> tracks;

  void Add(const std::vector<tpc::TrueParticle>& own_particles, const std::vector<tpc::LabelledCluster>& own_clusters,
           std::vector<tpc::JudgedTrack> own_tracks) {
    if (std::max(particles.size() + own_particles.size(), clusters.size() + own_clusters.size()) > INT32_MAX)
      throw InvalidInput(
          fmt::format("the frames have more than {} clusters or particles; judge fewer at a time", INT32_MAX));
    for (tpc::JudgedTrack& track : own_tracks) {
      for (uint32_t& cluster : track.clusters) {
        if (cluster >= own_clusters.size())
          throw InvalidInput(fmt::format("cluster {} of a track is not among the {} rows of the table clusters",
                                         cluster, own_clusters.size()));
        cluster += static_cast<uint32_t>(clusters.size());
      }
      tracks.push_back(std::move(track));
    }
    const auto shifted = [this](int32_t label) {
      return label < 0 ? label : label + static_cast<int32_t>(particles.size());
    };
    for (const auto& [row, label, label2] : own_clusters) clusters.push_back({row, shifted(label), shifted(label2)});
    particles.insert(particles.end(), own_particles.begin(), own_particles.end());
  }
};

// Returns nothing if the file does not exist.
std::optional<std::string> TextOfConditions(const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) return std::nullopt;
  constexpr size_t kMaxBytes = 1 << 20;  // The file has a dozen lines.
  return InputFile(path).Read(kMaxBytes);
}

// Returns the texts of a frame's global constants and of its field's shape.
std::pair<std::optional<std::string>, std::optional<std::string>> FieldFilesOf(const std::string& truth) {
  const std::filesystem::path conditions =
      truth + (std::filesystem::is_directory(truth) ? "/conditions" : ".conditions");
  return {TextOfConditions(conditions / tpc::kGlobalFile), TextOfConditions(conditions / tpc::kFieldFile)};
}

}  // namespace

tpc::TrackQuality JudgeAgainstTruth(const std::string& results, const std::vector<std::string>& truths) {
  const auto result = [&](const std::string& table) {
    return TableAt(results + "/" + table, "name the directory that levee submit tpc wrote with that table");
  };
  FoundFrames frames;
  const std::string tracks = result("tracks"), hits = result("track_clusters");
  // A frame without tracks has to be counted too.
  if (const auto events = FindTable(results + "/events"))
    ReadResults(*events, {}, frames, [](const CsvRow&, FoundFrame&) {});
  ReadTracks(tracks, hits, frames);
  if (const auto physics = FindTable(results + "/track_physics")) MarkLaterLegs(*physics, frames);
  const std::optional<std::string> found = FindTable(results + "/clusters");
  if (found)
    ReadResults(*found, kPlaceColumns, frames,
                [](const CsvRow& row, FoundFrame& frame) { AddPlace(row, frame.clusters); });
  if (frames.empty()) frames.try_emplace(0);
  if (frames.size() != truths.size()) {
    throw InvalidInput(fmt::format("{} has the results of {} frames, but the truth is that of {}; name each frame",
                                   results, frames.size(), truths.size()));
  }

  const auto field_files = FieldFilesOf(truths.front());
  JoinedFrames joined;
  for (auto frame = frames.begin(); const std::string& truth : truths) {
    if (FieldFilesOf(truth) != field_files)
      throw InvalidInput(
          fmt::format("{} and {} were simulated with different conditions; judge them apart", truths.front(), truth));
    const bool labelled = std::filesystem::is_directory(truth);
    const auto true_table = [&](const std::string& table) {
      return labelled ? TableAt(truth + "/" + table, "a directory of truth has particles and labelled clusters")
                      : TableAt(truth + "." + table, "name a frame that levee generate tpc --truth charges wrote");
    };
    FoundFrame own = std::move((frame++)->second);
    const std::vector<tpc::TrueParticle> particles = ReadParticles(true_table("particles"));
    const std::vector<tpc::LabelledCluster> clusters =
        labelled ? ReadLabels(true_table("clusters"), found, own, std::ssize(particles))
                 : LabelByCharges(true_table("charges"), result("clusters"), own, std::ssize(particles));
    joined.Add(particles, clusters, std::move(own.tracks));
  }
  const auto& [constants, shape] = field_files;
  return tpc::JudgeTracks(joined.particles, joined.clusters, joined.tracks,
                          constants ? tpc::ReadGlobalTable(*constants).constants.field_tesla : tpc::kFieldTesla,
                          shape ? tpc::ReadFieldShape(*shape) : tpc::FieldShape());
}

}  // namespace levee::client
