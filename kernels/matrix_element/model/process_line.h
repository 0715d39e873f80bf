// Reads a process as it is typed after MadGraph's `generate`.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/matrix_element/model/process.h"

namespace levee::matrix_element {

inline constexpr size_t kMaxLineBytes = 1024;

// A label, such as p or l+, stands for several particles.
struct Labels {
  // Makes the built-in labels. With five flavours, p and j include the b quark.
  explicit Labels(bool five_flavours = false);

  // Returns the particles that a name, a PDG id or a label stands for, or none. `word` is in lower case.
  ParticleSet Find(std::string_view word) const;

  std::map<std::string, ParticleSet, std::less<>> sets;
  // This mask has a bit for no particle. It marks a label whose members are alternatives, as in "define v = z | a".
  static constexpr ParticleSet kAlternatives = 1;
};

// A pattern is a part of a process whose stable particles may still be labels.
struct Pattern {
  struct Slot {
    ParticleSet particles;
    int decay = -1;  // If the particle decays, this is an index into `decays`.
  };

  std::vector<ParticleSet> initial;
  std::vector<Slot> final;
  std::vector<Pattern> decays;
  DiagramFilter filter;

  // Lists the stable particles in MadGraph's order, in which the products of a decay take the place of their parent.
  void AppendStable(std::vector<ParticleSet>& particles) const;
};

struct ProcessLine {
  // There is a pattern for each way in which the decays of the line apply to its particles.
  std::vector<Pattern> patterns;
  std::optional<int> id;  // The line's events carry this process id.
  std::string unbuilt;    // This text names what the line asks for that Levee does not have.
};

// Throws InvalidInput, with the reason alone, if the line cannot be read.
ProcessLine ParseProcessLine(std::string_view text, const Labels& labels);

// Reads a line that names one process, which may also be given by PDG ids, as in "21,1,6,-6,-24,2". The places of the
// result are those of ParseProcess. Throws InvalidInput, which names the process and says why.
MatchedProcess ReadProcess(std::string_view text);
// Returns the ids of such a line's external particles, in the order in which a point lists them.
std::vector<int> ParseProcess(std::string_view text);

// Makes the process of a pattern. `ids` are the particles of an event, and `particle_of_slot` says which of them stands
// in each place of the pattern: first the two initial ones, and then in the order of AppendStable.
MatchedProcess ProcessOf(const Pattern& pattern, std::span<const int> ids, std::span<const int> particle_of_slot);

// Says why no process has these particles, whatever its diagrams. The text is empty if one may.
std::string WhyRefused(std::span<const int> ids);

[[noreturn]] void RefuseProcess(std::string_view text, std::string_view reason);

std::string Lowered(std::string_view text);

}  // namespace levee::matrix_element
