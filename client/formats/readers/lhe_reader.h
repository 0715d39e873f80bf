// Reads Les Houches event files. They are often not well-formed XML, so it goes by lines and knows only a few tags.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/formats/bytes/input_file.h"
#include "client/formats/bytes/line_reader.h"
#include "client/formats/readers/lhe_header.h"
#include "kernels/errors/error_record.h"

namespace levee::client {

struct LheParticle {
  int id = 0;
  std::array<double, 4> momentum{};  // The components are E, px, py and pz.
};

// This says where a further weight goes in the text of an event: right before one of these closing tags.
struct LheWeightPlace {
  enum class Kind : uint8_t { kNone, kEndOfEvent, kEndOfRwgt, kEndOfWeights };

  Kind kind = Kind::kNone;
  uint64_t offset = 0;
};

// These are the offsets of some tags up to the first event.
struct LheLandmarks {
  std::optional<uint64_t> start, initrwgt_end, header_end;
  std::optional<uint64_t> body;  // This is <init>, or the first event in a file that lacks it.
  size_t files = 0;              // <LesHouchesEvents> has come this many times.
};

struct LheEvent {
  uint64_t line = 0;
  double alpha_s = 0;
  double process_id = NAN, weight = NAN;  // Each stays NaN if its field is no number.
  // The incoming and then the outgoing particles have a hexadecimal digit each, the first one the lowest. It counts the
  // resonance that the particle comes from, or is 0.
  uint64_t resonances = 0;
  LheWeightPlace weight_place;
  std::vector<LheParticle> incoming;
  std::vector<LheParticle> outgoing;
  std::vector<int> inner;  // These PDG ids are of all other particles but the beams: resonances and propagators.
  int digits = 0;          // No component of a momentum is printed with more significant digits.
  std::string problem;     // If the event cannot be read, this text says why, and `line` is the line at fault.
};

// Returns whether the file starts with a tag, or has <LesHouchesEvents near its start.
bool LooksLikeLhe(InputFile& file);

class LheReader {
 public:
  static constexpr size_t kMaxLineBytes = 1 << 20;
  static constexpr size_t kMaxElementBytes = 16 << 20;
  static constexpr int64_t kMaxParticles = 10'000;

  explicit LheReader(InputFile& file) : file_(file), lines_(file, kMaxLineBytes) {}

  // Returns nothing at the end. Throws InvalidInput, with file and line, for a fault outside the events.
  std::optional<LheEvent> Next();

  // Returns the header of the last event, since a file may be several that were joined.
  const LheHeader& header() const { return header_; }
  const LheLandmarks& landmarks() const { return landmarks_; }
  // The fault is set if the file ends inside an event.
  const std::optional<ErrorRecord>& fault() const { return fault_; }

 private:
  bool NextLine();
  bool SkipPast(std::string_view end);
  bool NextWords();
  void NoteLandmark();
  void ReadHeader();
  bool ReadElement();
  std::optional<LheEvent> ReadEvent();
  bool ReadNumbers(LheEvent& event);
  bool ReadParticle(LheEvent& event, int64_t place, int64_t announced);
  uint64_t ResonanceDigits(const LheEvent& event) const;
  bool SkipToEndOfEvent(LheEvent& event);
  int Integer(size_t word, std::string_view name) const;
  double Number(size_t word, std::string_view name) const;
  [[noreturn]] void Fail(const std::string& problem) const;

  InputFile& file_;
  LineReader lines_;
  std::string_view line_;  // The view holds what is left of the current line.

  std::vector<std::string_view> words_;
  std::vector<int64_t> resonance_lines_;  // The event has its particles of status 2 in these places, counted from 1.
  std::vector<int64_t> mothers_;          // Each outgoing particle has the place of its first mother here.
  LheLandmarks landmarks_;
  bool met_event_ = false;
  bool opened_ = false;
  bool closed_ = false;
  LheHeader header_;
  std::optional<ErrorRecord> fault_;
};

}  // namespace levee::client
