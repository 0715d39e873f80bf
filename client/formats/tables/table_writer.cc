#include "client/formats/tables/table_writer.h"

#include <array>

#include "client/formats/tables/npz_writer.h"
#include "client/formats/tables/text_writer.h"

namespace levee::client {

std::string_view ExtensionOf(Format format) {
  constexpr std::array<std::string_view, 3> kExtensions{".csv", ".npz", ".json"};
  return kExtensions.at(static_cast<size_t>(format));
}

std::unique_ptr<TableWriter> MakeTableWriter(Format format, const std::filesystem::path& path) {
  if (format == Format::kNpz) return MakeNpzWriter(path);
  return format == Format::kCsv ? MakeCsvWriter(path) : MakeJsonWriter(path);
}

}  // namespace levee::client
