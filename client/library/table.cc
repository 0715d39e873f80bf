#include "client/library/table.h"

#include <array>
#include <string>

namespace levee::client {

std::string_view NameOf(Type type) {
  constexpr std::array<std::string_view, 10> kNames{"uint8", "uint16", "uint32", "uint64",  "int8",
                                                    "int16", "int32",  "int64",  "float32", "float64"};
  return kNames.at(static_cast<size_t>(type));
}

void Column::RequireType(Type wanted) const {
  if (wanted == type) return;
  throw std::invalid_argument("column " + std::string(name) + " holds " + std::string(NameOf(type)) + ", not " +
                              std::string(NameOf(wanted)));
}

const Column& Table::column(std::string_view column_name) const {
  for (const Column& column : columns) {
    if (column.name == column_name) return column;
  }
  std::string message = "table " + std::string(name) + " has no column " + std::string(column_name) + "; it has:";
  for (const Column& column : columns) message.append(" ").append(column.name);
  throw std::out_of_range(message);
}

}  // namespace levee::client
