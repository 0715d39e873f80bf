#include "client/io/lhe_reader.h"

#include <algorithm>

#include "kernels/guard/error_kinds.h"
#include "kernels/guard/invalid_input.h"
#include "kernels/text/csv.h"
#include "kernels/text/words.h"

namespace levee::client {
namespace {

constexpr size_t kChunkBytes = 64 << 10;

enum EventField { kParticles = 0, kAlphaS = 5, kEventFields };
enum ParticleField { kId = 0, kStatus, kPx = 6, kPy, kPz, kEnergy, kParticleFields = 13 };
enum Status { kIncoming = -1, kOutgoing = 1 };

// `name` may start with the slash of a closing tag.
bool StartsWithTag(std::string_view line, std::string_view name) {
  if (!line.starts_with('<') || !EqualsIgnoringCase(line.substr(1, name.size()), name)) return false;
  line.remove_prefix(1 + name.size());
  return line.empty() || line[0] == '>' || line[0] == ' ' || line[0] == '\t';
}

// As <header />.
bool StartsWithEmptyTag(std::string_view line) { return line.substr(0, line.find('>')).ends_with('/'); }

size_t FindIgnoringCase(std::string_view line, std::string_view tag) {
  for (size_t at = line.find(tag.front()); at != std::string_view::npos; at = line.find(tag.front(), at + 1)) {
    if (EqualsIgnoringCase(line.substr(at, tag.size()), tag)) return at;
  }
  return std::string_view::npos;
}

}  // namespace

bool LooksLikeLhe(InputFile& file) {
  std::string_view start = file.Peek(4096);
  if (start.starts_with(kByteOrderMark)) start.remove_prefix(kByteOrderMark.size());
  const size_t first = start.find_first_not_of(" \t\r\n");
  return (first != std::string_view::npos && start[first] == '<') ||
         start.find("<LesHouchesEvents") != std::string_view::npos;
}

std::optional<LheEvent> LheReader::Next() {
  while (!fault_ && (!(line_ = Trim(line_)).empty() || NextLine())) {
    if (StartsWithTag(line_, "event")) return ReadEvent();
    if (line_.starts_with("<!--")) {
      SkipPast("-->");
    } else if (StartsWithTag(line_, "header")) {
      ReadHeader();
    } else if (StartsWithTag(line_, "slha")) {
      ReadCard();
    } else if (StartsWithTag(line_, "/event")) {
      Fail("</event> has no <event> before it");
    } else {
      if (StartsWithTag(line_, "LesHouchesEvents")) {
        opened_ = true;
        closed_ = false;
      }
      if (StartsWithTag(line_, "/LesHouchesEvents")) closed_ = true;
      // On to the next tag of the line, unless it is a comment.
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
  line_ = {};
  // A CR at the end of the buffer may be half of a line end.
  const auto has_line = [&] {
    const auto* end = std::ranges::find_if(unread_, [](char letter) { return letter == '\n' || letter == '\r'; });
    return unread_.end() - end > 1;
  };
  while (!at_end_ && !has_line()) {
    if (unread_.size() > kMaxLineBytes)
      Fail("the next line is longer than " + std::to_string(kMaxLineBytes) + " bytes");
    const std::string chunk = file_.ReadUpToCut(kChunkBytes);
    at_end_ = chunk.size() < kChunkBytes;
    bytes_read_ += chunk.size();
    buffer_ = std::string(unread_) + chunk;
    unread_ = buffer_;
  }
  if (unread_.empty()) return false;
  if (++line_number_ == 1 && unread_.starts_with(kByteOrderMark)) unread_.remove_prefix(kByteOrderMark.size());
  line_ = Trim(TakeLine(unread_));
  return true;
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
    const size_t end =
        std::ranges::find_if(line_, [](char letter) { return letter == '<' || letter == '#'; }) - line_.begin();
    SplitWords(line_.substr(0, end), words_);
    line_.remove_prefix(end);
    // The file cannot end with numbers, so these may have been cut.
    if (!words_.empty()) return !(at_end_ && unread_.empty() && line_.empty());
    if (line_.starts_with("<!--")) {
      if (!SkipPast("-->")) return false;
    } else if (line_.starts_with('<')) {
      return true;
    } else if (!NextLine()) {
      return false;
    }
  }
}

// A header may quote anything, events included.
void LheReader::ReadHeader() {
  if (StartsWithEmptyTag(line_)) return line_.remove_prefix(1);
  while (FindIgnoringCase(line_, "</header>") == std::string_view::npos) {
    if (!NextLine()) Fail("the file ends inside <header>");
    if (StartsWithTag(line_, "slha")) ReadCard();
  }
  SkipPast("</header>");
}

void LheReader::ReadCard() {
  if (StartsWithEmptyTag(line_)) return line_.remove_prefix(1);
  const uint64_t first_line = line_number_;
  SkipPast(">");
  std::string text;
  while (FindIgnoringCase(line_, "</slha>") == std::string_view::npos) {
    text.append(line_).append("\n");
    if (text.size() > kMaxCardBytes || !NextLine())
      Fail("the <slha> of line " + std::to_string(first_line) + " has no end");
  }
  text.append(line_.substr(0, FindIgnoringCase(line_, "</slha>")));
  SkipPast("</slha>");
  try {
    card_ = matrix_element::ReadParamCard(file_.path(), text, first_line);
  } catch (const InvalidInput& problem) {
    card_ = {.notices = {std::string(problem.what()) + "; the file's card is not compared with the conditions"}};
  }
}

std::optional<LheEvent> LheReader::ReadEvent() {
  LheEvent event{.line = line_number_};
  const auto offset = static_cast<int64_t>(bytes_read_ - (buffer_.data() + buffer_.size() - line_.data()));
  bool whole = SkipPast(">") && NextWords();
  if (whole) {
    if (words_.size() != kEventFields)
      Fail("the first line of an event has 6 fields, not " + std::to_string(words_.size()));
    const int64_t announced = Integer(kParticles, "the number of particles");
    if (announced < 0 || announced > kMaxParticles)
      Fail("an event has 0 to " + std::to_string(kMaxParticles) + " particles");
    event.alpha_s = Number(kAlphaS, "alpha_s");
    for (int64_t i = 0; i < announced && whole; ++i) whole = ReadParticle(event, announced);
    whole = whole && FinishEvent(announced);
  }
  if (whole) return event;
  fault_ = {.kind = ErrorKind::kFileTruncated, .offset = offset, .limit = static_cast<int64_t>(bytes_read_) - offset};
  return std::nullopt;
}

bool LheReader::ReadParticle(LheEvent& event, int64_t announced) {
  if (!NextWords()) return false;
  if (words_.empty())
    Fail("the event has fewer than the " + std::to_string(announced) + " particles that it announces");
  if (words_.size() != kParticleFields)
    Fail("the line of a particle has 13 fields, not " + std::to_string(words_.size()));
  const int status = Integer(kStatus, "the status");
  if (status != kIncoming && status != kOutgoing) return true;
  const LheParticle particle{Integer(kId, "the PDG id"),
                             {Number(kEnergy, "E"), Number(kPx, "px"), Number(kPy, "py"), Number(kPz, "pz")}};
  (status == kIncoming ? event.incoming : event.outgoing).push_back(particle);
  return true;
}

bool LheReader::FinishEvent(int64_t announced) {
  if (!NextWords()) return false;
  if (double id = 0; words_.size() == kParticleFields && ParseFortranNumber(words_[kId], id) == NumberFault::kNone) {
    Fail("the event has more than the " + std::to_string(announced) + " particles that it announces");
  }
  while (!StartsWithTag(line_, "/event")) {
    if (StartsWithTag(line_, "event")) Fail("an event starts before the last one has ended");
    line_.remove_prefix(std::min(line_.find('<', 1), line_.size()));
    if (line_.empty() && !NextLine()) return false;
  }
  return SkipPast(">");
}

int LheReader::Integer(size_t word, std::string_view name) const {
  int64_t value = 0;
  NumberFault fault = NumberParser().Parse(words_.at(word), value);
  if (fault == NumberFault::kNone && (value <= -INT32_MAX || value >= INT32_MAX)) fault = NumberFault::kOutOfRange;
  if (fault != NumberFault::kNone)
    Fail(std::string(name) + ", " + Quoted(words_[word]) + ", " + std::string(Explain(fault)));
  return static_cast<int>(value);
}

double LheReader::Number(size_t word, std::string_view name) const {
  double value = 0;
  const NumberFault fault = ParseFortranNumber(words_.at(word), value);
  if (fault != NumberFault::kNone)
    Fail(std::string(name) + ", " + Quoted(words_[word]) + ", " + std::string(Explain(fault)));
  return value;
}

void LheReader::Fail(const std::string& problem) const {
  throw InvalidInput(file_.path() + ", line " + std::to_string(line_number_) + ": " + problem);
}

}  // namespace levee::client
