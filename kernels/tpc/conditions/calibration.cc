#include "kernels/tpc/conditions/calibration.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include "common/invalid_input.h"
#include "common/text/csv.h"
#include "common/text/numbers.h"

namespace levee::tpc {
namespace {

// Returns the place of a cell's text among `names`, and marks it as given.
template <size_t kCount>
size_t ClaimName(const CsvRow& row, size_t column, std::string_view text,
                 const std::array<std::string_view, kCount>& names, std::array<bool, kCount>& given) {
  const size_t index =
      std::ranges::find_if(names, [&](std::string_view name) { return EqualsIgnoringCase(name, text); }) -
      names.begin();
  if (index == kCount) row.Reject(column, fmt::format("is unknown; it can be {}", fmt::join(names, ", ")));
  if (given.at(index)) row.Reject(column, "is in an earlier line too");
  given.at(index) = true;
  return index;
}

void RequireNearNominal(const FieldShape& shape) {
  constexpr int kStepCm = 50, kReachCm = 250;
  constexpr float kMaxDistance = 0.2F;
  constexpr float kRounding = 1e-6F;  // With this margin, a field that is exactly at the limit passes.
  for (int x = -kReachCm; x <= kReachCm; x += kStepCm) {
    for (int y = -kReachCm; y <= kReachCm; y += kStepCm) {
      for (int z = -kReachCm; z <= kReachCm; z += kStepCm) {
        const Position field = shape.At({static_cast<float>(x), static_cast<float>(y), static_cast<float>(z)});
        if (std::hypot(field.x, field.y, field.z - 1) <= kMaxDistance + kRounding) continue;
        throw InvalidInput(
            fmt::format("{}: at ({}, {}, {}) cm the terms add up to ({:.4g}, {:.4g}, {:.4g}), which is more than {} "
                        "from (0, 0, 1); "
                        "they are in units of field_tesla, for lengths in cm",
                        kFieldFile, x, y, z, field.x, field.y, field.z, kMaxDistance));
      }
    }
  }
}

}  // namespace

bool ConstantSchema::Allows(float number) const {
  const float size = of_either_sign_or_zero ? std::abs(number) : number;
  return (size >= least && size <= most) || (of_either_sign_or_zero && size == 0);
}

bool ConstantSchema::Parse(std::string_view text, Constants& constants) const {
  float number = 0;
  if (NumberParser().Parse(Trim(text), number) != NumberFault::kNone || !Allows(number)) return false;
  constants.*value = number;
  return true;
}

std::string ConstantSchema::Allowed() const {
  return fmt::format("be a number from {} to {}{}", least, most, of_either_sign_or_zero ? " of either sign, or 0" : "");
}

GlobalTable ReadGlobalTable(std::string_view text) {
  enum { kName, kValue };
  std::array<std::string_view, kConstants.size()> names;
  std::ranges::transform(kConstants, names.begin(), &ConstantSchema::name);
  std::array<bool, kConstants.size()> given{};
  GlobalTable table;
  ReadCsv(kGlobalFile, text, {{"name"}, {"value"}}, [&](const CsvRow& row) {
    const ConstantSchema& constant = kConstants.at(ClaimName(row, kName, row.Text(kName), names, given));
    const auto value = row.Number<float>(kValue);
    if (!constant.Allows(value))
      row.Reject(kValue, fmt::format("is out of range; {} can {}", constant.name, constant.Allowed()));
    table.constants.*constant.value = value;
  });
  for (size_t i = 0; i < names.size(); ++i) {
    if (!given.at(i)) table.built_in.push_back(names.at(i));
  }
  return table;
}

FieldShape ReadFieldShape(std::string_view text) {
  enum { kTerm, kBx, kBy, kBz };
  constexpr float kMaxCoefficient = 1e6F;  // This only keeps the sums finite.
  std::array<bool, FieldShape::kTerms> given{};
  FieldShape shape{.terms = {}};
  ReadCsv(kFieldFile, text, {{"term"}, {"bx"}, {"by"}, {"bz"}}, [&](const CsvRow& row) {
    // A spreadsheet may save the term 1 as a number, such as 1.00.
    float number = 0;
    const bool is_one = NumberParser().Parse(row.Text(kTerm), number) == NumberFault::kNone && number == 1;
    const auto coefficient = [&](size_t column) { return row.Float(column, -kMaxCoefficient, kMaxCoefficient); };
    const size_t term = ClaimName(row, kTerm, is_one ? kFieldTerms[0] : row.Text(kTerm), kFieldTerms, given);
    shape.terms.at(term) = {coefficient(kBx), coefficient(kBy), coefficient(kBz)};
  });
  RequireNearNominal(shape);
  shape.uniform = shape.terms == FieldShape().terms;
  return shape;
}

std::string WriteGlobalTable(const Constants& constants) {
  std::string text = "name,value\n";
  for (const ConstantSchema& constant : kConstants)
    text += fmt::format("{},{}\n", constant.name, FloatText(constants.*constant.value));
  return text;
}

std::string WriteFieldShape(const FieldShape& shape) {
  std::string text = "term,bx,by,bz\n";
  for (size_t i = 0; const Position& term : shape.terms)
    text += fmt::format("{},{},{},{}\n", kFieldTerms.at(i++), FloatText(term.x), FloatText(term.y), FloatText(term.z));
  return text;
}

}  // namespace levee::tpc
