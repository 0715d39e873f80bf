// InputFile is the one source of bytes for every reader: a file or pipe, gzipped or not.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;

namespace levee::client {

// While a tap exists, it sees all bytes that the next InputFile of its path reads, after any unpacking. It sees only
// files that its own thread opens, and has to outlive them.
class InputTap {
 public:
  using Listener = std::function<void(std::string_view bytes, bool at_end)>;

  InputTap(std::string path, Listener listener);
  InputTap(const InputTap&) = delete;
  ~InputTap();

 private:
  friend class InputFile;

  std::string path_;
  Listener listener_;
};

// Every failure is an InvalidInput that names the file.
class InputFile {
 public:
  explicit InputFile(std::string path);

  // Returns fewer than `size` bytes only at the end of the file.
  std::string Read(size_t size);
  // Reads as Read does, but gzip data that is cut just ends. The caller has to call RequireWhole or cut in the end.
  std::string ReadUpToCut(size_t size);
  // Reads as ReadUpToCut does, onto the end of a string or a vector of bytes. That grows as bytes arrive, so a size
  // from a damaged header costs no memory.
  template <class Bytes>
  void Append(Bytes& bytes, size_t size) {
    constexpr size_t kFirstStep = 16 << 10;
    for (size_t step = 0, got = 0; size > 0 && got == step; size -= got) {
      const size_t have = bytes.size();
      step = std::min(size, std::max(3 * have, kFirstStep));
      bytes.resize(have + step);
      got = ReadInto(reinterpret_cast<char*>(bytes.data()) + have, step);
      bytes.resize(have + got);
    }
  }
  // Reads as ReadUpToCut does, into memory that is there, and returns the number of bytes.
  size_t ReadInto(char* to, size_t size);
  // Discards up to `size` bytes, and returns how many there were.
  uint64_t Skip(uint64_t size);

  // Returns the next bytes, which the next read gives again. Throws if there are none because the gzip data is cut.
  std::string_view Peek(size_t size);
  std::string_view PeekUpToCut(size_t size);

  // Returns whether the gzip data was found to end early.
  bool cut() const { return cut_; }
  void RequireWhole() const;

  const std::string& path() const { return path_; }
  // Returns the offset of the next byte, after decompression.
  uint64_t offset() const { return offset_; }
  // Returns how much of the file as stored, before any decompression, has been read.
  uint64_t stored_bytes_read() const;

 private:
  size_t ReadFromFile(char* to, size_t size);

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  const InputTap* tap_ = nullptr;
  std::string peeked_;
  uint64_t offset_ = 0;
  bool cut_ = false;
};

}  // namespace levee::client
