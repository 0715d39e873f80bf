#include "client/compare/tpc_truth.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <tuple>

#include "client/formats/bytes/input_file.h"
#include "client/simulate/tpc/simulator.h"
#include "common/invalid_input.h"
#include "common/text/csv.h"
#include "kernels/tpc/conditions/calibration.h"

namespace levee::client {
namespace {

// Finds STEM.csv or STEM.csv.gz.
std::optional<std::string> FindTable(const std::string& stem) {
  for (const char* extension : {".csv", ".csv.gz"}) {
    if (std::filesystem::exists(stem + extension)) return stem + extension;
  }
  return std::nullopt;
}

std::string TableAt(const std::string& stem, std::string_view advice) {
  if (const auto path = FindTable(stem)) return *path;
  throw InvalidInput(fmt::format("{}.csv does not exist; {}", stem, advice));
}

// The rows have to be of one event.
void ReadTable(const std::string& path, std::vector<CsvColumn> columns, const CsvVisitor& visit) {
  const size_t event_column = columns.size();
  columns.push_back({"event", /*required=*/false});
  std::optional<uint64_t> event;
  CsvReader reader(path, std::move(columns), [&](const CsvRow& row) {
    if (row.Has(event_column)) {
      const auto number = row.Number<uint64_t>(event_column);
      if (event.value_or(number) != number) row.Fail(event_column, "a second frame starts; submit one frame alone");
      event = number;
    }
    visit(row);
  });
  InputFile file(path);
  for (std::string chunk; !(chunk = file.Read(1 << 20)).empty();) reader.Feed(chunk);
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

// `more` columns follow the four of the place.
std::vector<Place> ReadPlaces(
    const std::string& path, const std::vector<CsvColumn>& more = {}, const CsvVisitor& visit = [](const CsvRow&) {}) {
  std::vector<CsvColumn> columns{{"sector"}, {"row"}, {"time_packed"}, {"pad_packed"}};
  columns.insert(columns.end(), more.begin(), more.end());
  std::vector<Place> places;
  ReadTable(path, columns, [&](const CsvRow& row) {
    const Place place{Whole<uint8_t>(row, 0, 0, tpc::kSectors - 1), Whole<uint8_t>(row, 1, 0, tpc::kRows - 1),
                      Whole<uint32_t>(row, 2, 0, (1 << tpc::Cluster::kTimeBits) - 1),
                      Whole<uint16_t>(row, 3, 0, UINT16_MAX)};
    if (!places.empty() && place < places.back()) row.Fail(0, "the clusters are not by sector, row, time and pad");
    places.push_back(place);
    visit(row);
  });
  return places;
}

// `found` are the clusters that the tracks were made from, if they were written.
std::vector<tpc::LabelledCluster> ReadLabels(const std::string& path, const std::optional<std::string>& found,
                                             int64_t particles) {
  std::vector<tpc::LabelledCluster> clusters;
  const std::vector<Place> places = ReadPlaces(path, {{"label"}, {"label2"}}, [&](const CsvRow& row) {
    clusters.push_back({Whole<int>(row, 1, 0, tpc::kRows - 1), Index(row, 4, particles, "particles", -1),
                        Index(row, 5, particles, "particles", -1)});
  });
  if (found && ReadPlaces(*found) != places) {
    throw InvalidInput(
        fmt::format("{} and {} do not have the same clusters, so the labels do not apply", *found, path));
  }
  return clusters;
}

std::vector<tpc::LabelledCluster> LabelByCharges(const std::string& path, const std::string& found, int64_t particles) {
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
  for (const Place& place : ReadPlaces(found)) {
    const tpc::Labels labels = tpc::LabelsOf(sectors[place.sector], place.row, {place.time_packed, place.pad_packed});
    clusters.push_back({place.row, labels.label, labels.label2});
    labelled += labels.label >= 0 ? 1 : 0;
  }
  if (labelled == 0) {
    throw InvalidInput(fmt::format("no cluster of {} lies on a charge of {}; are they of one frame?", found, path));
  }
  return clusters;
}

std::vector<tpc::JudgedTrack> ReadTracks(const std::string& path, const std::string& hits_path, int64_t clusters) {
  std::vector<CsvColumn> columns{{"track"}, {"n_clusters"}};
  for (const auto& [name, field] : tpc::kJudgedColumns) columns.push_back({std::string(name)});
  std::vector<tpc::JudgedTrack> tracks;
  std::vector<uint64_t> counts;
  ReadTable(path, columns, [&](const CsvRow& row) {
    RequireNumber(row, 0, tracks.size());
    counts.push_back(row.Number<uint64_t>(1));
    tpc::JudgedTrack& track = tracks.emplace_back();
    for (size_t column = 2; const auto& [name, field] : tpc::kJudgedColumns)
      track.*field = row.Number<double>(column++);
  });
  ReadTable(hits_path, {{"track"}, {"cluster"}}, [&](const CsvRow& row) {
    tracks[Index(row, 0, std::ssize(tracks), "tracks")].clusters.push_back(Index(row, 1, clusters, "clusters"));
  });
  for (size_t i = 0; i < tracks.size(); ++i) {
    if (tracks[i].clusters.size() == counts[i]) continue;
    throw InvalidInput(fmt::format("track {} has {} clusters in {}, but {} in {}", i, counts[i], path,
                                   tracks[i].clusters.size(), hits_path));
  }
  return tracks;
}

void MarkLaterLegs(const std::string& path, std::vector<tpc::JudgedTrack>& tracks) {
  size_t rows = 0;
  ReadTable(path, {{"track", /*required=*/false}, {"later_leg", /*required=*/false}}, [&](const CsvRow& row) {
    if (row.Has(0)) RequireNumber(row, 0, rows);
    if (rows < tracks.size() && row.Has(1)) tracks[rows].later_leg = Whole<bool>(row, 1, 0, 1);
    ++rows;
  });
  if (rows != tracks.size())
    throw InvalidInput(fmt::format("{} has {} rows, and the table tracks has {}", path, rows, tracks.size()));
}

// Returns nothing if the file does not exist.
std::optional<std::string> TextOfConditions(const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) return std::nullopt;
  constexpr size_t kMaxBytes = 1 << 20;  // The file has a dozen lines.
  return InputFile(path).Read(kMaxBytes);
}

}  // namespace

tpc::TrackQuality JudgeAgainstTruth(const std::string& results, const std::string& truth) {
  const auto result = [&](const std::string& table) {
    return TableAt(results + "/" + table, "name the directory that levee submit tpc wrote with that table, as CSV");
  };
  const bool labelled = std::filesystem::is_directory(truth);
  const auto true_table = [&](const std::string& table) {
    return labelled ? TableAt(truth + "/" + table, "a directory of truth has particles and labelled clusters")
                    : TableAt(truth + "." + table, "name a frame that levee generate tpc --truth charges wrote");
  };
  const std::string tracks = result("tracks"), hits = result("track_clusters");
  const std::vector<tpc::TrueParticle> particles = ReadParticles(true_table("particles"));
  const std::vector<tpc::LabelledCluster> clusters =
      labelled ? ReadLabels(true_table("clusters"), FindTable(results + "/clusters"), std::ssize(particles))
               : LabelByCharges(true_table("charges"), result("clusters"), std::ssize(particles));
  std::vector<tpc::JudgedTrack> judged = ReadTracks(tracks, hits, std::ssize(clusters));
  if (const auto physics = FindTable(results + "/track_physics")) MarkLaterLegs(*physics, judged);

  const std::filesystem::path conditions = truth + (labelled ? "/conditions" : ".conditions");
  const auto constants = TextOfConditions(conditions / tpc::kGlobalFile),
             field = TextOfConditions(conditions / tpc::kFieldFile);
  return tpc::JudgeTracks(particles, clusters, judged,
                          constants ? tpc::ReadGlobalTable(*constants).constants.field_tesla : tpc::kFieldTesla,
                          field ? tpc::ReadFieldShape(*field) : tpc::FieldShape());
}

}  // namespace levee::client
