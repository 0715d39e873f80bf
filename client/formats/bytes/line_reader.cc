#include "client/formats/bytes/line_reader.h"

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "common/text/words.h"

namespace levee::client {

std::optional<std::string_view> LineReader::Next() {
  constexpr size_t kChunkBytes = 64 << 10;
  // A CR at the end of the buffer may be half of a line end.
  const auto has_line = [&] {
    std::string_view copy = unread_;
    return TakeLine(copy).size() + 1 < unread_.size();
  };
  while (!read_all_ && !has_line() && unread_.size() <= max_line_bytes_ + 1) {
    buffer_.erase(0, buffer_.size() - unread_.size());
    const size_t kept = buffer_.size();
    file_.Append(buffer_, kChunkBytes);
    read_all_ = buffer_.size() - kept < kChunkBytes;
    unread_ = buffer_;
  }
  if (unread_.empty()) return std::nullopt;
  ++number_;
  const std::string_view line = TakeLine(unread_);
  if (line.size() <= max_line_bytes_) return WithoutByteOrderMark(line);
  const bool binary = line.find('\0') != std::string_view::npos;
  throw InvalidInput(fmt::format("{}, line {}: {}", file_.path(), number_,
                                 binary ? "this is binary data, an archive or UTF-16 text"
                                        : fmt::format("the line is longer than {} bytes", max_line_bytes_)));
}

}  // namespace levee::client
