// Imports the records that become rows of ecal_global.csv.
#include <algorithm>
#include <array>
#include <limits>
#include <set>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "common/text/csv.h"
#include "kernels/ecal/conditions/cms_import.h"
#include "kernels/ecal/conditions/files.h"
#include "kernels/ecal/conditions/tables.h"

namespace levee::ecal {
namespace {

struct LabelledValues {
  DumpPlace place;
  std::vector<float> values;
};

// This is how a file writes its rows, so that new ones can look the same.
struct CsvStyle {
  std::vector<std::string> header{"subdet", "name", "index", "value"};
  char delimiter = ',';
  bool decimal_comma = false;
};

std::string RowsOf(const GlobalLabel& label, std::span<const float> values, const CsvStyle& style) {
  std::string rows;
  for (size_t index = 0; index < values.size(); ++index) {
    std::string value = FloatText(values[index]);
    if (style.decimal_comma && value.find('.') != std::string::npos) {
      // The exponent keeps a number such as 1,234 from being ambiguous.
      value = fmt::format("\"{:.8e}\"", values[index]);
      std::ranges::replace(value, '.', ',');
    }
    for (const std::string& heading : style.header) {
      if (EqualsIgnoringCase(heading, "subdet")) rows += label.subdet;
      if (EqualsIgnoringCase(heading, "name")) rows += label.name;
      if (EqualsIgnoringCase(heading, "index")) rows += std::to_string(index);
      if (EqualsIgnoringCase(heading, "value")) rows += value;
      rows += style.delimiter;
    }
    rows.back() = '\n';
  }
  return rows;
}

// Labels are written as EB= and as EEG6 [10] =. This leaves only their names.
std::string WithoutPunctuation(std::string_view line) {
  std::string plain;
  bool in_brackets = false;
  for (const char letter : line) {
    in_brackets = in_brackets || letter == '[';
    plain += in_brackets || letter == '=' ? ' ' : letter;
    in_brackets = in_brackets && letter != ']';
  }
  return plain;
}

// Returns the place of the dump's last line.
DumpPlace ReadLabelledValues(const Dump& dump, std::span<const GlobalLabel> labels, std::span<LabelledValues> found) {
  NumberParser numbers;
  return ReadDumpLines(dump, [&](const DumpPlace& place, std::string_view line) {
    const std::string plain = WithoutPunctuation(line);
    std::vector<std::string_view> words;
    SplitWords(plain, words);
    for (size_t word = 0; word < words.size();) {
      const auto names = [&](const GlobalLabel& label) { return EqualsIgnoringCase(label.label, words[word]); };
      const auto label = std::ranges::find_if(labels, names);
      if (label == labels.end()) {
        std::string known;
        for (const GlobalLabel& other : labels) known.append(known.empty() ? "" : ", ").append(other.label);
        place.Fail(std::to_string(word + 1), fmt::format("{} is not one of {}", Quoted(words[word]), known));
      }
      LabelledValues& entry = found[label - labels.begin()];
      if (entry.place.line != 0) {
        place.Fail(label->label,
                   fmt::format("it is repeated, as in a dump of several intervals; it is also in {}, line {}",
                               entry.place.file, entry.place.line));
      }
      entry.place = place;
      if (words.size() - ++word < label->values)
        place.Fail(label->label, fmt::format("it has {} of its {} values", words.size() - word, label->values));
      const ValueColumn finite{std::string(label->label), std::numeric_limits<float>::lowest(),
                               std::numeric_limits<float>::max()};
      while (entry.values.size() < label->values)
        entry.values.push_back(ReadDumpValue(place, words[word++], finite, numbers));
    }
  });
}

// The reader of ecal_global.csv knows what is allowed. Its message gets the place in the dump.
void CheckValues(const GlobalLabel& label, const LabelledValues& entry) try {
  ReadGlobalTable(std::string(kGlobalHeading) + RowsOf(label, entry.values, {}));
} catch (const InvalidInput& problem) {
  const std::string_view message = problem.what();
  entry.place.Fail(label.label, message.substr(message.find(": ") + 2));
}

// Returns the file without its rows for the labels. All other lines stay as they are, comments included.
std::string WithoutRowsOf(std::span<const GlobalLabel> labels, std::string_view global, CsvStyle& style,
                          std::vector<std::string>& replaced_names) {
  enum : uint8_t { kSubdetCell, kNameCell, kValueCell };
  ReadGlobalTable(global);
  std::set<uint64_t> dropped;
  uint64_t a_row = 0;
  CsvReader reader(kGlobalFile, {{"subdet"}, {"name"}, {"value"}}, [&](const CsvRow& row) {
    a_row = row.line();
    style.decimal_comma = style.decimal_comma || row.Text(kValueCell).find(',') != std::string_view::npos;
    for (const GlobalLabel& label : labels) {
      if (!EqualsIgnoringCase(row.Text(kNameCell), label.name)) continue;
      dropped.insert(row.line());
      if (std::ranges::count(replaced_names, label.name) == 0) replaced_names.emplace_back(label.name);
    }
  });
  reader.Feed(global);
  reader.Finish();
  if (a_row == 0) return std::string(kGlobalHeading);
  style.header = reader.header();
  std::string kept;
  for (uint64_t number = 1; !global.empty(); ++number) {
    const std::string_view line = TakeLine(global);
    for (const char delimiter : {';', '\t'}) {
      if (number == a_row && std::ranges::count(line, delimiter) + 1 >= std::ssize(style.header))
        style.delimiter = delimiter;
    }
    if (!dropped.contains(number)) kept.append(line).append("\n");
  }
  return kept;
}

}  // namespace

ImportedFile ImportGlobal(const ImportInput& input, std::span<const GlobalLabel> labels) {
  std::vector<LabelledValues> found(labels.size());
  DumpPlace end;
  for (const Dump& dump : input.dumps) end = ReadLabelledValues(dump, labels, found);
  ImportedFile imported{std::string(kGlobalHeading)};
  CsvStyle style;
  if (input.global) imported.text = WithoutRowsOf(labels, *input.global, style, imported.replaced_names);
  for (size_t index = 0; index < labels.size(); ++index) {
    if (found[index].place.line == 0) end.Fail(labels[index].label, "the dump ends without it");
    CheckValues(labels[index], found[index]);
    imported.text += RowsOf(labels[index], found[index].values, style);
  }
  ReadGlobalTable(imported.text);
  return imported;
}

}  // namespace levee::ecal
