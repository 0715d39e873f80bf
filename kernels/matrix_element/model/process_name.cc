#include "kernels/matrix_element/model/process_name.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "common/text/words.h"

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

[[noreturn]] void Refuse(std::string_view text, const std::string& reason) {
  throw InvalidInput("the process " + Quoted(text) + " is not supported: " + reason);
}

int IdOf(std::string_view text, std::string_view word) {
  for (const Name& name : kNames) {
    if (EqualsIgnoringCase(word, name.particle)) return name.id;
    if (EqualsIgnoringCase(word, name.antiparticle)) return -name.id;
  }
  if (int64_t id = 0; NumberParser().Parse(word, id) == NumberFault::kNone && id > -INT32_MAX && id < INT32_MAX) {
    return static_cast<int>(id);
  }
  if (EqualsIgnoringCase(word, "p") || EqualsIgnoringCase(word, "j")) {
    Refuse(text, Quoted(word) + " stands for several particles; name one of them, or give each event its own ids");
  }
  if (word.find_first_of("=/$[@") != std::string_view::npos) {
    Refuse(text, "leave out " + Quoted(word) + "; every diagram of the lowest electroweak order is kept");
  }
  Refuse(text, Quoted(word) + " is neither the name of a particle nor a PDG id");
}

}  // namespace

std::string WhyRefused(std::span<const int> ids) {
  if (ids.size() < kFewestParticles || ids.size() > kMaxParticles) {
    return fmt::format("it has {} particles, and a process has 3 to 7", ids.size());
  }
  for (const int id : ids) {
    const int kind = std::abs(id);
    if (id == kGluon || (kind >= 1 && kind <= kCharm) || kind == kTop || kind == kW || kind == kElectron ||
        kind == kMuon)
      continue;
    return "there are no rules for the particle " + ProcessName({&id, 1});
  }
  return "a process has gluons, at most one top line, at most one line of u, d, s or c, and at most one W, which is on "
         "that line and keeps it in its generation; or it is e+ e- > mu+ mu-";
}

std::vector<int> ParseProcess(std::string_view text) {
  std::string spaced;
  for (const char letter : text) spaced += letter == '>' ? " > " : std::string(1, letter == ',' ? ' ' : letter);
  std::vector<std::string_view> words;
  SplitWords(spaced, words);
  if (const auto arrows = std::ranges::count(words, ">"); arrows > 0) {
    if (arrows > 1) Refuse(text, "it has more than one \">\", and all particles are stable");
    if (words.size() <= kIncoming || words[kIncoming] != ">") Refuse(text, "two particles must come before the \">\"");
    words.erase(words.begin() + kIncoming);
  }
  std::vector<int> ids(words.size());
  std::ranges::transform(words, ids.begin(), [&](std::string_view word) { return IdOf(text, word); });
  if (ProcessOf(ids).refused()) Refuse(text, WhyRefused(ids));
  return ids;
}

std::string ProcessName(std::span<const int> ids) {
  std::string text;
  for (size_t i = 0; i < ids.size(); ++i) {
    std::string word = std::to_string(ids[i]);
    for (const Name& name : kNames) {
      if (ids[i] == name.id) word = name.particle;
      if (ids[i] == -name.id && !name.antiparticle.empty()) word = name.antiparticle;
    }
    text += (i == 0 ? "" : i == kIncoming ? " > " : " ") + word;
  }
  return text;
}

}  // namespace levee::matrix_element
