#include "kernels/matrix_element/model/particles.h"

#include <array>

namespace levee::matrix_element {
namespace {

struct Name {
  int id;
  std::string_view particle, antiparticle;
};

constexpr std::array<Name, 17> kNames{{{1, "d", "d~"},
                                       {2, "u", "u~"},
                                       {3, "s", "s~"},
                                       {4, "c", "c~"},
                                       {5, "b", "b~"},
                                       {6, "t", "t~"},
                                       {11, "e-", "e+"},
                                       {12, "ve", "ve~"},
                                       {13, "mu-", "mu+"},
                                       {14, "vm", "vm~"},
                                       {15, "ta-", "ta+"},
                                       {16, "vt", "vt~"},
                                       {21, "g"},
                                       {22, "a"},
                                       {23, "z"},
                                       {24, "w+", "w-"},
                                       {25, "h"}}};

}  // namespace

int IdOfName(std::string_view name) {
  for (const Name& known : kNames) {
    if (name == known.particle) return known.id;
    if (name == known.antiparticle && !name.empty()) return -known.id;
  }
  return 0;
}

std::string NameOfId(int id) {
  for (const Name& known : kNames) {
    if (id == known.id) return std::string(known.particle);
    if (id == -known.id && !known.antiparticle.empty()) return std::string(known.antiparticle);
  }
  return std::to_string(id);
}

std::string ProcessName(std::span<const int> ids) {
  std::string text;
  for (size_t i = 0; i < ids.size(); ++i) text += (i == 0 ? "" : i == kIncoming ? " > " : " ") + NameOfId(ids[i]);
  return text;
}

}  // namespace levee::matrix_element
