// Reads NumPy's .npy files of one or two dimensions, a row at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "client/formats/bytes/input_file.h"
#include "client/library/table.h"
#include "kernels/errors/error_record.h"

namespace levee::client {

class NpyReader {
 public:
  // Reads the header. Throws InvalidInput, also for rows of more than `max_row_bytes`.
  NpyReader(InputFile& file, uint64_t max_row_bytes);

  // The type of the rows that Next gives: booleans and integers of 8 and 16 bits are widened to 32.
  Type type() const { return type_; }

  // A row as little-endian values. An array of one dimension is one row. Empty at the end, and after a fault.
  std::optional<std::string> Next();

  // The file was cut, or goes on after the array. Known once Next has returned nothing.
  const std::optional<ErrorRecord>& fault() const { return fault_; }

 private:
  void ReadHeader(uint64_t max_row_bytes);
  void TakeDescr(const std::string& descr);
  std::optional<std::string> NextStoredRow();
  void CheckEnd();

  InputFile& file_;
  Type stored_type_ = Type::kUint8;
  Type type_ = Type::kUint8;
  bool big_endian_ = false;
  uint64_t rows_left_ = 0;
  uint64_t row_length_ = 0;
  uint64_t fortran_rows_ = 0;  // It is 0 unless the array is stored column by column.
  std::string fortran_values_;
  std::optional<ErrorRecord> fault_;
};

}  // namespace levee::client
