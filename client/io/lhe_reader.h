// Reads Les Houches event files. They are often not well-formed XML, so it goes by lines and knows only a few tags.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "client/io/input_file.h"
#include "kernels/guard/error_record.h"
#include "kernels/matrix_element/param_card.h"

namespace levee::client {

struct LheParticle {
  int id = 0;
  std::array<double, 4> momentum{};  // E, px, py, pz.
};

// Without its intermediate particles.
struct LheEvent {
  uint64_t line = 0;
  double alpha_s = 0;
  std::vector<LheParticle> incoming;
  std::vector<LheParticle> outgoing;
};

// Whether the file starts with a tag.
bool LooksLikeLhe(InputFile& file);

class LheReader {
 public:
  static constexpr size_t kMaxLineBytes = 1 << 20;
  static constexpr size_t kMaxCardBytes = 16 << 20;
  static constexpr int64_t kMaxParticles = 10'000;

  explicit LheReader(InputFile& file) : file_(file) {}

  // Empty at the end. Throws InvalidInput, with file and line.
  std::optional<LheEvent> Next();

  // The card in the header. It is empty if there is none, and has only a notice if it cannot be read.
  const matrix_element::ParamCard& card() const { return card_; }
  // Set if the file ends inside an event.
  const std::optional<ErrorRecord>& fault() const { return fault_; }

 private:
  bool NextLine();
  bool SkipPast(std::string_view end);
  bool NextWords();
  void ReadHeader();
  void ReadCard();
  std::optional<LheEvent> ReadEvent();
  bool ReadParticle(LheEvent& event, int64_t announced);
  bool FinishEvent(int64_t announced);
  int Integer(size_t word, std::string_view name) const;
  double Number(size_t word, std::string_view name) const;
  [[noreturn]] void Fail(const std::string& problem) const;

  InputFile& file_;
  std::string buffer_;
  std::string_view unread_;  // The end of the buffer.
  uint64_t bytes_read_ = 0;
  bool at_end_ = false;
  std::string_view line_;  // What is left of the current one.
  uint64_t line_number_ = 0;
  std::vector<std::string_view> words_;
  bool opened_ = false;
  bool closed_ = false;
  matrix_element::ParamCard card_;
  std::optional<ErrorRecord> fault_;
};

}  // namespace levee::client
