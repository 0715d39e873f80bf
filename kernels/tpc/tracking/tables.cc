#include "kernels/tpc/tracking/tables.h"

#include <utility>
#include <vector>

#include "kernels/tpc/schema.h"

namespace levee::tpc {
namespace {

using enum DataType;
using Columns = std::vector<ColumnSchema>;

constexpr ColumnSchema kTrackColumn{"track", kU32, "", "From 0 in each frame"};
// These are the places of the columns that are neither a float nor the first of their table.
constexpr int kClusterCountColumn = 10, kSampleCountColumn = 2;
constexpr int kChargeColumn = 4, kLaterLegColumn = 6, kFirstLegColumn = 7;

Columns Joined(std::initializer_list<Columns> parts) {
  Columns columns{kTrackColumn};
  for (const Columns& part : parts) columns.insert(columns.end(), part.begin(), part.end());
  return columns;
}

Columns PlaceColumns() {
  return {{"alpha", kF32, "rad", "The turn about z from the global frame"},
          {"x", kF32, "cm", "Of the cluster, after its correction"},
          {"y", kF32, "cm", "Along the row"},
          {"z", kF32, "cm", "It goes with t0"},
          {"sin_phi", kF32, "", "Of the direction, from the x axis"},
          {"tan_lambda", kF32, "", "dz for each cm of transverse path"},
          {"q_over_pt", kF32, "c/GeV", "For a particle that moves outwards; 0 without a field"}};
}

Columns CovarianceColumns() {
  return {{"yy", kF32, "cm^2", "The variance of y"},
          {"zy", kF32, "cm^2", "The covariance of z and y"},
          {"zz", kF32, "cm^2", "The variance of z, at the given t0"},
          {"sy", kF32, "cm", "The covariance of sin_phi and y"},
          {"sz", kF32, "cm", "The covariance of sin_phi and z"},
          {"ss", kF32, "", "The variance of sin_phi"},
          {"ty", kF32, "cm", "The covariance of tan_lambda and y"},
          {"tz", kF32, "cm", "The covariance of tan_lambda and z"},
          {"ts", kF32, "", "The covariance of tan_lambda and sin_phi"},
          {"tt", kF32, "", "The variance of tan_lambda"},
          {"qy", kF32, "cm c/GeV", "The covariance of q_over_pt and y"},
          {"qz", kF32, "cm c/GeV", "The covariance of q_over_pt and z"},
          {"qs", kF32, "c/GeV", "The covariance of q_over_pt and sin_phi"},
          {"qt", kF32, "c/GeV", "The covariance of q_over_pt and tan_lambda"},
          {"qq", kF32, "(c/GeV)^2", "The variance of q_over_pt"}};
}

TableSchema TrackTable() {
  return {"tracks", "At their innermost cluster, in the frame of its sector", true,
          Joined({PlaceColumns(),
                  {{"t0", kF32, "time bins", "The estimated time of its collision"},
                   {"chi2", kF32, "", "With 2 n_clusters - 5 degrees of freedom; one more without a field"},
                   {"n_clusters", kU32, "", "Those that the fit kept"},
                   {"sigma_y", kF32, "cm", "The error"},
                   {"sigma_z", kF32, "cm", "The error, at the given t0"},
                   {"sigma_sin_phi", kF32, "", "The error"},
                   {"sigma_tan_lambda", kF32, "", "The error"},
                   {"sigma_q_over_pt", kF32, "c/GeV", "The error"}}})};
}

// Takes a table's first column, and its floats in their order. `other` is the place of a column among them that is
// none.
template <size_t kCount>
void TakeReals(const Batch& batch, int table, RealColumns<kCount>& columns, int other = kMaxColumns) {
  columns.track = batch.Column<uint32_t>(table, 0);
  for (int column = 1; Span<float> & real : columns.reals) {
    if (column == other) ++column;
    real = batch.Column<float>(table, column++);
  }
}

}  // namespace

void AddDefaultTables(Schema& schema) {
  schema.tables.insert(schema.tables.end(),
                       {TrackTable(),
                        {"track_clusters",
                         "The clusters of each track, from the outside in",
                         true,
                         {kTrackColumn, {"cluster", kU32, "", "Its row among the frame's clusters, from 0"}}},
                        {"compressed",
                         "All the frame's clusters as one stream, for levee decompress",
                         true,
                         {{"bytes", kU8, "", "The stream"}}}});
}

void AddTablesByName(Schema& schema) {
  const auto add = [&](std::string_view name, std::string_view meaning, std::initializer_list<Columns> parts) {
    schema.tables.push_back({name, meaning, false, Joined(parts), /*only_by_name=*/true});
  };
  add("track_covariance", "The errors of each track at its innermost cluster",
      {CovarianceColumns(), {{"sigma_t0", kF32, "time bins", "The error of t0"}}});
  add("track_outer", "Each track at its outermost cluster, in the frame of that one's sector",
      {PlaceColumns(), CovarianceColumns()});
  add("track_dedx", "The energy loss of each track",
      {{{"dedx", kF32, "", "1 for a pion at its minimum; 0 with fewer than 10 samples"},
        {"n_samples", kU32, "", "Its clusters that are not at the edge of a row"}}});
  add("track_physics", "Each track where it passes nearest to the beam line",
      {{{"pt", kF32, "GeV/c", "0 without a field"},
        {"eta", kF32, "", "The pseudorapidity"},
        {"phi", kF32, "rad", "Of the direction in the global frame, from 0 to 2 pi"},
        {"charge", kI8, "", "1 or -1; 0 without a field"},
        {"dca", kF32, "cm", "The distance; positive if the beam line is on the track's right, seen from +z"},
        {"later_leg", kU8, "", "1 if it continues an earlier leg of a curling particle"},
        {"first_leg", kU32, "", "The track of the earliest leg, or else its own"}}});
  add("track_residuals", "For each row of track_clusters, the cluster less the track that the others give",
      {{{"x", kF32, "cm", "Of the cluster, after its correction"},
        {"dy", kF32, "cm", "After the correction"},
        {"dz", kF32, "cm", "After the correction"},
        {"measured_dy", kF32, "cm", "Before the correction, against the same track"},
        {"measured_dz", kF32, "cm", "Before the correction, against the same track"}}});
}

bool HasTrackTables(const Selection& selection) {
  bool any = false;
  for (int table = 0; table <= kResidualTable; ++table)
    any |= selection.Has(table) && (RowsOfTable(table) == kTrackTable || RowsOfTable(table) == kTrackClusterTable);
  return any;
}

bool HasLegColumns(const Selection& selection) {
  return selection.Has(kPhysicsTable, kLaterLegColumn) || selection.Has(kPhysicsTable, kFirstLegColumn);
}

TrackColumns TrackColumnsOf(const Batch& batch) {
  TrackColumns columns{.hit_track = batch.Column<uint32_t>(kTrackClusterTable, 0),
                       .hit_cluster = batch.Column<uint32_t>(kTrackClusterTable, 1)};
  TakeReals(batch, kTrackTable, columns.tracks, kClusterCountColumn);
  columns.tracks.n_clusters = batch.Column<uint32_t>(kTrackTable, kClusterCountColumn);
  TakeReals(batch, kCovarianceTable, columns.covariance);
  TakeReals(batch, kOuterTable, columns.outer);
  TakeReals(batch, kDedxTable, columns.dedx);
  columns.dedx.n_samples = batch.Column<uint32_t>(kDedxTable, kSampleCountColumn);
  TakeReals(batch, kPhysicsTable, columns.physics, kChargeColumn);
  columns.physics.charge = batch.Column<int8_t>(kPhysicsTable, kChargeColumn);
  columns.physics.later_leg = batch.Column<uint8_t>(kPhysicsTable, kLaterLegColumn);
  columns.physics.first_leg = batch.Column<uint32_t>(kPhysicsTable, kFirstLegColumn);
  TakeReals(batch, kResidualTable, columns.residuals);
  return columns;
}

}  // namespace levee::tpc
