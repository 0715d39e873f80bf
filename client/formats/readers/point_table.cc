#include "client/formats/readers/point_table.h"

#include <algorithm>
#include <array>
#include <string>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "kernels/matrix_element/model/process_line.h"

namespace levee::client {
namespace {

namespace me = matrix_element;

constexpr size_t kTextReadBytes = 64 << 10;
constexpr std::array<std::string_view, 5> kFields{"pdg", "E", "px", "py", "pz"};
// The reader looks for one particle more than a process can have, so that a table of a larger one is noticed.
constexpr size_t kParticlesSought = me::kMaxParticles + 1;

enum PointColumn { kEventColumn, kAlphaSColumn, kFirstParticle };
enum Field { kIdField, kEnergyField };

size_t ColumnOf(size_t particle, size_t field) { return kFirstParticle + particle * kFields.size() + field; }
std::string NameOf(size_t particle, size_t field) { return fmt::format("{}{}", kFields.at(field), particle + 1); }

std::vector<CsvColumn> ColumnsFor(const std::vector<int>& process, bool needs_alpha_s) {
  const bool colourless =
      !process.empty() && std::ranges::all_of(process, [](int id) { return me::ColoursOf(id) == 1; });
  std::vector<CsvColumn> columns{{"event", false}, {"alpha_s", needs_alpha_s && !colourless}};
  for (size_t particle = 0; particle < kParticlesSought; ++particle) {
    for (size_t field = 0; field < kFields.size(); ++field) {
      columns.push_back({NameOf(particle, field), field != kIdField && particle < me::kFewestParticles});
    }
  }
  return columns;
}

}  // namespace

PointTable::PointTable(InputFile& file, std::vector<int> process, bool needs_alpha_s)
    : file_(file),
      process_(std::move(process)),
      reader_(file.path(), ColumnsFor(process_, needs_alpha_s), [this](const CsvRow& row) { TakeRow(row); }) {}

std::optional<PointRow> PointTable::Next() {
  while (rows_.empty() && !at_end_) {
    try {
      const std::string chunk = file_.ReadUpToCut(kTextReadBytes);
      at_end_ = chunk.size() < kTextReadBytes;
      reader_.Feed(chunk);
      if (!at_end_) continue;
      file_.RequireWhole();
      reader_.Finish();
    } catch (const InvalidInput&) {
      failure_ = std::current_exception();
      at_end_ = true;
    }
  }
  if (rows_.empty() && failure_) std::rethrow_exception(failure_);
  if (rows_.empty()) return std::nullopt;
  PointRow row = std::move(rows_.front());
  rows_.pop_front();
  return row;
}

void PointTable::CheckColumns(const CsvRow& row) {
  for (size_t column = kFirstParticle; column < ColumnOf(kParticlesSought, 0); ++column) {
    if (row.Has(column)) particles_ = (column - kFirstParticle) / kFields.size() + 1;
  }
  const auto fail = [&](const std::string& problem) { throw InvalidInput(file_.path() + " " + problem); };
  if (particles_ > me::kMaxParticles)
    fail(fmt::format("has columns for more than the {} particles that a process can have", me::kMaxParticles));
  for (size_t particle = 0; particle < particles_; ++particle) {
    for (size_t field = kEnergyField; field < kFields.size(); ++field) {
      if (!row.Has(ColumnOf(particle, field))) fail("lacks the column " + NameOf(particle, field));
    }
    if (process_.empty() && !row.Has(ColumnOf(particle, kIdField))) {
      fail("does not say what its particles are: give --process, as in --process \"g g > t t~ g\", or add the column " +
           NameOf(particle, kIdField));
    }
  }
  if (!process_.empty() && process_.size() != particles_) {
    fail(fmt::format("has the momenta of {} particles, but {} has {}", particles_, me::ProcessName(process_),
                     process_.size()));
  }
}

void PointTable::TakeRow(const CsvRow& row) {
  if (particles_ == 0) CheckColumns(row);
  PointRow point{.line = row.line()};
  if (row.Has(kEventColumn)) point.event = row.Number<uint64_t>(kEventColumn);
  point.numbers.reserve(1 + particles_ * kFields.size());
  point.numbers.push_back(row.Has(kAlphaSColumn) ? row.Number<double>(kAlphaSColumn) : 0);
  for (size_t particle = 0; particle < particles_; ++particle) {
    if (const size_t column = ColumnOf(particle, kIdField); row.Has(column)) {
      const auto id = static_cast<int>(row.Integer(column, -INT32_MAX + 1, INT32_MAX - 1));
      if (process_.empty()) {
        point.ids.push_back(id);
        point.numbers.push_back(id);
      } else if (id != process_[particle]) {
        row.Reject(column, "is not the particle that " + me::ProcessName(process_) + " has there; leave out --process");
      }
    }
    for (size_t field = kEnergyField; field < kFields.size(); ++field) {
      point.numbers.push_back(row.Number<double>(ColumnOf(particle, field)));
      point.digits = std::max(point.digits, SignificantDigits(row.Text(ColumnOf(particle, field))));
    }
  }
  rows_.push_back(std::move(point));
}

}  // namespace levee::client
