#include "kernels/tpc/conditions/correction_file.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <string>

#include <fmt/core.h>
#include "common/invalid_input.h"

namespace levee::tpc {
namespace {

constexpr float kMaxYOverX = 0.25F, kMaxDriftCm = 300, kMaxShiftCm = 30;
constexpr uint32_t kMaxYValues = 64, kMaxDriftValues = 128;
constexpr double kMaxStepError = 0.01;  // A value may lie this share of a step off the even spacing.

struct MapLine {
  uint64_t line;
  int sector, row;
  float y_over_x, drift;
  Position shift;
  uint32_t node = 0;
};

[[noreturn]] void RefuseMap(const std::string& problem) {
  throw InvalidInput(fmt::format("{}: {}", kCorrectionsFile, problem));
}

std::vector<MapLine> ReadMapLines(std::string_view text) {
  enum { kSector, kRow, kYOverX, kDrift, kDx, kDy, kDz };
  std::vector<MapLine> lines;
  ReadCsv(kCorrectionsFile, text, CorrectionColumns(), [&](const CsvRow& row) {
    if (lines.size() == kMaxMapLines) row.Fail(kSector, fmt::format("a map has at most {} lines", kMaxMapLines));
    const auto shift = [&](size_t column) { return row.Float(column, -kMaxShiftCm, kMaxShiftCm); };
    lines.push_back({row.line(),
                     static_cast<int>(row.Integer(kSector, 0, kSectors - 1)),
                     static_cast<int>(row.Integer(kRow, 0, kRows - 1)),
                     row.Float(kYOverX, -kMaxYOverX, kMaxYOverX),
                     row.Float(kDrift, 0, kMaxDriftCm),
                     {shift(kDx), shift(kDy), shift(kDz)}});
  });
  return lines;
}

// Finds the evenly spaced values that one column stands for. Its cells need not repeat them exactly.
class EvenAxis {
 public:
  EvenAxis(std::span<const MapLine> lines, float MapLine::*column, std::string_view name, uint32_t most)
      : column_(column), name_(name) {
    const std::vector<double> values = CommonValues(lines);
    if (values.size() < 2 || values.size() > most) {
      RefuseMap(fmt::format("the column {} needs 2 to {} evenly spaced values, and has {}", name, most, values.size()));
    }
    count_ = static_cast<uint32_t>(values.size());
    first_ = values.front();
    step_ = (values.back() - first_) / (count_ - 1);
    if (!std::isfinite(axis().steps_per_unit)) RefuseMap(fmt::format("the values of {} are too close together", name));
  }

  uint32_t count() const { return count_; }
  double ValueAt(size_t index) const { return first_ + step_ * static_cast<double>(index); }
  MapAxis axis() const { return {static_cast<float>(first_), 1 / static_cast<float>(step_), count_}; }

  uint32_t IndexOf(const MapLine& line) const {
    const double place = (line.*column_ - first_) / step_;
    const double nearest = std::clamp(std::round(place), 0.0, count_ - 1.0);
    if (std::abs(place - nearest) <= kMaxStepError) return static_cast<uint32_t>(nearest);
    FailAt(kCorrectionsFile, line.line, name_,
           fmt::format("{} is more than 1% of a step off the {} evenly spaced values from {:.6g} to {:.6g}",
                       FloatText(line.*column_), count_, first_, ValueAt(count_ - 1)));
  }

 private:
  // Returns the median of each group of nearly equal cells. A small group is a mistake, and IndexOf will name its line.
  std::vector<double> CommonValues(std::span<const MapLine> lines) const {
    constexpr size_t kSmallIsOneIn = 4;
    std::vector<float> cells(lines.size());
    std::ranges::transform(lines, cells.begin(), column_);
    std::ranges::sort(cells);
    float widest_gap = 0;
    for (size_t i = 1; i < cells.size(); ++i) widest_gap = std::max(widest_gap, cells[i] - cells[i - 1]);
    std::vector<std::span<const float>> groups;
    size_t largest = 0;
    for (size_t first = 0, end = 1; end <= cells.size(); ++end) {
      if (end < cells.size() && (cells[end] - cells[end - 1]) * kSmallIsOneIn <= widest_gap) continue;
      groups.emplace_back(&cells[first], end - first);
      largest = std::max(largest, end - first);
      first = end;
    }
    std::vector<double> values;
    for (const std::span<const float> group : groups) {
      if (group.size() * kSmallIsOneIn >= largest) values.push_back(group[group.size() / 2]);
    }
    return values;
  }

