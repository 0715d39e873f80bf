#include "kernels/tpc/schema.h"

#include "kernels/tpc/conditions/conditions.h"
#include "kernels/tpc/format.h"
#include "kernels/tpc/tracking/stage.h"
#include "kernels/tpc/tracking/tables.h"

namespace levee::tpc {
namespace {

using enum DataType;

// Noise alone gives each stream a page in each orbit of the longest frame, or two in each of half as many in versions 1
// to 3. A frame of 128 MiB, which is the most that a server takes by default, may have so many full pages besides.
constexpr uint64_t kPageReserve = uint64_t{kStreams} * kMaxOrbits + (128 << 20) / kPageBytes;

constexpr ColumnSchema kSectorColumn{"sector", kU8, "", "0 to 17 on side A, 18 to 35 on side C"};
constexpr ColumnSchema kRowColumn{"row", kU8, "", "0 to 151, from the inside"};

TableSchema DigitTable() {
  return {"digits",
          "The samples of the pages, by sector, row, time and pad",
          false,
          {kSectorColumn,
           kRowColumn,
           {"time", kU32, "time bins", "From the start of the frame"},
           {"pad", kU8, "", "From 0"},
           {"adc", kU16, "1/4 count", "Before the pad's gain"}}};
}

TableSchema FrameTable() {
  return {"frames",
          "One row for each frame: what its times count from",
          false,
          {{"first_orbit", kU32, "", "The orbit in which time bin 0 starts"},
           {"orbits", kU16, "", "The length of the frame"},
           {"marked", kU8, "", "1 if the pages of the first orbit have the mark that starts a frame"}}};
}

std::vector<OptionSchema> FinderOptions() {
  return {
      {"first_orbit", "auto", "The frame's first orbit; auto for the one with the frame's mark, or else the lowest"},
      {"orbits", "auto", "The frame's length, 1 to 256; auto for up to the last orbit that has a page"},
      {"sectors", "all", "The sectors that must have pages: all, any, or a list such as 0-17,20"},
      {"noisy_per_1000", "500", "A pad with charge in this many of 1000 time bins is noisy; 0 for no such test"},
      {"noisy_run", "200", "A pad with charge in this many time bins in a row is noisy; 0 for no such test"},
      {"noisy_saturation", "700", "A pad that reaches this charge is not noisy; 0 for no exemption"},
      {"q_max_cutoff", "3", "A peak has more charge than this"},
      {"inner_threshold", "0", "A cell with more charge than this passes it on to the outer ring"},
      {"valley_depth", "10", "A valley between two peaks lies more than this below the lower one"},
      {"valley_fraction", "76", "And more than this many 255ths of it"},
      {"min_split", "1", "The shared cells from which a cluster is flagged as split"},
      {"q_tot_cutoff", "5", "A cluster has more charge than this"},
      {"single_pad_cutoff", "0", "A cluster that is one pad wide has a higher peak than this"},
      {"single_time_cutoff", "0", "A cluster that is one time bin wide has a higher peak than this"},
  };
}

}  // namespace

TableSchema ClusterTable() {
  return {"clusters",
          "In the order of their columns",
          true,
          {kSectorColumn,
           kRowColumn,
           {"time_packed", kU32, "1/64 time bin", "The mean, from the start of the frame"},
           {"pad_packed", kU16, "1/64 pad", "The mean"},
           {"sigma_time_packed", kU8, "1/32 time bin", "The width"},
           {"sigma_pad_packed", kU8, "1/32 pad", "The width"},
           {"q_max", kU16, "ADC counts", "The charge of the peak"},
           {"q_tot", kU16, "ADC counts", "The sum"},
           {"flags", kU8, "", "1 split in pad, 2 split in time, 4 at the row's edge, 8 one pad or time bin wide"}}};
}

Schema MakeSchema() {
  Schema schema{
      .name = "tpc",
      .summary = "ALICE TPC: zero-suppressed raw pages to clusters, tracks and a compressed stream",
      .input = "The raw pages of one time frame, in versions 1 to 4",
      .max_event_bytes = uint64_t{8} << 30,
      .error_records = 1024,
      .units = {"sector", 0, kSectors, [](const ErrorRecord& record) { return int{record.sector}; }},
      .options = FinderOptions(),
      .tables = {DigitTable(), ClusterTable()},
      .buffers = {{"pages", "The pages of a frame that have data", 32'768, kPageReserve},
                  {"digits", "The digits of a frame", 4'000'000, 8'000'000},
                  {"digit_table", "The rows of the table digits, if it is asked for", 2'000'000, 4'000'000},
                  {"peaks", "The peaks of a sector", 250'000, 1'000'000},
                  {"kept_peaks", "The peaks of a frame that survive noise suppression", 500'000, 2'000'000},
                  {"row_clusters", "The clusters of a row", 20'000, 200'000},
                  {"sector_clusters", "The clusters of a sector", 200'000, 500'000},
                  {"clusters", "The clusters of a frame", 300'000, 500'000}},
      .conditions_files = {kLinkMapFile, kPadGainsFile, kGlobalFile, kFieldFile, kCorrectionsFile},
      .conditions_bytes = sizeof(Conditions),
  };
  AddTrackingToSchema(schema);
  schema.tables.push_back(FrameTable());
  AddTablesByName(schema);
  return schema;
}

}  // namespace levee::tpc
