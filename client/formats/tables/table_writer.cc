#include "client/formats/tables/table_writer.h"

#include <fmt/format.h>

#include <array>
#include <stdexcept>

#include "client/formats/columnar/arrow_writer.h"
#include "client/formats/tables/npz_writer.h"
#include "client/formats/tables/text_writer.h"

namespace levee::client {

std::string_view ExtensionOf(Format format) {
  constexpr std::array<std::string_view, kFormats.size()> kExtensions{".csv", ".npz", ".json", ".arrow"};
  return kExtensions.at(static_cast<size_t>(format));
}

std::unique_ptr<TableWriter> MakeTableWriter(Format format, const std::filesystem::path& path, bool append) {
  if (format == Format::kArrow) return MakeArrowWriter(path, append);
  if (format == Format::kNpz) return MakeNpzWriter(path, append);
  return format == Format::kCsv ? MakeCsvWriter(path, append) : MakeJsonWriter(path, append);
}

void RefuseChangeOfType(std::string_view change, std::string_view container) {
  throw std::runtime_error(
      fmt::format("{}, and {} has one type. Submit these inputs apart, or use --format csv", change, container));
}

}  // namespace levee::client
