#include "client/formats/readers/lhe_header.h"

#include <algorithm>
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

}  // namespace

bool LheHeader::IsRead(std::string_view element) {
  return IsOneOf(element, {"slha", "MG5ProcCard", "MGRunCard", "madspin"});
}

void LheHeader::Add(std::string_view element, std::string_view text) {
  const std::string plain = Without(Without(text, "<![CDATA["), "]]>");
  if (EqualsIgnoringCase(element, "slha")) AddCard(plain);
  if (EqualsIgnoringCase(element, "MG5ProcCard")) AddCommands(plain);
  if (EqualsIgnoringCase(element, "MGRunCard")) AddRunCard(plain);
  if (EqualsIgnoringCase(element, "madspin")) commands_ += "madspin\n";
}

// It keeps the names of the first blocks, which tell the model, and the entries for the Standard Model's particles.
void LheHeader::AddCard(std::string_view text) {
  constexpr size_t kMaxOtherBlocks = 8;
  constexpr size_t kMaxIndexDigits = 2;
  card_.clear();
  bool keeps_entries = false;
  size_t other_blocks = 0;
  ForEachLine(text, "#", [&](const Words& words) {
    if (EqualsIgnoringCase(words[0], "BLOCK")) {
      keeps_entries = words.size() > 1 && IsOneOf(words[1], {"MASS", "SMINPUTS", "WOLFENSTEIN"});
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
    if (sets_rules || IsOneOf(words[0], {"import", "generate", "add"})) AppendLine(words, commands_);
  });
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
