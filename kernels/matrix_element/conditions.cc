#include "kernels/matrix_element/conditions.h"

#include <cstring>

#include <fmt/core.h>
#include "common/text/numbers.h"

namespace levee::matrix_element {
namespace {

struct StoredCard {
  std::array<double, kParameters> values;
  ParameterSet is_set;
  uint32_t unsupported_species;
};

}  // namespace

std::vector<std::string> NoticesOf(std::string_view file, const ParamCard& card) {
  std::vector<std::string> notices = card.notices;
  for (int index = 0; index < kParameters; ++index) {
    const auto parameter = static_cast<Parameter>(index);
    // Many cards are written for a few processes, and rightly lack what only others need.
    if (parameter > kZWidth && !card.values.at(parameter)) continue;
    if (const std::string problem = card.ProblemOf(parameter); !problem.empty()) {
      notices.push_back(fmt::format("{}: parameter {}, {}, {}; processes that need it are refused", file, index,
                                    NameOf(parameter), problem));
    }
  }
  return notices;
}

CompiledConditions CompileConditions(const ConditionsFiles& files) {
  const auto file = files.find(kCardFile);
  const ParamCard card = ReadParamCard(kCardFile, file == files.end() ? BuiltInCard() : file->second);
  CompiledConditions compiled{std::vector<std::byte>(sizeof(StoredCard)), NoticesOf(kCardFile, card)};
  if (!card.foreign_block.empty()) {
    compiled.notices.push_back(
        fmt::format("{} has the block {} of another model; the values are those of the Standard Model", kCardFile,
                    Quoted(card.foreign_block)));
  }
  StoredCard stored{.unsupported_species = card.unsupported_species};
  for (int index = 0; index < kParameters; ++index) {
    stored.values.at(index) = card.values.at(index).value_or(0);
    stored.is_set |= card.values.at(index) ? 1U << index : 0;
  }
  std::memcpy(compiled.bytes.data(), &stored, sizeof stored);
  return compiled;
}

ParamCard CardIn(std::span<const std::byte> conditions) {
  if (conditions.size() < sizeof(StoredCard)) return ReadParamCard(kCardFile, BuiltInCard());
  StoredCard stored{};
  std::memcpy(&stored, conditions.data(), sizeof stored);
  ParamCard card{.unsupported_species = stored.unsupported_species};
  for (int index = 0; index < kParameters; ++index) {
    if ((stored.is_set >> index & 1) != 0) card.values.at(index) = stored.values.at(index);
  }
  return card;
}

}  // namespace levee::matrix_element
