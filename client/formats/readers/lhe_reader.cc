#include "client/formats/readers/lhe_reader.h"

#include <algorithm>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "common/text/numbers.h"
#include "common/text/words.h"
#include "kernels/errors/error_kinds.h"

namespace levee::client {
namespace {

// Reports a fault inside an event, which costs only that event.
class UnreadableEvent : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum EventField { kParticles = 0, kProcessId, kWeight, kAlphaS = 5, kEventFields };
enum ParticleField { kId = 0, kStatus, kMother, kPx = 6, kPy, kPz, kEnergy, kParticleFields = 13 };
enum Status { kBeam = -9, kIncoming = -1, kOutgoing = 1, kResonance = 2 };

// `name` may start with the slash of a closing tag.
bool StartsWithTag(std::string_view line, std::string_view name) {
  if (!line.starts_with('<') || !EqualsIgnoringCase(line.substr(1, name.size()), name)) return false;
  line.remove_prefix(1 + name.size());
  return line.empty() || line[0] == '>' || line[0] == ' ' || line[0] == '\t';
}

// Matches a tag such as <header />.
bool StartsWithEmptyTag(std::string_view line) { return line.substr(0, line.find('>')).ends_with('/'); }

size_t FindIgnoringCase(std::string_view line, std::string_view tag) {
  for (size_t at = line.find(tag.front()); at != std::string_view::npos; at = line.find(tag.front(), at + 1)) {
    if (EqualsIgnoringCase(line.substr(at, tag.size()), tag)) return at;
  }
  return std::string_view::npos;
}

}  // namespace

bool LooksLikeLhe(InputFile& file) {
  const std::string_view start = WithoutByteOrderMark(file.Peek(4096));
  const size_t first = start.find_first_not_of(" \t\r\n");
  return (first != std::string_view::npos && start[first] == '<') ||
         start.find("<LesHouchesEvents") != std::string_view::npos;
}

std::optional<LheEvent> LheReader::Next() {
  while (!fault_ && (!(line_ = Trim(line_)).empty() || NextLine())) {
    NoteLandmark();
    if (StartsWithTag(line_, "event")) return ReadEvent();
    if (line_.starts_with("<!--")) {
      SkipPast("-->");
    } else if (StartsWithTag(line_, "header")) {
      ReadHeader();
    } else if (StartsWithTag(line_, "/event")) {
      line_.remove_prefix(1);
      return LheEvent{.line = lines_.number(), .problem = "</event> has no <event> before it"};
    } else if (!ReadElement()) {
      if (StartsWithTag(line_, "LesHouchesEvents")) {
        header_ = {};
        ++landmarks_.files;
        opened_ = true;
        closed_ = false;
      }
      if (StartsWithTag(line_, "/LesHouchesEvents")) closed_ = true;
      // Reading goes on at the next tag of the line, unless the line is a comment.
      line_.remove_prefix(line_.starts_with('#') ? line_.size() : std::min(line_.find('<', 1), line_.size()));
    }
  }
  if (fault_) return std::nullopt;
  file_.RequireWhole();
  if (!opened_) throw InvalidInput(file_.path() + " has no <LesHouchesEvents>, so it is not a whole LHE file in UTF-8");
  if (!closed_) Fail("the file ends without </LesHouchesEvents>, so events may be missing");
  return std::nullopt;
}

bool LheReader::NextLine() {
  const std::optional<std::string_view> line = lines_.Next();
  line_ = Trim(line.value_or(""));
  return line.has_value();
}

bool LheReader::SkipPast(std::string_view end) {
  while (FindIgnoringCase(line_, end) == std::string_view::npos) {
    if (!NextLine()) return false;
  }
  line_.remove_prefix(FindIgnoringCase(line_, end) + end.size());
  return true;
}

// Takes the next text up to a tag, a comment or the end of its line. No words mean that a tag comes first.
bool LheReader::NextWords() {
  while (true) {
    const size_t tag = std::min(line_.find('<'), line_.size());
    const size_t end = std::min(tag, line_.substr(0, tag).find('#'));
    SplitWords(line_.substr(0, end), words_);
    line_.remove_prefix(end);
    // An LHE file cannot end with numbers, so numbers at its very end may have been cut.
    if (!words_.empty()) return !(lines_.at_end() && line_.empty());
    if (line_.starts_with("<!--")) {
      if (!SkipPast("-->")) return false;
    } else if (line_.starts_with('<')) {
      return true;
    } else if (!NextLine()) {
      return false;
    }
  }
}

void LheReader::NoteLandmark() {
  const auto note = [this](std::string_view tag, std::optional<uint64_t>& place) {
    if (!met_event_ && !place && StartsWithTag(line_, tag)) place = lines_.OffsetOf(line_);
  };
  note("LesHouchesEvents", landmarks_.start);
  note("/initrwgt", landmarks_.initrwgt_end);
  note("/header", landmarks_.header_end);
  note("init", landmarks_.body);
  note("event", landmarks_.body);
}

// Goes from tag to tag, wherever they stand in their lines. A header may quote anything, events included.
void LheReader::ReadHeader() {
  if (StartsWithEmptyTag(line_)) return line_.remove_prefix(1);
  SkipPast(">");
  while (!StartsWithTag(line_, "/header")) {
    if (line_.starts_with("<!--")) {
      if (!SkipPast("-->")) line_ = {};
    } else if (line_.empty()) {
      if (!NextLine()) Fail("the file ends inside <header>");
      // A remark may mention a tag. It lasts until the end of its line, or of the element that it is in.
      if (line_.starts_with('#')) line_.remove_prefix(std::min(line_.find("</"), line_.size()));
    } else if (!ReadElement()) {
      NoteLandmark();
      line_.remove_prefix(std::min(line_.find('<', 1), line_.size()));
    }
  }
  NoteLandmark();
  SkipPast(">");
}

// Returns false unless an element of the header that is of interest starts here.
bool LheReader::ReadElement() {
  const auto* element =
      std::ranges::find_if(LheHeader::kElements, [this](std::string_view name) { return StartsWithTag(line_, name); });
  if (element == LheHeader::kElements.end() || StartsWithEmptyTag(line_)) return false;
  const std::string name(*element);
  const std::string end = "</" + name + ">";
  const uint64_t first_line = lines_.number();
  const auto fail = [&] { Fail(fmt::format("the <{}> of line {} has no end", name, first_line)); };
  SkipPast(">");
  std::string text;
  while (FindIgnoringCase(line_, end) == std::string_view::npos) {
    text.append(line_).append("\n");
    const std::optional<std::string_view> line =
        lines_.Next();  // The line is not trimmed, since a continued line may start with a space.
    if (text.size() > kMaxElementBytes || !line) fail();
    line_ = *line;
  }
  text.append(line_.substr(0, FindIgnoringCase(line_, end)));
  // A second start tag means that the end is that of a later element, and those in between would be lost.
  if (FindIgnoringCase(text, "<" + name + ">") != std::string_view::npos) fail();
  header_.Add(name, text);
  return SkipPast(end);
}

std::optional<LheEvent> LheReader::ReadEvent() {
  LheEvent event{.line = lines_.number()};
  const auto offset = static_cast<int64_t>(lines_.OffsetOf(line_));
  met_event_ = true;
  bool whole = true;
  try {
    whole = ReadNumbers(event);
  } catch (const UnreadableEvent& fault) {
    event = {.line = lines_.number(), .problem = fault.what()};
  }
  if (whole && SkipToEndOfEvent(event)) return event;
  fault_ = {
      .kind = ErrorKind::kFileTruncated, .offset = offset, .limit = static_cast<int64_t>(file_.offset()) - offset};
  return std::nullopt;
}

// ReadNumbers, ReadParticle and SkipToEndOfEvent return false if the file ends.
bool LheReader::ReadNumbers(LheEvent& event) {
  if (!SkipPast(">") || !NextWords()) return false;
  if (words_.size() != kEventFields)
    throw UnreadableEvent(fmt::format("the first line of an event has 6 fields, not {}", words_.size()));
  const int64_t announced = Integer(kParticles, "the number of particles");
  if (announced < 0 || announced > kMaxParticles)
    throw UnreadableEvent(fmt::format("an event has 0 to {} particles", kMaxParticles));
  event.alpha_s = Number(kAlphaS, "alpha_s");
  if (double id = 0; ParseFortranNumber(words_[kProcessId], id) == NumberFault::kNone) event.process_id = id;
  if (double weight = 0; ParseFortranNumber(words_[kWeight], weight) == NumberFault::kNone) event.weight = weight;
  resonance_lines_.clear();
  mothers_.clear();
  for (int64_t place = 1; place <= announced; ++place) {
    if (!ReadParticle(event, place, announced)) return false;
  }
  event.resonances = ResonanceDigits(event);
  if (!NextWords()) return false;
  if (double id = 0; words_.size() == kParticleFields && ParseFortranNumber(words_[kId], id) == NumberFault::kNone) {
    throw UnreadableEvent(fmt::format("the event has more than the {} particles that it announces", announced));
  }
  return true;
}

bool LheReader::ReadParticle(LheEvent& event, int64_t place, int64_t announced) {
  if (!NextWords()) return false;
  if (words_.empty())
    throw UnreadableEvent(fmt::format("the event has fewer than the {} particles that it announces", announced));
  if (words_.size() != kParticleFields)
    throw UnreadableEvent(fmt::format("the line of a particle has 13 fields, not {}", words_.size()));
  const int status = Integer(kStatus, "the status");
  if (status != kIncoming && status != kOutgoing) {
    if (status == kResonance) resonance_lines_.push_back(place);
    if (status != kBeam) event.inner.push_back(Integer(kId, "the PDG id"));
    return true;
  }
  const LheParticle particle{Integer(kId, "the PDG id"),
                             {Number(kEnergy, "E"), Number(kPx, "px"), Number(kPy, "py"), Number(kPz, "pz")}};
  (status == kIncoming ? event.incoming : event.outgoing).push_back(particle);
  if (status == kOutgoing) NumberParser().Parse(words_[kMother], mothers_.emplace_back());
  for (const int field : {kPx, kPy, kPz, kEnergy})
    event.digits = std::max(event.digits, SignificantDigits(words_[field]));
  return true;
}

uint64_t LheReader::ResonanceDigits(const LheEvent& event) const {
  constexpr size_t kMaxDigits = 12;  // A double holds this many.
  uint64_t digits = 0;
  for (size_t i = 0; i < mothers_.size() && event.incoming.size() + i < kMaxDigits; ++i) {
    const auto found = std::ranges::find(resonance_lines_, mothers_[i]);
    if (found != resonance_lines_.end())
      digits |= static_cast<uint64_t>((found - resonance_lines_.begin()) % 15 + 1) << 4 * (event.incoming.size() + i);
  }
  return digits;
}

bool LheReader::SkipToEndOfEvent(LheEvent& event) {
  using enum LheWeightPlace::Kind;
  // A closing tag alone is no place for a weight, which would join the numbers before it.
  bool met_rwgt = false, met_weights = false;
  while (!StartsWithTag(line_, "/event")) {
    if (StartsWithTag(line_, "event") || StartsWithTag(line_, "/LesHouchesEvents")) {
      if (event.problem.empty())
        event = {.line = lines_.number(), .problem = "the event before this line has no </event>"};
      return true;
    }
    met_rwgt |= StartsWithTag(line_, "rwgt");
    met_weights |= StartsWithTag(line_, "weights");
    if (met_rwgt && StartsWithTag(line_, "/rwgt")) event.weight_place = {kEndOfRwgt, lines_.OffsetOf(line_)};
    if (met_weights && StartsWithTag(line_, "/weights") && event.weight_place.kind == kNone)
      event.weight_place = {kEndOfWeights, lines_.OffsetOf(line_)};
    line_.remove_prefix(std::min(line_.find('<', 1), line_.size()));
    if (line_.empty() && !NextLine()) return false;
  }
  if (event.weight_place.kind == kNone) event.weight_place = {kEndOfEvent, lines_.OffsetOf(line_)};
  return SkipPast(">");
}

int LheReader::Integer(size_t word, std::string_view name) const {
  int64_t value = 0;
  NumberFault fault = NumberParser().Parse(words_.at(word), value);
  if (fault == NumberFault::kNone && (value <= -INT32_MAX || value >= INT32_MAX)) fault = NumberFault::kOutOfRange;
  if (fault != NumberFault::kNone)
    throw UnreadableEvent(std::string(name) + ", " + Quoted(words_[word]) + ", " + std::string(Explain(fault)));
  return static_cast<int>(value);
}

double LheReader::Number(size_t word, std::string_view name) const {
  double value = 0;
  const NumberFault fault = ParseFortranNumber(words_.at(word), value);
  if (fault != NumberFault::kNone)
    throw UnreadableEvent(std::string(name) + ", " + Quoted(words_[word]) + ", " + std::string(Explain(fault)));
  return value;
}

void LheReader::Fail(const std::string& problem) const {
  throw InvalidInput(fmt::format("{}, line {}: {}", file_.path(), lines_.number(), problem));
}

}  // namespace levee::client
