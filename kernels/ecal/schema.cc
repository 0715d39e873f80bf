#include "kernels/ecal/schema.h"

#include "kernels/ecal/event_state.h"

namespace levee::ecal {
namespace {

using enum DataType;

constexpr ColumnSchema kDetIdColumn{"detid", kU32, "", "The crystal; 0 in the endcap if the conditions lack its map"};
constexpr ColumnSchema kElectronicsIdColumn{"electronics_id", kU32, "", "xtal | strip << 3 | tower << 6 | dcc << 13"};

TableSchema DigiTable() {
  TableSchema table{"digis",
                    "The samples of each crystal that was read out, in order of DetId",
                    true,
                    {{"fed", kU16, "", "601 to 654"}, kElectronicsIdColumn, kDetIdColumn}};
  for (const char* name : {"s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9"}) {
    table.columns.push_back({name, kU16, "", "The ADC count in bits 0-11 and the gain id in bits 12-13"});
  }
  return table;
}

}  // namespace

Schema MakeSchema() {
  return {
      .name = "ecal",
      .summary = "CMS ECAL: raw FED fragments to digis",
      .input = "An FRD event of version 5 or 6 with its header, or FED fragments alone",
      .max_event_bytes = kMaxEventBytes,
      .error_records = 256,
      .units = {"fed", kFirstFed, kFeds, [](const ErrorRecord& record) { return int{record.fed}; }},
      .options = {{"input", "frd", "frd for whole events, or fragments for FED fragments that follow each other"}},
      .tables = {DigiTable()},
      .buffers = {{"digis", "The digis of one event", kSlots, kSlots}},
      .conditions_files = {"ecal_endcap_map.csv", "ecal_global.csv", "ecal_crystals.csv"},
      .conditions_bytes = sizeof(Conditions),
  };
}

}  // namespace levee::ecal
