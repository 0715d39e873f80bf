#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/geometry.h"
#include "kernels/ecal/conditions/tables.h"
#include "tests/mutation/ecal_samples.h"
#include "tests/support/refusal.h"

namespace levee::ecal {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::InventedConditions;
using testing::InventedEndcapMap;
using testing::Refusal;
using Case = std::pair<std::string, std::string>;

const std::string kGlobalHeader = "subdet,name,index,value\n";
const std::string kCrystalHeader =
    "detid,ped_g12,rms_g12,ped_g6,rms_g6,ped_g1,rms_g1,gain_12_over_6,gain_6_over_1,intercalib,laser,time_calib_ns,"
    "status,pulse0,pulse1,pulse2,pulse3,pulse4,pulse5,pulse6,pulse7,pulse8,pulse9,pulse10,pulse11\n";
const std::string kCrystalCells = ",201,1.5,202,1.25,203,0.75,1.9,5.5,1.1,1.2,-0.5,3,0,0.5,1,2,3,4,5,6,7,8,9,10\n";

std::unique_ptr<Conditions> Compile(const ConditionsFiles& files) {
  auto conditions = std::make_unique<Conditions>();
  std::memcpy(conditions.get(), CompileConditions(files).bytes.data(), sizeof(Conditions));
  return conditions;
}

std::string Replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

// Rows for the endcap's quantity `name`.
std::string Rows(const std::string& name, const std::vector<double>& values) {
  std::ostringstream rows;
  for (size_t index = 0; index < values.size(); ++index)
    rows << "EE," << name << ',' << index << ',' << values[index] << '\n';
  return rows.str();
}

std::string Covariance(const std::map<size_t, double>& elements) {
  std::vector<double> values(144);
  for (const auto& [index, value] : elements) values[index] = value;
  return Rows("pulse_covariance", values);
}

TEST(EcalConditions, WithoutTheMapEndcapChannelsComeFirstAndOneNoticeNamesTheFile) {
  EXPECT_THAT(CompileConditions({}).notices, ElementsAre(HasSubstr("ecal_endcap_map.csv")));
  const auto conditions = Compile({});
  const Wiring& wiring = conditions->wiring;
  for (uint32_t slot = 0; slot < kSlots; ++slot) {
    const Channel channel = Channel::AtSlot(slot);
    const bool barrel = IsBarrelDcc(channel.dcc);
    const uint32_t rank = wiring.rank[slot];
    ASSERT_EQ(wiring.channels.at(rank).electronics_id, channel.electronics_id());
    ASSERT_EQ(wiring.channels[rank].detid, barrel ? BarrelDetId(channel) : 0);
    ASSERT_EQ(conditions->crystals[rank].rms[0], barrel ? 1.1F : 2.5F);
  }
  EXPECT_TRUE(std::is_sorted(wiring.channels.begin(), wiring.channels.end(), [](const auto& a, const auto& b) {
    return std::pair(a.detid, a.electronics_id) < std::pair(b.detid, b.electronics_id);
  }));
}

TEST(EcalConditions, WithTheMapRanksFollowDetIds) {
  EXPECT_TRUE(CompileConditions(InventedConditions()).notices.empty());
  const auto conditions = Compile(InventedConditions());
  const Wiring& wiring = conditions->wiring;
  ASSERT_EQ(AllDetIds().size(), 75848);
  for (uint32_t rank = 0; rank < kCrystals; ++rank) ASSERT_EQ(wiring.channels[rank].detid, AllDetIds()[rank]);
  EXPECT_EQ(std::count(wiring.rank.begin(), wiring.rank.end(), kNoCrystal), kSlots - kCrystals);
  EXPECT_EQ(wiring.channels[wiring.rank[Channel({1, 1, 1, 2}).slot()]].detid, EndcapDetId(false, 1, 42));
}

TEST(EcalConditions, TheTemplateCompilesToTheBuiltInSet) {
  ConditionsFiles files = BuiltInConditions();
  ASSERT_EQ(files.size(), 2);
  files.merge(InventedConditions());
  CompiledConditions chosen = CompileConditions(files);
  EXPECT_THAT(chosen.notices, ElementsAre());
  auto& conditions = *reinterpret_cast<Conditions*>(chosen.bytes.data());
  for (SubdetectorConstants* part : {&conditions.barrel, &conditions.endcap}) {
    EXPECT_EQ(std::exchange(part->supplied, 0),
              Calibration::kOfMultifit | Calibration::kAdcToGev | Calibration::kTimeOffset | Calibration::kTimeBias)
        << "it also serves real data";
  }
  EXPECT_TRUE(chosen.bytes == CompileConditions(InventedConditions()).bytes);
}

TEST(EcalConditions, EachColumnReachesItsCrystal) {
  ConditionsFiles files = BuiltInConditions();
  std::string& table = files.at(std::string(kCrystalsFile));
  // The template leaves out the columns of the pulse.
  std::istringstream rows(std::exchange(table, {}));
  for (std::string line; std::getline(rows, line);) {
    table +=
        line + (table.empty() ? kCrystalHeader.substr(kCrystalHeader.find(",pulse0")) : ",0,0,1,0,0,0,0,0,0,0,0,0\n");
  }
  const size_t row = table.find(std::to_string(BarrelDetId(false, 1, 2)));
  table.replace(row, table.find('\n', row) - row,
                "838861314,3,201,1.5,202,1.25,203,0.75,1.9,5.5,1.1,1.2,-0.5,0,0.5,1,2,3,4,5,6,7,8,9,10");
  const auto conditions = Compile(files);
  const uint32_t rank = kSlots - kBarrelCrystals + 1;
  const CrystalConstants& crystal = conditions->crystals[rank];
  EXPECT_THAT(crystal.pedestal, ElementsAre(201, 202, 203));
  EXPECT_THAT(crystal.rms, ElementsAre(1.5, 1.25, 0.75));
  EXPECT_THAT((std::array{crystal.gain_12_over_6, crystal.gain_6_over_1, crystal.intercalibration, crystal.laser,
                          crystal.time_calibration_ns}),
              ElementsAre(1.9F, 5.5F, 1.1F, 1.2F, -0.5F));
  EXPECT_EQ(crystal.status, 3);
  EXPECT_EQ(crystal.pulse[11], 10);
  EXPECT_EQ(conditions->crystals[rank - 1].pedestal[0], 200);
}

TEST(EcalConditions, WhatTheGlobalFileLacksStaysBuiltIn) {
  const std::string text = kGlobalHeader + "eb,ADC_TO_GEV,0,0.04\n" + Rows("time_bias_amplitude", {1, 2}) +
                           Rows("time_bias_shift_ns", {3, 4}) +
                           Rows("pulse_template", {0, 0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0}) + Covariance({});
  const auto conditions = Compile({{std::string(kGlobalFile), text}});
  EXPECT_EQ(conditions->barrel.adc_to_gev, 0.04F);
  EXPECT_EQ(conditions->endcap.adc_to_gev, 0.06F);
  EXPECT_EQ(conditions->barrel.time_bias_points, 71);
  EXPECT_EQ(conditions->endcap.time_bias_points, 2);
  EXPECT_EQ(conditions->endcap.time_bias_shift_ns[1], 4);
  EXPECT_EQ(conditions->endcap.pulse_covariance.lower[0], 0);
  EXPECT_EQ(conditions->crystals.front().pulse[2], 2);
  EXPECT_EQ(conditions->crystals.back().pulse[2], 1);
}

TEST(EcalConditions, RefusesBadGlobalConstants) {
  for (const auto& [rows, message] : std::vector<Case>{
           {"ES,adc_to_gev,0,1\n", "line 2, column subdet: \"ES\" is neither EB nor EE"},
           {"EB,adc_to_mev,0,1\n", "line 2, column name: \"adc_to_mev\" is not one of adc_to_gev, time_offset_ns"},
           {"EB,adc_to_gev,1,1\n", "line 2, column index: \"1\" is not between 0 and 0"},
           {"EB,adc_to_gev,0,0\n", "line 2, column value: \"0\" is not between"},
           {"EB,adc_to_gev,0,35 MeV\n", "line 2, column value: \"35 MeV\" is not a number"},
           {"EB,adc_to_gev,0,1\nEB,adc_to_gev,0,1\n", "line 3, column index: \"0\" is repeated; it is also in line 2"},
           {Rows("correlation_g6", {1, 0.5}),
            "line 3, column index: correlation_g6 needs indices 0 to 9, and 2 is missing"},
           {Rows("correlation_g1", {0.9, 0, 0, 0, 0, 0, 0, 0, 0, 0}), "line 2, column value: correlation_g1 must be 1"},
           {Rows("correlation_g12", {1, 0.9, 0, 0, 0, 0, 0, 0, 0, 0}),
            "line 4, column value: correlation_g12 makes a matrix that is not positive"},
           {Rows("correlation_g12", std::vector<double>(10, 1)),
            "line 3, column value: correlation_g12 makes a matrix"},
           {Rows("pulse_template", std::vector<double>(12)), "line 4, column value: pulse_template has its peak here"},
           {Covariance({{13, -1e-6}}), "line 15, column value: pulse_covariance is not positive"},
           {Covariance({{1, 1e-6}}), "line 14, column value: pulse_covariance is not symmetric: see index 1"},
           {Covariance({{0, 1e-5}, {1, 2e-5}, {12, 2e-5}, {13, 1e-5}}),
            "line 15, column value: pulse_covariance is not a positive matrix"},
           {Rows("time_bias_amplitude", {1}), "line 2, column name: time_bias_amplitude needs time_bias_shift_ns"},
           {Rows("time_bias_amplitude", {1, 2}) + Rows("time_bias_shift_ns", {0}),
            "line 4, column index: time_bias_shift_ns needs indices 0 to 1"},
           {Rows("time_bias_amplitude", {1, 1}) + Rows("time_bias_shift_ns", {0, 0}),
            "line 3, column value: time_bias_amplitude must rise"},
           {"EB,time_bias_amplitude,128,1\n", "line 2, column index: \"128\" is not between 0 and 127"},
       }) {
    EXPECT_THAT(Refusal([&rows = rows] { ReadGlobalTable(kGlobalHeader + rows); }),
                HasSubstr("ecal_global.csv, " + message));
  }
}

TEST(EcalConditions, RefusesBadCrystals) {
  const std::string first = "838861313" + kCrystalCells;
  for (const auto& [text, message] : std::vector<Case>{
           {kCrystalHeader + first,
            "line 2, column detid: the file ends, and crystal 838861314 (barrel, ieta -1, iphi 2) is missing (61199 of "
            "61200"},
           {kCrystalHeader + first + first,
            "line 3, column detid: crystal 838861313 (barrel, ieta -1, iphi 1) is repeated; it is also in line 2"},
           {kCrystalHeader + "838861312" + kCrystalCells, "line 2, column detid: \"838861312\" is not the DetId"},
           {kCrystalHeader + "8.38861E+08" + kCrystalCells,
            "line 2, column detid: \"8.38861E+08\" may have lost digits"},
           {kCrystalHeader + Replaced(first, ",1.25,", ",0,"),
            "line 2, column rms_g6: \"0\" is not between 0.001 and 4095"},
           {kCrystalHeader + Replaced(first, ",1.2,", ",n/a,"), "line 2, column laser: \"n/a\" is not a number"},
           {kCrystalHeader + Replaced(first, ",0.5,1,", ",0.5,0,"),
            "line 2, column pulse2: \"0\" is not between 0.1 and 10"},
           {kCrystalHeader + Replaced(first, ",-0.5,3,", ",0,32,"),
            "line 2, column status: \"32\" is not between 0 and 31"},
           {Replaced(kCrystalHeader, "laser", "lazer") + first, "line 1, column laser: missing from the header"},
       }) {
    const ConditionsFiles files{{std::string(kCrystalsFile), text}};
    EXPECT_THAT(Refusal([&files] { CompileConditions(files); }), HasSubstr("ecal_crystals.csv, " + message));
  }
}

TEST(EcalConditions, RefusesABadMap) {
  for (const auto& [rows, message] : std::vector<Case>{
           {"1,1,1,1,1,41,-1\n",
            "line 2, column ix: the file ends, and crystal 872415402 (endcap, ix 1, iy 42, iz -1) is missing"},
           {"1,1,1,1,1,41,-1\n1,1,1,2,1,41,-1\n",
            "line 3, column ix: crystal 872415401 (endcap, ix 1, iy 41, iz -1) is repeated"},
           {"1,1,1,1,1,41,-1\n1,1,1,1,1,42,-1\n",
            "line 3, column xtal: this channel is repeated; it is also in line 2"},
           {"10,1,1,1,1,41,-1\n", "line 2, column dcc: \"10\" is a barrel DCC"},
           {"8,20,1,1,1,41,-1\n", "line 2, column tower: \"20\" is not a tower of DCC 8"},
           {"1,1,6,1,1,41,-1\n", "line 2, column strip: \"6\" is not between 1 and 5"},
           {"1,1,1,1,50,50,-1\n", "line 2, column iy: \"50\" is outside the endcap at ix 50"},
           {"46,1,1,1,1,41,-1\n", "line 2, column iz: \"-1\" is not the side of DCC 46"},
       }) {
    EXPECT_THAT(Refusal([&rows = rows] { ReadEndcapMap("dcc,tower,strip,xtal,ix,iy,iz\n" + rows); }),
                HasSubstr("ecal_endcap_map.csv, " + message));
  }
}

TEST(EcalConditions, ImportsTheLayoutOfEeMap) {
  std::string text;
  uint32_t index = kBarrelCrystals;
  for (const uint32_t slot : ReadEndcapMap(InventedEndcapMap())) {
    const Channel channel = Channel::AtSlot(slot);
    const EndcapPosition at(AllDetIds()[index++]);
    std::ostringstream row;
    row << at.ix << ' ' << at.iy << ' ' << at.iz << " 25 " << channel.dcc << ' ' << channel.tower << ' '
        << channel.strip << ' ' << channel.xtal << " 19 8 23 2\n";
    text += row.str();
  }
  EXPECT_TRUE(ImportEndcapMap(text) == InventedEndcapMap());
  EXPECT_THAT(Refusal([&] { ImportEndcapMap(text.substr(text.find('\n') + 1), "old.txt"); }),
              HasSubstr("old.txt, line 14647, column ix: the file ends, and crystal 872415401"));
  EXPECT_THAT(Refusal([] { ImportEndcapMap(InventedEndcapMap()); }),
              HasSubstr("a row needs 12 numbers, but this one has 7"));
}

}  // namespace
}  // namespace levee::ecal
