// Reads NumPy's archive as a table, in which each array is a column.
#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "client/formats/columnar/table_text.h"
#include "client/formats/tables/npy_header.h"
#include "client/formats/tables/text_writer.h"
#include "common/invalid_input.h"
#include "common/text/numbers.h"

namespace levee::client {
namespace {

constexpr size_t kMaxLabelLetters = 4096;

class NpzColumn {
 public:
  NpzColumn(zip_t* archive, zip_uint64_t index, const std::string& path)
      : member_(zip_fopen_index(archive, index, 0), zip_fclose) {
    if (!member_) throw InvalidInput(fmt::format("cannot read {}: {}", path, zip_strerror(archive)));
    const char* name = zip_get_name(archive, index, 0);
    name_ = std::filesystem::path(name == nullptr ? "" : name).stem();
    place_ = fmt::format("the array {} of {}", Quoted(name_), path);
    ReadHeader();
  }

  const std::string& name() const { return name_; }
  uint64_t rows() const { return rows_; }

  void Load(size_t rows) { values_ = Take(rows * value_bytes_); }

  // Only a read beyond the end makes the library check the member's CRC.
  void RequireEnd() {
    char more = 0;
    if (zip_fread(member_.get(), &more, 1) != 0) Fail("is damaged");
  }

  void AppendCell(std::string& text, size_t row) const {
    const char* bytes = values_.data() + row * value_bytes_;
    if (!type_) return AppendLabel(text, bytes);
    VisitType(*type_, [&]<class T>(T value) {
      std::memcpy(&value, bytes, sizeof value);
      std::array<char, 32> digits{};
      if (!IsBlank(value))
        text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
    });
  }

 private:
  [[noreturn]] void Fail(std::string_view problem) const { throw InvalidInput(fmt::format("{} {}", place_, problem)); }

  std::string Take(size_t size) {
    std::string bytes(size, '\0');
    if (std::cmp_not_equal(zip_fread(member_.get(), bytes.data(), size), size)) Fail("is cut or damaged");
    return bytes;
  }

  void ReadHeader() {
    // The magic is followed by two bytes of version, and by the length of the header.
    const std::string start = Take(kNpyMagic.size() + 2);
    if (!start.starts_with(kNpyMagic)) Fail("is no NumPy array");
    const std::string length_bytes = Take(start[kNpyMagic.size()] == 1 ? 2 : 4);
    uint32_t length = 0;
    std::memcpy(&length, length_bytes.data(), length_bytes.size());
    if (length > UINT16_MAX) Fail("has a damaged header");
    const NpyHeader header = ParseNpyDictionary(Take(length));
    if (header.shape.size() != 1) Fail("does not have one dimension, so it is no column");
    rows_ = header.shape.front();
    ChooseType(header.descr);
  }

  void ChooseType(std::string descr) {
    if (descr == "|b1") descr = "|u1";
    if (descr.starts_with('|')) descr.front() = '<';
    for (int code = 0; code <= static_cast<int>(Type::kFloat64); ++code) {
      if (descr == DescrOf(static_cast<Type>(code))) type_ = static_cast<Type>(code);
    }
    size_t letters = 0;
    if (descr.starts_with("<U")) std::from_chars(descr.data() + 2, descr.data() + descr.size(), letters);
    if (!type_ && (letters == 0 || letters > kMaxLabelLetters))
      Fail(fmt::format("has the type {}, but a table holds only little-endian numbers and short texts", Quoted(descr)));
    value_bytes_ = type_ ? SizeOf(*type_) : letters * sizeof(char32_t);
  }

  // npz has no empty cell, so these values stand for one. A matrix element is NaN only if its event failed.
  template <class T>
  bool IsBlank(T value) const {
    if constexpr (std::is_same_v<T, uint64_t>) return value == kNoEvent && (name_ == "event" || name_ == "entry");
    if constexpr (std::is_same_v<T, double>) return std::isnan(value) && name_ == "me2";
    return false;
  }

  void AppendLabel(std::string& text, const char* bytes) const try {
    std::u32string wide(value_bytes_ / sizeof(char32_t), 0);
    std::memcpy(wide.data(), bytes, value_bytes_);
    wide.resize(std::min(wide.find(U'\0'), wide.size()));
    text += CsvCell(std::filesystem::path(wide).native());
  } catch (const std::filesystem::filesystem_error&) {
    Fail("has a text that is not Unicode");
  }

  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member_;
  std::string name_;
  std::string place_;
  std::optional<Type> type_;  // A column of text has no type.
  size_t value_bytes_ = 0;
  uint64_t rows_ = 0;
  std::string values_;
};

class NpzRows : public TableText {
 public:
  explicit NpzRows(const std::string& path) : archive_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard) {
    if (!archive_) throw InvalidInput(path + " is a zip archive that is cut, damaged, gzipped or in a pipe");
    const zip_int64_t count = zip_get_num_entries(archive_.get(), 0);
    if (count <= 0 || std::cmp_greater(count, kMaxTableColumns))
      throw InvalidInput(fmt::format("{} does not have 1 to {} arrays", path, kMaxTableColumns));
    for (zip_int64_t index = 0; index < count; ++index) {
      const NpzColumn& column = columns_.emplace_back(archive_.get(), index, path);
      if (column.rows() != columns_.front().rows()) throw InvalidInput(path + " has arrays of different lengths");
      header_ += CsvCell(column.name()) + (index + 1 < count ? "," : "\n");
    }
    rows_left_ = columns_.front().rows();
  }

  std::string Read() override {
    if (!header_.empty()) return std::exchange(header_, {});
    const size_t rows = std::min<uint64_t>(rows_left_, kRowsPerRead);
    rows_left_ -= rows;
    for (NpzColumn& column : columns_) rows > 0 ? column.Load(rows) : column.RequireEnd();
    std::string text;
    for (size_t row = 0; row < rows; ++row) {
      for (const NpzColumn& column : columns_) {
        column.AppendCell(text, row);
        text += ',';
      }
      text.back() = '\n';
    }
    return text;
  }

 private:
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive_;
  std::vector<NpzColumn> columns_;
  std::string header_;
  uint64_t rows_left_ = 0;
};

}  // namespace

std::unique_ptr<TableText> OpenNpzRows(const std::string& path) { return std::make_unique<NpzRows>(path); }

}  // namespace levee::client
