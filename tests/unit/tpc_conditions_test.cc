// The files of the TPC's constants, field and correction map.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "kernels/tpc/conditions/conditions.h"
#include "tests/support/refusal.h"

namespace levee::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Each component is linear along every axis, so interpolation gives it exactly.
tpc::Position LinearShift(int sector, float x, float y_over_x, float drift) {
  return {0.01F * x + 2 * y_over_x - 0.02F * drift, 0.1F * static_cast<float>(sector) - y_over_x, 0.004F * drift};
}

std::vector<std::string> LinesOfLinearMap() {
  std::vector<std::string> lines;
  for (int sector = 0; sector < tpc::kSectors; ++sector) {
    for (const int row : {0, 70, 151}) {
      for (const float y_over_x : {-0.1F, 0.0F, 0.1F}) {
        for (const float drift : {10.0F, 110.0F, 210.0F}) {
          const tpc::Position shift = LinearShift(sector, tpc::RowX(row), y_over_x, drift);
          lines.push_back(fmt::format("{},{},{},{},{},{},{}", sector, row, y_over_x, drift, shift.x, shift.y, shift.z));
        }
      }
    }
  }
  return lines;
}

std::string MapText(const std::vector<std::string>& lines) {
  return fmt::format("sector,row,y_over_x,drift,dx,dy,dz\n{}\n", fmt::join(lines, "\n"));
}

void ExpectNear(const tpc::Position& found, const tpc::Position& expected) {
  EXPECT_NEAR(found.x, expected.x, 1e-5);
  EXPECT_NEAR(found.y, expected.y, 1e-5);
  EXPECT_NEAR(found.z, expected.z, 1e-5);
}

TEST(TpcCorrectionMap, InterpolatesInTheRowsXAndHoldsItsEdges) {
  std::vector<std::string> lines = LinesOfLinearMap();
  std::reverse(lines.begin(), lines.end());
  const tpc::Corrections corrections = tpc::ReadCorrections(MapText(lines));
  const tpc::CorrectionMap map = corrections.view();
  for (const int sector : {0, 17, 35}) {
    for (const int row : {0, 62, 63, 70, 140, 151}) {
      const float x = tpc::RowX(row), place = map.rows[row].place;
      ExpectNear(map.ShiftAt({sector, place, 0.03F, 77}), LinearShift(sector, x, 0.03F, 77));
      ExpectNear(map.ShiftAt({sector, place, -0.17F, 260}), LinearShift(sector, x, -0.1F, 210));
      ExpectNear(map.ShiftAt({sector, place, INFINITY, -5}), LinearShift(sector, x, 0.1F, 10));
      EXPECT_LT(std::abs(map.ShiftAt({sector, place, NAN, NAN}).x), 3);
      ExpectNear(map.SlopesOfDx({sector, place, 0.03F, 77}, row),
                 {0.01F - 2 * 0.03F / x, 2 / x, 0.02F * tpc::SideOf(sector)});
      ExpectNear(map.SlopesOfDx({sector, place, 0.17F, 260}, row), {0.01F, 0, 0});
    }
  }
}

TEST(TpcCorrectionMap, RefusesEachFaultWithItsPlace) {
  // The fifth line of data, which is line 6, is the point 0,0,0,110.
  for (const auto& [line, message] : std::vector<std::pair<std::string, std::string>>{
           {"0,0,0.0009,110.9,-1,0,0", "accepted"},
           {"36,0,0,110,0,0,0", "line 6, column sector"},
           {"0,152,0,110,0,0,0", "line 6, column row"},
           {"0,0,0.26,110,0,0,0", "line 6, column y_over_x"},
           {"0,0,0,301,0,0,0", "line 6, column drift"},
           {"0,0,0,110,0,30.1,0", "line 6, column dy"},
           {"0,0,0,110,nan,0,0", "line 6, column dx"},
           {"", "the point with sector 0, row 0, y_over_x 0 and drift 110 is missing"},
           {"0,0,0,10,0,0,0", "line 6, column sector: line 5 has this point too"},
           {"0,0,0.0011,110,0,0,0", "line 6, column y_over_x: 0.0011 is more than 1% of a step off"},
           {"0,0,0,111.1,0,0,0", "line 6, column drift: 111.1 is more than 1% of a step off"},
           {"0,0,0,110,0,-9,0", "line 6, column dy: the map folds"}}) {
    std::vector<std::string> lines = LinesOfLinearMap();
    lines.at(4) = line;
    EXPECT_THAT(Refusal([&] { tpc::CheckConditionsFile(tpc::kCorrectionsFile, MapText(lines)); }), HasSubstr(message));
  }
}

