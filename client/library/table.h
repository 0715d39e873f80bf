// A caller sees products as tables of typed columns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string_view>
#include <type_traits>
#include <vector>

namespace levee::client {

enum class Type : uint8_t { kUint8, kUint16, kUint32, kUint64, kInt8, kInt16, kInt32, kInt64, kFloat32, kFloat64 };

// Calls visit(T{}) with the C++ type that `type` stands for.
template <class Visit>
constexpr decltype(auto) VisitType(Type type, Visit visit) {
  switch (type) {
    case Type::kUint8: return visit(uint8_t{});
    case Type::kUint16: return visit(uint16_t{});
    case Type::kUint32: return visit(uint32_t{});
    case Type::kUint64: return visit(uint64_t{});
    case Type::kInt8: return visit(int8_t{});
    case Type::kInt16: return visit(int16_t{});
    case Type::kInt32: return visit(int32_t{});
    case Type::kInt64: return visit(int64_t{});
    case Type::kFloat32: return visit(float{});
    case Type::kFloat64: break;
  }
  return visit(double{});
}

template <class T>
consteval Type TypeOf() {
  for (int i = 0; i <= static_cast<int>(Type::kFloat64); ++i) {
    const auto type = static_cast<Type>(i);
    if (VisitType(type, [](auto zero) { return std::is_same_v<decltype(zero), T>; })) return type;
  }
  throw std::invalid_argument("no column has this type");
}

constexpr size_t SizeOf(Type type) {
  return VisitType(type, [](auto zero) { return sizeof(zero); });
}

// Returns NumPy's name of the type, from uint8 to float64.
std::string_view NameOf(Type type);

// A Column is a view, and is valid as long as the Result that it came from, or a copy of that.
struct Column {
  std::string_view name;
  Type type = Type::kUint8;
  std::span<const std::byte> bytes;

  // Throws std::invalid_argument if T is not the column's type.
  template <class T>
  std::span<const T> values() const {
    RequireType(TypeOf<T>());
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  void RequireType(Type wanted) const;
};

// A Table is a view of the rows of one event.
struct Table {
  std::string_view name;
  size_t rows = 0;
  std::vector<Column> columns;

  // Throws std::out_of_range, which lists the columns that there are.
  const Column& column(std::string_view column_name) const;

  template <class T>
  std::span<const T> values(std::string_view column_name) const {
    return column(column_name).values<T>();
  }
};

}  // namespace levee::client