  float MapLine::*column_;
  std::string_view name_;
  double first_ = 0, step_ = 0;
  uint32_t count_ = 0;
};

// Returns the pad rows that the map has, in rising order.
std::vector<int> GridRowsOf(std::span<const MapLine> lines) {
  std::array<bool, kRows> given{};
  for (const MapLine& line : lines) given.at(line.row) = true;
  if (!given.front() || !given.back()) RefuseMap(fmt::format("the rows have to include 0 and {}", kRows - 1));
  std::vector<int> rows;
  for (int row = 0; row < kRows; ++row) {
    if (given.at(row)) rows.push_back(row);
  }
  return rows;
}

std::array<MapRow, kRows> PlacesAmong(std::span<const int> grid_rows) {
  std::array<MapRow, kRows> places;
  for (size_t below = 0; below + 1 < grid_rows.size(); ++below) {
    const float from = RowX(grid_rows[below]), length = RowX(grid_rows[below + 1]) - from;
    for (int row = grid_rows[below]; row <= grid_rows[below + 1]; ++row)
      places.at(row) = {static_cast<float>(below) + (RowX(row) - from) / length, 1 / length};
  }
  return places;
}

// The grid that a file's lines imply. It numbers their nodes, and checks that they fill it.
struct ImpliedGrid {
  explicit ImpliedGrid(std::span<const MapLine> lines)
      : rows(GridRowsOf(lines)),
        y(lines, &MapLine::y_over_x, "y_over_x", kMaxYValues),
        drift(lines, &MapLine::drift, "drift", kMaxDriftValues) {}

  size_t nodes_in_row() const { return size_t{y.count()} * drift.count(); }

  uint32_t NodeOf(const MapLine& line) const {
    const size_t row = line.sector * rows.size() + (std::ranges::lower_bound(rows, line.row) - rows.begin());
    return static_cast<uint32_t>((row * y.count() + y.IndexOf(line)) * drift.count() + drift.IndexOf(line));
  }

  // `lines` are in the order of their nodes.
  void RequireEachNodeOnce(std::span<const MapLine> lines) const {
    size_t node = 0;
    for (; node < lines.size() && lines[node].node <= node; ++node) {
      if (lines[node].node == node) continue;
      FailAt(kCorrectionsFile, lines[node].line, "sector",
             fmt::format("line {} has this point too", lines[node - 1].line));
    }
    if (node == kSectors * rows.size() * nodes_in_row()) return;
    const size_t row = node / nodes_in_row();
    RefuseMap(fmt::format("the point with sector {}, row {}, y_over_x {:.6g} and drift {:.6g} is missing",
                          row / rows.size(), rows[row % rows.size()], y.ValueAt(node / drift.count() % y.count()),
                          drift.ValueAt(node % drift.count())));
  }

  // A map folds if two measured points can have the same corrected one. There is a line for each node, in their order.
  void RequireNoFold(std::span<const MapLine> lines) const {
    for (const MapLine& line : lines) {
      const auto require_rise = [&](size_t nodes_back, std::string_view column, std::string_view what, auto rise) {
        const MapLine& before = lines[line.node - nodes_back];
        if (rise(before) > 0) return;
        FailAt(kCorrectionsFile, line.line, column, fmt::format("the map folds: {} from line {}", what, before.line));
      };
      if (line.row != 0) {
        require_rise(nodes_in_row(), "dx", "x + dx does not rise with the row", [&](const MapLine& before) {
          return (RowX(line.row) + line.shift.x) - (RowX(before.row) + before.shift.x);
        });
      }
      if (y.IndexOf(line) != 0) {
        require_rise(drift.count(), "dy", "y + dy does not rise with y_over_x", [&](const MapLine& before) {
          return RowX(line.row) * (line.y_over_x - before.y_over_x) + (line.shift.y - before.shift.y);
        });
      }
      if (drift.IndexOf(line) != 0) {
        require_rise(1, "dz", "drift - side * dz does not rise with the drift", [&](const MapLine& before) {
          return (line.drift - before.drift) - SideOf(line.sector) * (line.shift.z - before.shift.z);
        });
      }
    }
  }

  std::vector<int> rows;
  EvenAxis y, drift;
};

}  // namespace

std::vector<CsvColumn> CorrectionColumns() {
  return {{"sector"}, {"row"}, {"y_over_x"}, {"drift"}, {"dx"}, {"dy"}, {"dz"}};
}

Corrections ReadCorrections(std::string_view text) {
  std::vector<MapLine> lines = ReadMapLines(text);
  const ImpliedGrid grid(lines);
  for (MapLine& line : lines) line.node = grid.NodeOf(line);
  std::ranges::stable_sort(lines, {}, &MapLine::node);
  grid.RequireEachNodeOnce(lines);
  grid.RequireNoFold(lines);

  Corrections map{{static_cast<uint32_t>(grid.rows.size()), grid.y.axis(), grid.drift.axis()}, PlacesAmong(grid.rows)};
  map.nodes.reserve(lines.size());
  for (const MapLine& line : lines) {
    map.nodes.push_back({line.shift});
    map.grid.largest_shift =
        std::max({map.grid.largest_shift, std::abs(line.shift.x), std::abs(line.shift.y), std::abs(line.shift.z)});
  }
  return map;
}

}  // namespace levee::tpc
