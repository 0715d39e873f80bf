#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;

namespace levee::client {

// A file or pipe, gzipped or not. Every failure is an InvalidInput that names it.
class InputFile {
 public:
  explicit InputFile(std::string path);

  // Shorter than `size` only at the end. It grows as bytes arrive, so a size from a damaged header costs no memory.
  std::string Read(size_t size);
  // The same, but gzip data that is cut just ends. Its reader has to call RequireWhole in the end.
  std::string ReadUpToCut(size_t size);
  void RequireWhole() const;
  // The next bytes, which the next Read gives again.
  std::string_view Peek(size_t size);

  const std::string& path() const { return path_; }
  // How much of the file as stored, before any decompression, has been read.
  uint64_t stored_bytes_read() const;

 private:
  void Fill(size_t size);

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string pending_;
  bool cut_ = false;
};

}  // namespace levee::client
