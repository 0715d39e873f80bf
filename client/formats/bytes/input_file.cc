#include "client/formats/bytes/input_file.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>
#include <vector>

#include "common/invalid_input.h"

namespace levee::client {

namespace {

thread_local std::vector<const InputTap*> waiting_taps;

}  // namespace

InputTap::InputTap(std::string path, Listener listener) : path_(std::move(path)), listener_(std::move(listener)) {
  waiting_taps.push_back(this);
}

InputTap::~InputTap() { std::erase(waiting_taps, this); }

InputFile::InputFile(std::string path) : path_(std::move(path)), file_(gzopen(path_.c_str(), "rbe"), gzclose) {
  if (!file_) throw InvalidInput("cannot open " + path_ + ": " + std::generic_category().message(errno));
  // zlib copies a plain file through its buffer, except for reads of more than twice that size.
  gzbuffer(file_.get(), 8 << 10);
  if (const auto tap = std::ranges::find(waiting_taps, path_, &InputTap::path_); tap != waiting_taps.end()) {
    tap_ = *tap;
    waiting_taps.erase(tap);
  }
}

size_t InputFile::ReadFromFile(char* to, size_t size) {
  const size_t got = gzfread(to, 1, size, file_.get());
  if (tap_ != nullptr) tap_->listener_({to, got}, gzeof(file_.get()) != 0);
  if (got == size) return got;
  int error = Z_OK;
  const char* message = gzerror(file_.get(), &error);  // zlib's message starts with the path.
  cut_ |= error == Z_BUF_ERROR;
  if (error == Z_DATA_ERROR) throw InvalidInput("cannot read " + path_ + ": its gzip data is damaged");
  if (error != Z_OK && error != Z_BUF_ERROR) throw InvalidInput(std::string("cannot read ") + message);
  return got;
}

size_t InputFile::ReadInto(char* to, size_t size) {
  size_t got = peeked_.copy(to, size);
  peeked_.erase(0, got);
  if (got < size) got += ReadFromFile(to + got, size - got);
  offset_ += got;
  return got;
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
  std::string bytes;
  Append(bytes, size);
  return bytes;
}

uint64_t InputFile::Skip(uint64_t size) {
  constexpr uint64_t kStep = 1 << 20;
  const uint64_t start = offset_;
  while (!ReadUpToCut(std::min(size - (offset_ - start), kStep)).empty()) {
  }
  return offset_ - start;
}

std::string_view InputFile::PeekUpToCut(size_t size) {
  if (const size_t have = peeked_.size(); have < size) {
    peeked_.resize(size);
    peeked_.resize(have + ReadFromFile(peeked_.data() + have, size - have));
  }
  return std::string_view{peeked_}.substr(0, size);
}

std::string_view InputFile::Peek(size_t size) {
  const std::string_view bytes = PeekUpToCut(size);
  if (bytes.empty()) RequireWhole();
  return bytes;
}

uint64_t InputFile::stored_bytes_read() const {
  return static_cast<uint64_t>(std::max<int64_t>(gzoffset(file_.get()), 0));
}

}  // namespace levee::client
