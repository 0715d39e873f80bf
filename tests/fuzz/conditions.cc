// The first byte chooses one of ECAL's conditions files, and the rest is its text.
#include <span>

#include "kernels/ecal/conditions/cluster_files.h"
#include "kernels/ecal/conditions/crystal_table.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/tables.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  if (input.empty()) return;
  const std::string_view text = input.substr(1);
  if (input[0] == 'm') {
    Require(ecal::ReadEndcapMap(text).size() == ecal::kEndcapCrystals, "a map has every crystal");
  } else if (input[0] == 'c' || input[0] == 'o') {
    static ecal::CrystalTable table = ecal::DefaultCrystals(ecal::DefaultSubdetectors());
    // Two crystals stand for all, so that a short input can be a complete table.
    input[0] == 'c' ? ecal::ReadAllColumns(text, 2, table) : ecal::ReadOverrides(text, table);
    for (const auto& crystal : std::span(table.crystals).first(2))
      Require(crystal.rms[0] > 0 && crystal.pulse[2] > 0, "the fit can divide");
  } else if (input[0] == 'r' && !text.empty()) {
    const auto& record = ecal::kCrystalRecords.at(static_cast<uint8_t>(text[0]) % ecal::kCrystalRecords.size());
    ecal::CheckConditionsFile(record.file, text.substr(1), {});
  } else if (input[0] == 'v') {
    ecal::CheckConditionsFile(ecal::kCovariancesFile, text, {});
  } else if (input[0] == 'p' || input[0] == 't') {
    static ecal::ClusterConditions clusters;
    const std::string file(input[0] == 'p' ? ecal::kGeometryFile : ecal::kThresholdsFile);
    ecal::CompileClusterConditions({{file, std::string(text)}}, clusters);
  } else {
    const std::string written = ecal::WriteGlobalTable(ecal::ReadGlobalTable(text));
    Require(ecal::WriteGlobalTable(ecal::ReadGlobalTable(written)) == written, "accepted constants read back");
  }
}

std::vector<std::string> Seeds() {
  const std::string global = ecal::WriteGlobalTable(ecal::DefaultSubdetectors());
  const std::string crystals = ecal::WriteCrystalTable(ecal::DefaultSubdetectors());
  const std::string header = "gsubdet,name,index,value\n";
  const auto between = [&global](std::string_view first, std::string_view end) {
    return global.substr(global.find(first), global.find(end) - global.find(first));
  };
  std::string covariance_names = "vdetid", covariance_values = "\n838861313";
  for (const ecal::ValueColumn& column : ecal::CovarianceColumns()) {
    covariance_names += "," + column.name;
    covariance_values += ",0";
  }
  return {header + between("EB,adc_to_gev", "EB,pulse_covariance"),
          header + between("EB,pulse_covariance", "EB,correlation_g12"),
          header + between("EE,correlation_g6", "EE,correlation_g1,"),
          header +
              "EE,time_bias_amplitude,0,1\nEE,time_bias_amplitude,1,2\nEE,time_bias_shift_ns,0,0\nEE,time_bias_shift_"
              "ns,1,1\n",
          "c" + crystals.substr(0, crystals.find(std::to_string(ecal::BarrelDetId(false, 1, 3)))),
          "odetid,laser,status\n838861313,1.5,\n",
          "r\3detid,intercalib\n838861313,1.5\n",
          covariance_names + covariance_values + "\n",
          "pdetid,x,y,z\n838861313,127.3,-21.4,-1.6\n",
          "tdetid,threshold\n838861313,0.2\n",
          "mdcc,tower,strip,xtal,ix,iy,iz\n1,1,1,1,20,50,-1\n53,25,5,5,50,20,1\n"};
}

}  // namespace levee::fuzz
