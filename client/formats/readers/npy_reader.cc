#include "client/formats/readers/npy_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "client/formats/tables/npy_header.h"
#include "common/invalid_input.h"
#include "common/text/numbers.h"
#include "kernels/errors/error_kinds.h"

namespace levee::client {
namespace {

constexpr uint32_t kMaxDictionaryBytes = 64 << 10;
constexpr uint64_t kMaxRows = uint64_t{1} << 32;
constexpr uint64_t kMaxFortranBytes = uint64_t{8} << 30;

std::string ReadExactly(InputFile& file, size_t size) {
  std::string bytes = file.Read(size);
  if (bytes.size() < size) throw InvalidInput("the file ends inside its .npy header");
  return bytes;
}

void SwapBytes(std::string& bytes, size_t width) {
  for (size_t at = 0; at < bytes.size(); at += width) std::reverse(bytes.data() + at, bytes.data() + at + width);
}

// An unsigned value of 8 or 16 bits has the same bytes as int32 and as uint32.
std::string Widen(const std::string& bytes, Type from) {
  const size_t count = bytes.size() / SizeOf(from);
  std::string wide(count * sizeof(int32_t), '\0');
  VisitType(from, [&]<class T>(T value) {
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(&value, bytes.data() + i * sizeof(T), sizeof(T));
      const auto widened = static_cast<int32_t>(+value);
      std::memcpy(wide.data() + i * sizeof(int32_t), &widened, sizeof(int32_t));
    }
  });
  return wide;
}

ErrorRecord Fault(ErrorKind kind, int64_t offset, uint64_t value, uint64_t limit) {
  return {.kind = kind, .offset = offset, .value = static_cast<int64_t>(value), .limit = static_cast<int64_t>(limit)};
}

}  // namespace

NpyReader::NpyReader(InputFile& file, uint64_t max_row_bytes) : file_(file) {
  try {
    ReadHeader(max_row_bytes);
  } catch (const InvalidInput& error) {
    throw InvalidInput(file.path() + ": " + error.what());
  }
}

void NpyReader::ReadHeader(uint64_t max_row_bytes) {
  const std::string start = ReadExactly(file_, kNpyMagic.size() + 2);
  if (!start.starts_with(kNpyMagic)) throw InvalidInput("this is no .npy file");
  const int version = static_cast<uint8_t>(start[kNpyMagic.size()]);
  if (version < 1 || version > 3)
    throw InvalidInput(fmt::format("version {} of the .npy format is not known", version));
  const std::string length_field = ReadExactly(file_, version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  if (length > kMaxDictionaryBytes) {
    throw InvalidInput(fmt::format("the .npy header has {} bytes; the limit is {}", length, kMaxDictionaryBytes));
  }
  const NpyHeader header = ParseNpyDictionary(ReadExactly(file_, length));

  TakeDescr(header.descr);

  if (header.shape.size() > 2) {
    throw InvalidInput(fmt::format("the array has {} dimensions; reshape it to one event a row", header.shape.size()));
  }
  rows_left_ = header.shape.size() == 2 ? header.shape.front() : 1;
  row_length_ = header.shape.empty() ? 1 : header.shape.back();
  if (header.shape.size() == 2 && row_length_ == 0 && rows_left_ > 0)
    throw InvalidInput("the rows of the array have no values");
  if (rows_left_ > kMaxRows)
    throw InvalidInput(fmt::format("the array has {} rows; the limit is {}", rows_left_, kMaxRows));
  if (row_length_ > max_row_bytes / SizeOf(type_)) {
    throw InvalidInput(
        fmt::format("an event has {} values of {} bytes, and the limit is {} bytes; cut the array into rows",
                    row_length_, SizeOf(type_), max_row_bytes));
  }
  if (!header.fortran_order || rows_left_ <= 1 || row_length_ <= 1) return;
  if (row_length_ * SizeOf(stored_type_) > kMaxFortranBytes / rows_left_) {
    throw InvalidInput(fmt::format(
        "an array in Fortran order is read into memory, and may have {} bytes; save numpy.ascontiguousarray(array)",
        kMaxFortranBytes));
  }
  fortran_rows_ = rows_left_;
}

// Each row has a value in every column, so the whole array has to be there before the first row is.
std::optional<std::string> NpyReader::NextStoredRow() {
  const size_t width = SizeOf(stored_type_);
  const bool is_first = rows_left_ == fortran_rows_;
  std::string bytes;
  if (fortran_rows_ == 0 || is_first) {
    const uint64_t offset = file_.offset(), size = row_length_ * width * std::max<uint64_t>(fortran_rows_, 1);
    bytes = file_.Read(size);
    if (bytes.size() < size) {
      fault_ = Fault(ErrorKind::kFileTruncated, static_cast<int64_t>(offset), size, bytes.size());
      return std::nullopt;
    }
  }
  if (fortran_rows_ == 0) return bytes;
  if (is_first) fortran_values_ = std::move(bytes);
  std::string row(row_length_ * width, '\0');
  for (uint64_t column = 0; column < row_length_; ++column) {
    fortran_values_.copy(&row[column * width], width, (column * fortran_rows_ + fortran_rows_ - rows_left_) * width);
  }
  return row;
}

void NpyReader::TakeDescr(const std::string& descr) {
  const bool has_order = !descr.empty() && std::string_view("<>|=").find(descr[0]) != std::string_view::npos;
  const std::string code = descr.substr(has_order ? 1 : 0);
  big_endian_ = descr.starts_with('>');
  for (int i = 0; i <= static_cast<int>(Type::kFloat64); ++i) {
    stored_type_ = static_cast<Type>(i);
    if (DescrOf(stored_type_).substr(1) != (code == "b1" ? "u1" : code)) continue;
    const Type wide = code[0] == 'i' ? Type::kInt32 : Type::kUint32;
    type_ = SizeOf(stored_type_) < sizeof(int32_t) ? wide : stored_type_;
    return;
  }
  throw InvalidInput("the array has the type " + Quoted(descr) + "; save integers, float32 or float64");
}

std::optional<std::string> NpyReader::Next() {
  if (fault_) return std::nullopt;
  if (rows_left_ == 0) {
    CheckEnd();
    return std::nullopt;
  }
  std::optional<std::string> row = NextStoredRow();
  if (!row) return std::nullopt;
  --rows_left_;
  if (big_endian_) SwapBytes(*row, SizeOf(stored_type_));
  if (type_ != stored_type_) return Widen(*row, stored_type_);
  return row;
}

void NpyReader::CheckEnd() {
  const uint64_t end = file_.offset();
  if (file_.Skip(UINT64_MAX) > 0) fault_ = Fault(ErrorKind::kFileSize, -1, file_.offset(), end);
  file_.RequireWhole();
}

}  // namespace levee::client
