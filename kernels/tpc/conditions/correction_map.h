// The map that corrects a cluster's measured point for the distortions of the drift. Lengths are in cm.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/guard/span.h"
#include "kernels/tpc/geometry.h"

namespace levee::tpc {

// A MapNode is the correction at one point of the grid, in the frame of its sector. It is read in one load.
struct alignas(16) MapNode {
  Position shift;
  float padding = 0;
};

// A MapAxis has `count` evenly spaced values.
struct MapAxis {
  // Returns how many steps a value lies above the first.
  LEVEE_HD float PlaceOf(float value) const { return (value - first) * steps_per_unit; }
  LEVEE_HD bool Covers(float value) const {
    return PlaceOf(value) >= 0 && PlaceOf(value) <= static_cast<float>(count - 1);
  }

  float first = 0, steps_per_unit = 0;
  uint32_t count = 0;
};

// A MapRow says where a pad row lies among the rows of the grid.
struct MapRow {
  float place = 0;  // The whole part numbers a row of the grid, and the fraction leads to the next.
  float steps_per_cm = 0;
};

// All sectors have the same grid. Its nodes are in the order of sector, row, y / x and drift length.
struct MapGrid {
  uint32_t rows = 0;  // It is 0 if there is no map.
  MapAxis y_over_x, drift;
  float largest_shift = 0;  // This is the largest size of any component at any node.
};

// A MeasuredPoint is where a cluster was seen, in the coordinates of the map.
struct MeasuredPoint {
  int sector;
  float row_place;  // This is MapRow::place.
  float y_over_x, drift;
};

// A CorrectionMap interpolates linearly along each axis. Beyond the grid, the value at its edge holds.
struct CorrectionMap {
  LEVEE_HD bool empty() const { return grid.rows == 0; }

  // Returns what has to be added to the point. The map must not be empty.
  LEVEE_HD Position ShiftAt(const MeasuredPoint& point) const {
    const Cell cell = CellOf(point);
    const auto along_drift = [&](uint32_t row, uint32_t y) {
      const MapNode near = NodeOf(cell, row, y, 0), far = NodeOf(cell, row, y, 1);
      return Mix(near.shift, far.shift, cell.drift_share);
    };
    const auto along_y = [&](uint32_t row) { return Mix(along_drift(row, 0), along_drift(row, 1), cell.y_share); };
    return Mix(along_y(0), along_y(1), cell.row_share);
  }

  // Returns the slopes of the shift's x along the measured x, y and z, at a point of this pad row.
  LEVEE_HD Position SlopesOfDx(const MeasuredPoint& point, int row) const {
    const Cell cell = CellOf(point);
    const auto dx = [&](uint32_t at_row, uint32_t y, uint32_t drift) { return NodeOf(cell, at_row, y, drift).shift.x; };
    // Interpolates the step along one axis over the other two.
    const auto over = [](auto step, float first_share, float second_share) {
      return Mix(Mix(step(0, 0), step(0, 1), second_share), Mix(step(1, 0), step(1, 1), second_share), first_share);
    };
    const float by_row =
        over([&](uint32_t y, uint32_t d) { return dx(1, y, d) - dx(0, y, d); }, cell.y_share, cell.drift_share);
    const float by_y =
        over([&](uint32_t r, uint32_t d) { return dx(r, 1, d) - dx(r, 0, d); }, cell.row_share, cell.drift_share);
    const float by_drift =
        over([&](uint32_t r, uint32_t y) { return dx(r, y, 1) - dx(r, y, 0); }, cell.row_share, cell.y_share);
    const float along_y = grid.y_over_x.Covers(point.y_over_x) ? by_y * grid.y_over_x.steps_per_unit / RowX(row) : 0;
    const float along_drift = grid.drift.Covers(point.drift) ? by_drift * grid.drift.steps_per_unit : 0;
    // A step along x at a fixed y also changes y / x.
    return {by_row * rows[row].steps_per_cm - point.y_over_x * along_y, along_y, -SideOf(point.sector) * along_drift};
  }

  MapGrid grid;
  Span<const MapRow> rows;  // Each pad row has an entry.
  Span<const MapNode> nodes;

 private:
  // A Cell is the box of eight nodes around a point, and how far the point lies into it along each axis.
  struct Cell {
    uint32_t first_node;
    float row_share, y_share, drift_share;
  };

  // The cell lies inside the grid for any point, even one that is not a number.
  LEVEE_HD Cell CellOf(const MeasuredPoint& point) const {
    auto node = static_cast<uint32_t>(point.sector);
    const auto descend = [&node](float place, uint32_t count) {
      const float inside = Min(Max(0.0F, place), static_cast<float>(count - 1));
      const uint32_t below = Min(static_cast<uint32_t>(inside), count - 2);
      node = node * count + below;
      return inside - static_cast<float>(below);
    };
    const float row_share = descend(point.row_place, grid.rows);
    const float y_share = descend(grid.y_over_x.PlaceOf(point.y_over_x), grid.y_over_x.count);
    const float drift_share = descend(grid.drift.PlaceOf(point.drift), grid.drift.count);
    return {node, row_share, y_share, drift_share};
  }

  LEVEE_HD MapNode NodeOf(const Cell& cell, uint32_t row, uint32_t y, uint32_t drift) const {
    return nodes[cell.first_node + (row * grid.y_over_x.count + y) * grid.drift.count + drift];
  }

  LEVEE_HD static float Mix(float a, float b, float share) { return a + (b - a) * share; }
  LEVEE_HD static Position Mix(const Position& a, const Position& b, float share) {
    return {Mix(a.x, b.x, share), Mix(a.y, b.y, share), Mix(a.z, b.z, share)};
  }
};

}  // namespace levee::tpc
