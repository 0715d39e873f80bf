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

  // Returns the type of the rows that Next gives: booleans and integers of 8 and 16 bits are widened to 32.
  Type type() const { return type_; }

  // Returns a row as little-endian values, or nothing at the end and after a fault. An array of one dimension is one
  // row.
  std::optional<std::string> Next();

  // A fault means that the file was cut, or goes on after the array. It is known once Next has returned nothing.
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
  uint64_t fortran_rows_ = 0;  // The count is 0 unless the array is stored column by column.
  std::string fortran_values_;
  std::optional<ErrorRecord> fault_;
};

}  // namespace levee::client
