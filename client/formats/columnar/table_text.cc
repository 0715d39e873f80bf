#include "client/formats/columnar/table_text.h"

#include <fmt/format.h>

#include <utility>

#include "client/formats/bytes/other_format.h"
#include "client/formats/columnar/arrow_types.h"
#include "client/formats/tables/compressed_file.h"
#include "common/invalid_input.h"

namespace levee::client {
namespace {

class CsvText : public TableText {
 public:
  explicit CsvText(InputFile file) : file_(std::move(file)) {}

  std::string Read() override { return file_.Read(64 << 10); }
  bool is_csv() const override { return true; }

 private:
  InputFile file_;
};

// Gives the table clusters of each frame in turn, one pad row at a time.
class CompressedRows : public TableText {
 public:
  explicit CompressedRows(InputFile file) : file_(std::move(file)) {}

  std::string Read() override {
    if (!std::exchange(started_, true))
      return "event,sector,row,time_packed,pad_packed,sigma_time_packed,sigma_pad_packed,q_max,q_tot,flags\n";
    std::string text;
    for (; text.empty(); ++place_) {
      if (place_ == tpc::kSectorRows) ReadFrame();
      if (!frame_) break;
      for (const tpc::Cluster& cluster : frame_->Row(place_)) {
        text += fmt::format("{},{},{},{},{},{},{},{},{},{}\n", frame_->event, place_ / tpc::kRows, place_ % tpc::kRows,
                            cluster.time_packed(), cluster.pad_packed, cluster.sigma_time_packed,
                            cluster.sigma_pad_packed, cluster.q_max, cluster.q_tot, cluster.flags());
      }
    }
    return text;
  }

 private:
  void ReadFrame() try {
    frame_ = ReadStream(file_);
    place_ = 0;
  } catch (const InvalidInput& error) {
    throw InvalidInput(file_.path() + ": " + error.what());
  }

  InputFile file_;
  std::optional<tpc::DecompressedFrame> frame_;
  int place_ = tpc::kSectorRows;
  bool started_ = false;
};

// The title above the header of a CSV file may start with a bracket too.
bool StartsLikeJsonRows(std::string_view start) {
  constexpr std::string_view kSpace = " \t\r\n\xEF\xBB\xBF";  // It includes the bytes of a byte order mark.
  const size_t first = start.find_first_not_of(kSpace);
  if (first == std::string_view::npos || start[first] != '[') return false;
  const size_t second = start.find_first_not_of(kSpace, first + 1);
  return second != std::string_view::npos && (start[second] == '{' || start[second] == ']');
}

}  // namespace

std::unique_ptr<TableText> OpenTableText(const std::string& path) {
  InputFile file(path);
  const std::string_view start = file.Peek(256);
  if (start.starts_with(kArrowMagic)) return OpenArrowRows(std::move(file));
  if (start.starts_with("PK\x03\x04")) return OpenNpzRows(path);
  if (StartsLikeJsonRows(start) || path.ends_with(".json")) return OpenJsonRows(std::move(file));
  if (path.ends_with(".bin")) return std::make_unique<CompressedRows>(std::move(file));
  // The header of a CSV file may start with any word, but has no zero byte.
  if (const auto other = OtherFormat(start); other && start.find('\0') != std::string_view::npos)
    throw InvalidInput(fmt::format("{} is no table in CSV, JSON, npz or Arrow: {}", path, *other));
  return std::make_unique<CsvText>(std::move(file));
}

}  // namespace levee::client
