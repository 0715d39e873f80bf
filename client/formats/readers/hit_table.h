// Reads ECAL's calibrated hits as CSV, with the columns event, detid, energy, time and flags, and perhaps run and lumi.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "client/formats/bytes/input_file.h"
#include "common/text/csv.h"
#include "kernels/ecal/cluster/hit.h"

namespace levee::client {

struct HitEvent {
  uint32_t run = 0;
  uint32_t lumi = 0;
  uint64_t number = 0;
  std::vector<ecal::Hit> hits;
};

// Rows that follow each other with the same event and run are one event.
class HitTable {
 public:
  explicit HitTable(InputFile& file);

  // Throws InvalidInput, after it has returned the whole events before the fault.
  std::optional<HitEvent> Next();

 private:
  void TakeRow(const CsvRow& row);
  void CloseEvent();

  InputFile& file_;
  CsvReader reader_;
  std::optional<HitEvent> open_;
  bool has_unplaced_hit_ = false;  // The open event has a hit with DetId 0.
  std::deque<HitEvent> closed_;
  std::set<std::pair<uint32_t, uint64_t>> seen_;
  bool at_end_ = false;
  std::exception_ptr failure_;
};

}  // namespace levee::client
