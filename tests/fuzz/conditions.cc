// The first byte chooses one of ECAL's conditions files, and the rest is its text.
#include <array>

#include "kernels/ecal/conditions/tables.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  if (input.empty()) return;
  const std::string_view text = input.substr(1);
  if (input[0] == 'm') {
    Require(ecal::ReadEndcapMap(text).size() == ecal::kEndcapCrystals, "a map has every crystal");
  } else if (input[0] == 'c') {
    // Two crystals stand for all, so that a short input can be a complete table.
    std::array<ecal::CrystalConstants, 2> crystals{};
    ecal::ReadCrystalTable(text, crystals);
    for (const auto& crystal : crystals) Require(crystal.rms[0] > 0 && crystal.pulse[2] > 0, "the fit can divide");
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
  return {header + between("EB,adc_to_gev", "EB,pulse_covariance"),
          header + between("EB,pulse_covariance", "EB,correlation_g12"),
          header + between("EE,correlation_g6", "EE,correlation_g1,"),
          header +
              "EE,time_bias_amplitude,0,1\nEE,time_bias_amplitude,1,2\nEE,time_bias_shift_ns,0,0\nEE,time_bias_shift_"
              "ns,1,1\n",
          "c" + crystals.substr(0, crystals.find(std::to_string(ecal::BarrelDetId(false, 1, 3)))),
          "mdcc,tower,strip,xtal,ix,iy,iz\n1,1,1,1,20,50,-1\n53,25,5,5,50,20,1\n"};
}

}  // namespace levee::fuzz
