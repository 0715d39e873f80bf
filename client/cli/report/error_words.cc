#include "client/cli/report/error_words.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "client/cli/report/error_text.h"
#include "client/cli/report/terminal.h"

namespace levee::client {
namespace {

constexpr size_t kErrorsInFull = 20;
constexpr size_t kWordsAround = 2;

// The last word may be cut.
template <class T>
T WordAt(const EventPart& part, size_t index) {
  const std::span<const std::byte> rest = part.bytes.subspan(index * SizeOf(part.word));
  T word{};
  std::memcpy(&word, rest.data(), std::min(rest.size(), SizeOf(part.word)));
  return word;
}

std::string ValueText(const EventPart& part, size_t index) {
  return VisitType(part.word, [&]<class T>(T /*zero*/) { return fmt::format("  {}", WordAt<T>(part, index)); });
}

// Words are little-endian, and are shown as the numbers that format specifications speak of.
void PrintWords(const EventPart& part, uint64_t offset) {
  const size_t width = SizeOf(part.word);
  const size_t words = (part.bytes.size() + width - 1) / width;
  const size_t blamed = offset / width;
  fmt::print("  In {}, of {} bytes{}:\n", part.name, part.bytes.size(),
             offset < part.bytes.size() ? "" : ", which ends before that offset");
  const size_t middle = std::min(blamed, words);
  for (size_t i = middle - std::min(middle, kWordsAround); i < std::min(middle + kWordsAround + 1, words); ++i) {
    fmt::print("  {} {:8}  {:0{}x}{}\n", i == blamed ? '>' : ' ', i * width, WordAt<uint64_t>(part, i), 2 * width,
               part.holds_numbers ? ValueText(part, i) : "");
  }
}

}  // namespace

void PrintErrorsInPlace(std::span<const EventError> errors, std::span<const std::byte> event,
                        const PipelineFiles& files, const Settings& options) {
  size_t shown = 0;
  for (const EventError& error : errors) {
    fmt::print("{}{}\n", shown <= kErrorsInFull ? "\n" : "", Printable(LineOf(error)));
    const ErrorInfo* info = FindError(error.kind);
    if (shown++ >= kErrorsInFull || info == nullptr) continue;
    fmt::print("  {}. Lost: {}.\n  Fields: {}\n", info->meaning, info->loss, info->fields);
    if (error.offset < 0) continue;
    PrintWords(files.part_of != nullptr ? files.part_of(error, event, options) : EventPart{"the event", event},
               static_cast<uint64_t>(error.offset));
  }
}

}  // namespace levee::client
