#include "client/io/input_file.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include "kernels/guard/invalid_input.h"

namespace levee::client {

InputFile::InputFile(std::string path) : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe"), gzclose) {
  if (!file_) throw InvalidInput("cannot open " + path_ + ": " + std::generic_category().message(errno));
  gzbuffer(file_.get(), 128 << 10);
}

void InputFile::Fill(size_t size) {
  constexpr size_t kStep = 4 << 20;
  while (pending_.size() < size) {
    const size_t have = pending_.size();
    const size_t wanted = std::min(size - have, kStep);
    pending_.resize(have + wanted);
    const int got = gzread(file_.get(), pending_.data() + have, static_cast<unsigned>(wanted));
    pending_.resize(have + static_cast<size_t>(std::max(got, 0)));
    if (pending_.size() == have + wanted) continue;
    int error = Z_OK;
    const char* message = gzerror(file_.get(), &error);  // It starts with the path.
    cut_ |= error == Z_BUF_ERROR;
    if (error != Z_OK && error != Z_BUF_ERROR) throw InvalidInput(std::string("cannot read ") + message);
    return;
  }
}

void InputFile::RequireWhole() const {
  if (cut_) throw InvalidInput("cannot read " + path_ + ": its gzip data ends early; copy the file again");
}

std::string InputFile::Read(size_t size) {
  std::string bytes = ReadUpToCut(size);
  if (bytes.size() < size) RequireWhole();
  return bytes;
}

std::string InputFile::ReadUpToCut(size_t size) {
  Fill(size);
  if (pending_.size() <= size) return std::exchange(pending_, {});
  std::string bytes = pending_.substr(0, size);
  pending_.erase(0, size);
  return bytes;
}

std::string_view InputFile::Peek(size_t size) {
  Fill(size);
  if (pending_.empty()) RequireWhole();
  return {pending_.data(), std::min(size, pending_.size())};
}

uint64_t InputFile::stored_bytes_read() const {
  return static_cast<uint64_t>(std::max<int64_t>(gzoffset(file_.get()), 0));
}

}  // namespace levee::client