TEST(TpcCorrectionMap, RefusesAGridThatIsTooSmallOrThatFolds) {
  using Shift = std::function<std::string(int sector, int row, int drift)>;
  const auto refusal = [](const std::vector<int>& rows, const std::vector<int>& drifts, const Shift& shift) {
    std::vector<std::string> lines;
    for (int place = 0; place < 2 * tpc::kSectors; ++place) {
      for (const int row : rows) {
        for (const int drift : drifts) {
          const double y_over_x = place % 2 == 0 ? -0.25 : 0.25;
          lines.push_back(fmt::format("{},{},{},{},{}", place / 2, row, y_over_x, drift, shift(place / 2, row, drift)));
        }
      }
    }
    return Refusal([&] { tpc::ReadCorrections(MapText(lines)); });
  };
  const Shift none = [](int, int, int) { return "0,0,0"; };
  EXPECT_EQ(refusal({0, 151}, {0, 300}, none), "accepted");
  EXPECT_THAT(refusal({}, {0, 300}, none), HasSubstr("the rows have to include 0 and 151"));
  EXPECT_THAT(refusal({0, 150}, {0, 300}, none), HasSubstr("the rows have to include 0 and 151"));
  EXPECT_THAT(refusal({0, 151}, {100}, none), HasSubstr("drift needs 2 to 128 evenly spaced values, and has 1"));
  EXPECT_THAT(refusal({0, 151}, {0, 100, 250}, none), HasSubstr("more than 1% of a step off"));
  EXPECT_THAT(refusal({0, 1, 151}, {0, 300}, [](int, int row, int) { return row == 0 ? "0.8,0,0" : "0,0,0"; }),
              HasSubstr("x + dx does not rise"));
  // The same dz folds side A, and stretches side C.
  for (const auto& [folded, message] : {std::pair{17, "drift - side * dz does not rise"}, {18, "accepted"}}) {
    const Shift shift = [only = folded](int sector, int, int drift) {
      return sector == only && drift == 10 ? "0,0,11" : "0,0,0";
    };
    EXPECT_THAT(refusal({0, 151}, {0, 10}, shift), HasSubstr(message));
  }
}

TEST(TpcCalibration, ANameThatTheFileLacksStaysBuiltIn) {
  const std::string text = "Name;Value\r\nField_Tesla;-0,2\r\n\r\nshaping_delay;3\r\n";
  const tpc::Constants constants = tpc::ReadGlobalTable(text).constants;
  EXPECT_EQ(constants.field_tesla, -0.2F);
  EXPECT_EQ(constants.shaping_delay_bins, 3);
  EXPECT_EQ(constants.drift_per_bin, 0.515F);
  EXPECT_EQ(constants.mip_charge, 59);
  EXPECT_THAT(tpc::CompileConditions({{"tpc_global.csv", text}}).built_in,
              ::testing::Optional(ElementsAre("tpc_corrections.csv", "tpc_field.csv", "tpc_pad_gains.csv",
                                              "tpc_global.csv (drift_per_bin, mip_charge)")));
  for (const auto& [rows, message] : {std::pair{"field_tesla,0", "accepted"},
                                      {"field_tesla,-0.04", "out of range"},
                                      {"mip_charge,0.5", "out of range"},
                                      {"field,1", "is unknown"},
                                      {"mip_charge,50\nmip_charge,50", "line 3, column name"}}) {
    const std::string file = std::string("name,value\n") + rows;
    EXPECT_THAT(Refusal([&] { tpc::CheckConditionsFile(tpc::kGlobalFile, file); }), HasSubstr(message));
  }
}

TEST(TpcCalibration, TheFieldIsTheSumOfItsTermsAndNearTheNominalOne) {
  const std::string header = "term,bx,by,bz\n";
  const tpc::FieldShape shape = tpc::ReadFieldShape(header + "yz,0,1e-6,0\n1,0.01,0,1.02\nx,0,0,1e-4\nZZ,0,0,-1e-6\n");
  ExpectNear(shape.At({100, -50, 200}), {0.01F, -0.01F, 0.99F});
  EXPECT_FALSE(shape.uniform);
  EXPECT_TRUE(tpc::ReadFieldShape(header + "1,0,0,1\nxy,0,0,0\n").uniform);
  for (const auto& [rows, message] : {std::pair{"1,0,0,0.8", "accepted"},
                                      {"x,0,0,1e-6", "more than 0.2 from (0, 0, 1)"},
                                      {"1,0.15,0.15,1", "more than 0.2 from (0, 0, 1)"},
                                      {"1,0,0,1\nxy,4e-6,0,0", "at (-250, -250, -250) cm"},
                                      {"1,0,0,1\nzx,0,0,0", "is unknown"},
                                      {"1,0,0,1\n1,0,0,0", "is in an earlier line too"}}) {
    const std::string file = header + rows;
    EXPECT_THAT(Refusal([&] { tpc::CheckConditionsFile(tpc::kFieldFile, file); }), HasSubstr(message));
  }
}

}  // namespace
}  // namespace levee::testing
