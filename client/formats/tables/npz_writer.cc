#include "client/formats/tables/npz_writer.h"

#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <cstring>
#include <deque>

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
  Spool(const std::filesystem::path& archive, const OutputColumn& output)
      : name_(output.column.name),
        type_(output.column.type),
        file_(fmt::format("{}.{}.part", archive.string(), name_)) {
    for (const std::string& label : output.labels) label_width_ = std::max(label_width_, label.size());
    WriteHeader();
  }
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool() {
    std::error_code ignored;
    std::filesystem::remove(file_.path(), ignored);
  }

  void RequireSameType(const Column& column) const {
    if (column.type == type_) return;
    throw std::runtime_error(
        fmt::format("column {} changes from {} to {}, and an npz array has one type. Submit these inputs "
                    "apart, or use --format csv",
                    name_, NameOf(type_), NameOf(column.type)));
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

  bool AddTo(zip_t* archive) {
    file_.Rewind();
    WriteHeader();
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
  void WriteHeader() {
    const std::string descr = label_width_ > 0 ? fmt::format("<U{}", label_width_) : DescrOf(type_);
    file_.Write(EncodeNpyHeader({.descr = descr, .shape = {rows_}}));
  }

  void WriteLabel(const std::string& label) {
    std::u32string wide(label.begin(), label.end());
    wide.resize(label_width_);
    file_.Write({reinterpret_cast<const char*>(wide.data()), wide.size() * sizeof(char32_t)});
  }

  std::string name_;
  Type type_;
  OutputFile file_;
  size_t label_width_ = 0;
  uint64_t rows_ = 0;
};

class NpzWriter : public TableWriter {
 public:
  explicit NpzWriter(std::filesystem::path path) : path_(std::move(path)) {}

  void Append(size_t rows, std::span<const OutputColumn> columns) override {
    while (spools_.size() < columns.size()) spools_.emplace_back(path_, columns[spools_.size()]);
    // All columns are checked first, so that a refusal leaves them at one length.
    for (size_t i = 0; i < columns.size(); ++i) spools_[i].RequireSameType(columns[i].column);
    for (size_t i = 0; i < columns.size(); ++i) spools_[i].Append(rows, columns[i]);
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
  std::deque<Spool> spools_;
};

}  // namespace

std::unique_ptr<TableWriter> MakeNpzWriter(const std::filesystem::path& path) {
  return std::make_unique<NpzWriter>(path);
}

}  // namespace levee::client
