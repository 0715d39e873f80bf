#include "client/formats/readers/lhe_header.h"

#include <algorithm>
#include <cctype>
#include <span>
#include <vector>

#include "common/text/numbers.h"
#include "common/text/words.h"

namespace levee::client {
namespace {

using Words = std::vector<std::string_view>;

bool IsOneOf(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::any_of(choices, [word](std::string_view choice) { return EqualsIgnoringCase(word, choice); });
}

// An option has to be valid UTF-8, so other bytes than ASCII become question marks.
void AppendLine(std::span<const std::string_view> words, std::string& text) {
  for (const std::string_view& word : words) {
    for (const char letter : word) text.push_back(letter > ' ' && letter <= '~' ? letter : '?');
    text.push_back(&word == &words.back() ? '\n' : ' ');
  }
}

// Calls visit(words) for each line that has any before its comment.
template <class Visit>
void ForEachLine(std::string_view text, std::string_view comment_marks, Visit visit) {
  for (Words words; !text.empty();) {
    const std::string_view line = TakeLine(text);
    SplitWords(line.substr(0, line.find_first_of(comment_marks)), words);
    if (!words.empty()) visit(words);
  }
}

std::string Without(std::string_view text, std::string_view part) {
  std::string rest;
  size_t from = 0;
  for (size_t at = 0; (at = text.find(part, from)) != std::string::npos; from = at + part.size())
    rest.append(text, from, at - from);
  return rest.append(text, from);
}

// MadGraph 4 writes particles without spaces and in either case, as in pp>tt~W+. This gives MadGraph 5's spelling.
std::string SpacedProcess(std::string_view word, const Words& multiparticles) {
  constexpr std::array<std::string_view, 7> kLongNames{"ta+", "ta-", "mu", "ve", "vm", "vt", "vl"};
  std::string spaced;
  while (!word.empty() && word[0] != '@') {
    size_t size = 1;
    const auto try_name = [&](std::string_view name) {
      if (EqualsIgnoringCase(word.substr(0, name.size()), name)) size = std::max(size, name.size());
    };
    std::ranges::for_each(kLongNames, try_name);
    std::ranges::for_each(multiparticles, try_name);
    const std::string_view name = word.substr(0, word.find_first_not_of("+-~", size));
    word.remove_prefix(name.size());
    // A bracket opens a decay, and one $ forbids diagrams as two do in MadGraph 5.
    spaced.append(" ").append(name == "(" ? ", (" : name == "$" ? "$$" : name);
  }
  spaced.append(" ").append(word);
  std::ranges::transform(spaced, spaced.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return spaced;
}

}  // namespace

void LheHeader::Add(std::string_view element, std::string_view text) {
  const std::string plain = Without(Without(text, "<![CDATA["), "]]>");
  if (EqualsIgnoringCase(element, "slha")) AddCard(plain);
  if (EqualsIgnoringCase(element, "MG5ProcCard")) AddCommands(plain);
  if (EqualsIgnoringCase(element, "MGProcCard")) AddMadGraph4Card(plain);
  if (EqualsIgnoringCase(element, "MGRunCard")) AddRunCard(plain);
  if (EqualsIgnoringCase(element, "madspin")) commands_ += "madspin\n";
}

// Keeps the names of the first blocks, which tell the model, and the entries for the Standard Model's particles.
void LheHeader::AddCard(std::string_view text) {
  constexpr size_t kMaxOtherBlocks = 8;
  constexpr size_t kMaxIndexDigits = 2;
  card_.clear();
  bool keeps_entries = false;
  size_t other_blocks = 0;
  ForEachLine(text, "#", [&](const Words& words) {
    if (EqualsIgnoringCase(words[0], "BLOCK")) {
      keeps_entries = words.size() > 1 && IsOneOf(words[1], {"MASS", "SMINPUTS", "YUKAWA", "WOLFENSTEIN"});
      if (keeps_entries || ++other_blocks <= kMaxOtherBlocks)
        AppendLine(std::span(words).first(std::min<size_t>(words.size(), 2)), card_);
    } else if (EqualsIgnoringCase(words[0], "DECAY")) {
      keeps_entries = false;
      if (words.size() < 2 || words[1].size() <= kMaxIndexDigits) AppendLine(words, card_);
    } else if (keeps_entries && words[0].size() <= kMaxIndexDigits) {
      AppendLine(words, card_);
    }
  });
}

void LheHeader::AddCommands(std::string_view text) {
  // MadGraph breaks a long line with a backslash, even in the middle of a word.
  ForEachLine(Without(text, "\\\n"), "#", [&](const Words& words) {
    const bool sets_rules =
        words.size() > 1 && IsOneOf(words[0], {"set"}) && IsOneOf(words[1], {"complex_mass_scheme", "gauge"});
    if (sets_rules || IsOneOf(words[0], {"import", "define", "generate", "add"})) AppendLine(words, commands_);
    has_process_ |= IsOneOf(words[0], {"generate"}) ||
                    (words.size() > 1 && IsOneOf(words[0], {"add"}) && IsOneOf(words[1], {"process"}));
  });
}

// The card has processes, each with its coupling orders on the next lines, then the model's name, and then lines that
// name a multiparticle and its members. They become the commands of MadGraph 5.
void LheHeader::AddMadGraph4Card(std::string_view text) {
  constexpr size_t kMaxMultiparticles = 100;
  const auto has = [](const Words& words, char sign) {
    return std::ranges::any_of(words, [sign](std::string_view word) { return word.find(sign) != std::string::npos; });
  };
  Words multiparticles;
  std::string definitions;
  ForEachLine(text, "#", [&](const Words& words) {
    if (has(words, '>') || has(words, '=') || IsOneOf(words[0], {"end_coup", "done"})) return;
    if (words.size() == 1) AppendLine(Words{"import", "model", words[0]}, madgraph4_commands_);
    if (words.size() == 1 || multiparticles.size() == kMaxMultiparticles) return;
    multiparticles.push_back(words[0]);
    definitions.append("\ndefine ").append(words[0]);
    for (const std::string_view members : std::span(words).subspan(1)) definitions += SpacedProcess(members, {});
  });
  std::string processes;
  ForEachLine(text, "#", [&](const Words& words) {
    const bool is_process = has(words, '>');
    if (is_process) processes += "\nadd process";
    if (!is_process && (processes.empty() || !has(words, '='))) return;
    for (const std::string_view word : words) {
      const bool has_particles = is_process && word.find('=') == std::string::npos;
      processes += has_particles ? SpacedProcess(word, multiparticles) : " " + std::string(word);
    }
  });
  ForEachLine(definitions + processes, "#", [&](const Words& words) { AppendLine(words, madgraph4_commands_); });
}

void LheHeader::AddRunCard(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '=', ' ');
  ForEachLine(spaced, "#!", [&](const Words& words) {
    if (words.size() == 2 && IsOneOf(words[1], {"polbeam1", "polbeam2"}))
      AppendLine(Words{"set", words[1], words[0]}, commands_);
  });
}

std::string LheHeader::TextOf(std::string_view card, std::string_view commands) {
  std::string text = "<header>\n";
  if (!card.empty()) text.append("<slha>\n").append(card).append("</slha>\n");
  ForEachLine(commands, "#", [&](const Words& words) {
    if (words[0] == "madspin") {
      text += "<madspin></madspin>\n";
    } else if (words.size() == 3 && IsOneOf(words[1], {"polbeam1", "polbeam2"})) {
      AppendLine(Words{"<MGRunCard>", words[2], "=", words[1], "</MGRunCard>"}, text);
    } else {
      AppendLine(words, text += "<MG5ProcCard>\n");
      text += "</MG5ProcCard>\n";
    }
  });
  return text + "</header>\n";
}

}  // namespace levee::client
