#include "client/formats/tables/npz_writer.h"

#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <cstring>
#include <deque>

#include "client/formats/bytes/input_file.h"
#include "client/formats/bytes/output_file.h"
#include "client/formats/bytes/staging_directory.h"
#include "client/formats/tables/npy_header.h"

namespace levee::client {
namespace {

// The date is zip's first day, 1 January 1980. With a fixed date, the same table gives the same bytes.
constexpr zip_uint16_t kDosDate = 1 << 5 | 1;

// Holds one column as a .npy file, which is removed with this object.
class Spool {
 public:
  Spool(const std::filesystem::path& archive, const OutputColumn& output, bool append)
      : name_(output.column.name),
        type_(output.column.type),
        file_(fmt::format("{}.{}.part", archive.string(), name_), append) {
    for (const std::string& label : output.labels) label_width_ = std::max(label_width_, label.size());
    const std::string header = Header();
    if (file_.earlier_bytes() == 0) {
      file_.Write(header);
      return;
    }
    constexpr size_t kTypeEnd = 32;  // The header names the type within so many bytes.
    if (InputFile(file_.path()).Read(kTypeEnd) != header.substr(0, kTypeEnd))
      RefuseChangeOfType(fmt::format("column {} changes to {}", name_, NameOf(type_)), "an npz array");
    rows_ =
        (file_.earlier_bytes() - header.size()) / (label_width_ > 0 ? label_width_ * sizeof(char32_t) : SizeOf(type_));
  }
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() {
    std::error_code ignored;
    std::filesystem::remove(file_.path(), ignored);
  }

  void RequireSameType(const Column& column) const {
    if (column.type == type_) return;
    RefuseChangeOfType(fmt::format("column {} changes from {} to {}", name_, NameOf(type_), NameOf(column.type)),
                       "an npz array");
  }

  void Append(size_t rows, const OutputColumn& output) {
    rows_ += rows;
    if (label_width_ == 0) {
      file_.Write({reinterpret_cast<const char*>(output.column.bytes.data()), rows * SizeOf(type_)});
      return;
    }
    VisitType(type_, [&]<class T>(T /*zero*/) {
      for (const T value : output.column.values<T>().first(rows)) {
        const auto index = static_cast<size_t>(+value);
        WriteLabel(index < output.labels.size() ? output.labels[index] : "");
      }
    });
  }

  void Flush() { file_.Flush(); }

  bool AddTo(zip_t* archive) {
    file_.Rewind();
    file_.Write(Header());
    file_.Close();
    zip_source_t* source = zip_source_file(archive, file_.path().c_str(), 0, -1);
    const zip_int64_t added = source == nullptr ? -1 : zip_file_add(archive, (name_ + ".npy").c_str(), source, 0);
    if (added < 0) {
      zip_source_free(source);
      return false;
    }
    const auto index = static_cast<zip_uint64_t>(added);
    return zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_dostime(archive, index, 0, kDosDate, 0) == 0;
  }

 private:
  std::string Header() const {
    const std::string descr = label_width_ > 0 ? fmt::format("<U{}", label_width_) : DescrOf(type_);
    return EncodeNpyHeader({.descr = descr, .shape = {rows_}});
  }

  void WriteLabel(const std::string& label) {
    // A job of tiny events has the same label in row after row, and a conversion for each would be slow.
    if (wide_label_.empty() || label != last_label_) {
      last_label_ = label;
      wide_label_ = std::filesystem::path(std::u8string(label.begin(), label.end())).u32string();
      wide_label_.resize(label_width_);
    }
    file_.Write({reinterpret_cast<const char*>(wide_label_.data()), label_width_ * sizeof(char32_t)});
  }

  std::string name_;
  Type type_;
  OutputFile file_;
  size_t label_width_ = 0;
  std::string last_label_;
  std::u32string wide_label_;
  uint64_t rows_ = 0;
};

class NpzWriter : public TableWriter {
 public:
  NpzWriter(std::filesystem::path path, bool append) : path_(std::move(path)), append_(append) {}

  void Append(size_t rows, std::span<const OutputColumn> columns) override {
    while (spools_.size() < columns.size()) spools_.emplace_back(path_, columns[spools_.size()], append_);
    // All columns are checked first, so that a refusal leaves them at one length.
    for (size_t i = 0; i < columns.size(); ++i) spools_[i].RequireSameType(columns[i].column);
    for (size_t i = 0; i < columns.size(); ++i) spools_[i].Append(rows, columns[i]);
  }

  void Flush() override {
    for (Spool& spool : spools_) spool.Flush();
  }

  void Close() override {
    std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(path_.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr),
                                                           zip_discard);
    if (!archive) throw std::runtime_error("cannot write " + FinalPathOf(path_).string());
    const bool added = std::ranges::all_of(spools_, [&](Spool& spool) { return spool.AddTo(archive.get()); });
    if (!added || zip_close(archive.get()) != 0) {
      throw std::runtime_error(
          fmt::format("cannot write {}: {}", FinalPathOf(path_).string(), zip_strerror(archive.get())));
    }
    static_cast<void>(archive.release());  // zip_close has freed the archive.
    spools_.clear();
  }

 private:
  std::filesystem::path path_;
  bool append_;
  std::deque<Spool> spools_;
};

}  // namespace

std::unique_ptr<TableWriter> MakeNpzWriter(const std::filesystem::path& path, bool append) {
  return std::make_unique<NpzWriter>(path, append);
}

}  // namespace levee::client
