// Reads a file line by line. It takes the line ends of any system, and drops a byte order mark.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "client/formats/bytes/input_file.h"

namespace levee::client {

class LineReader {
 public:
  LineReader(InputFile& file, size_t max_line_bytes) : file_(file), max_line_bytes_(max_line_bytes) {}

  // Returns a line that is valid until the next call, or nothing at the end, also if that is a cut in gzip data. Throws
  // InvalidInput.
  std::optional<std::string_view> Next();

  // Returns the number of the last line, counted from 1.
  uint64_t number() const { return number_; }
  bool at_end() const { return read_all_ && unread_.empty(); }
  // Returns where a part of the last line starts in the file.
  uint64_t OffsetOf(std::string_view part) const {
    return file_.offset() - (buffer_.data() + buffer_.size() - part.data());
  }

 private:
  InputFile& file_;
  const size_t max_line_bytes_;
  std::string buffer_;
  std::string_view unread_;  // The unread bytes are the end of `buffer_`.
  uint64_t number_ = 0;
  bool read_all_ = false;
};

}  // namespace levee::client
