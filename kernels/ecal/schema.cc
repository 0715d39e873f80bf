#include "kernels/ecal/schema.h"

#include "kernels/ecal/cluster/schema.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/unpack/event_state.h"

namespace levee::ecal {
namespace {

using enum DataType;

constexpr ColumnSchema kDetIdColumn{"detid", kU32, "", "The crystal; 0 in the endcap if the conditions lack its map"};
constexpr ColumnSchema kElectronicsIdColumn{"electronics_id", kU32, "", "xtal | strip << 3 | tower << 6 | dcc << 13"};
constexpr ColumnSchema kChi2Column{"chi2", kF32, "", "Of the fit; 0 where there was none"};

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

TableSchema AmplitudeTable() {
  return {"amplitudes",
          "The in-time pulse of each digi, in the order of the digis",
          true,
          {kDetIdColumn,
           {"amplitude", kF32, "ADC counts", "At the highest gain"},
           kChi2Column,
           {"pedestal", kF32, "ADC counts", "Of the gain of sample 5; 0 if saturated"},
           {"uncalib_flags", kU16, "", "1 fit failed, 2 saturated, 4 out of time, 16 has gain x6, 32 has gain x1"},
           kElectronicsIdColumn}};
}

TableSchema PileupTable() {
  TableSchema table{"pileup", "The out-of-time pulses of each digi, in the order of the digis", true, {kDetIdColumn}};
  for (const char* name : {"a_m5", "a_m4", "a_m3", "a_m2", "a_m1", "a_p1", "a_p2", "a_p3", "a_p4"}) {
    table.columns.push_back({name, kF32, "ADC counts", "From this many bunch crossings before (m) or after (p)"});
  }
  table.columns.push_back(kElectronicsIdColumn);
  return table;
}

TableSchema HitTable() {
  return {"rechits",
          "Calibrated hits, in order of DetId. Dead channels and failed fits have none",
          true,
          {kDetIdColumn,
           {"energy", kF32, "GeV", "Calibrated"},
           {"time", kF32, "ns", "Calibrated. It is no measurement where bit 0 of time_flags is set"},
           {"jitter", kF32, "samples", "The time before calibration"},
           {"jitter_error", kF32, "samples", "999 where no time could be found; 0 if saturated"},
           kChi2Column,
           {"flags", kU32, "", "Bits: 0 good, 2 out of time, 5 poor calibration, 6 saturated, 16 x6, 17 x1"},
           kElectronicsIdColumn,
           {"time_flags", kU8, "", "Bit 0: no time could be measured"}}};
}

TableSchema SumTable() {
  return {"sums",
          "One row for each event, over its calibrated hits",
          true,
          {{"n_hits", kU32, "", "Their number"},
           {"energy_eb", kF64, "GeV", "Their sum in the barrel"},
           {"energy_ee", kF64, "GeV", "Their sum in the endcaps"},
           {"max_energy", kF32, "GeV", "The greatest, or 0 if there is none"}}};
}

}  // namespace

Schema MakeSchema() {
  Schema schema{
      .name = "ecal",
      .summary = "CMS ECAL: raw FED fragments to digis, amplitudes, calibrated hits, clusters and superclusters",
      .input = "An FRD event of version 5 or 6 with its header, or FED fragments alone",
      .max_event_bytes = kMaxEventBytes,
      .error_records = 256,
      .units = {"fed", kFirstFed, kFeds, [](const ErrorRecord& record) { return int{record.fed}; }},
      .options = {{"input", "frd", "frd for whole events, or fragments for FED fragments that follow each other"},
                  {"max_passes", "50", "The most passes of one multifit, 2 to 50"}},
      .tables = {DigiTable(), AmplitudeTable(), PileupTable(), HitTable(), SumTable()},
      .buffers = {{"digis", "The digis of one event", kSlots, kSlots}},
      .conditions_files = ReconstructionFiles(),
      .conditions_bytes = sizeof(Conditions),
      .also_errors_of = "ecal-clusters",
  };
  AddClustering(schema, /*only_by_name=*/true);
  schema.event_flags.push_back({"calibration", "1 for a calibration trigger, whose light is no shower"});
  return schema;
}

}  // namespace levee::ecal
