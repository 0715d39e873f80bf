// The first byte chooses a record of CMS's conditions, and the rest is its dump.
#include "kernels/ecal/conditions/cms_import.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/tables.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  if (input.empty()) return;
  const ecal::CmsRecord& record = ecal::CmsRecords()[static_cast<uint8_t>(input[0]) % ecal::CmsRecords().size()];
  if (record.file == ecal::kCovariancesFile) return;  // Its table takes too long to clear for each input.
  ecal::CheckConditionsFile(record.file, record.import({{{"dump", std::string(input.substr(1))}}}).text, {});
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (size_t record = 0; record < ecal::CmsRecords().size(); ++record) {
    for (const char* dump :
         {"-85 1 0 142 838904321\n", "-85 1 0 200 1.1 200 0.8 200 0.6 838904321\n", "EB= 0.039436  EE= 0.066764\n"})
      seeds.push_back(static_cast<char>(record) + std::string(dump));
  }
  return seeds;
}

}  // namespace levee::fuzz
