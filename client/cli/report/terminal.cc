#include "client/cli/report/terminal.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace levee::client {

void PrintGrid(const Grid& grid, int indent) {
  std::vector<size_t> widths;
  for (const auto& row : grid) {
    widths.resize(std::max(widths.size(), row.size()));
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : grid) {
    std::string line(static_cast<size_t>(indent), ' ');
    for (size_t i = 0; i < row.size(); ++i) line += fmt::format("{:<{}}  ", Printable(row[i]), widths[i]);
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void PrintProblem(std::string_view message) {
  std::fflush(stdout);
  fmt::print(stderr, "levee: {}\n", Printable(message));
}

std::string WithAddress(const std::string& address, const std::string& message) {
  return message.find(address) == std::string::npos ? address + ": " + message : message;
}

std::string Counted(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string ByteText(uint64_t bytes) {
  constexpr std::array<std::string_view, 5> kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  return fmt::format("{:.4g} {}", value, kUnits[unit]);
}

std::string TimeText(std::time_t time) { return fmt::format("{:%F %T} UTC", fmt::gmtime(time)); }

std::string ShortHash(std::string_view hash) { return Printable(hash.substr(0, 12)); }

}  // namespace levee::client
