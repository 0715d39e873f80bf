#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace levee::client {

// Writes a file. Every failure, a full disk at Close included, is a std::runtime_error that names the file.
class OutputFile {
 public:
  // With `append`, a file that is there keeps its bytes, and writing goes on at its end.
  explicit OutputFile(std::filesystem::path path, bool append = false);

  void Write(std::string_view bytes);
  // Hands all bytes to the operating system, where they outlive this process.
  void Flush();
  void Rewind();
  void Close();

  const std::filesystem::path& path() const { return path_; }
  // Returns the size that the file had when it was opened to append, and else 0.
  uint64_t earlier_bytes() const { return earlier_bytes_; }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  [[noreturn]] void Fail() const;

  std::filesystem::path path_;
  uint64_t earlier_bytes_;
  std::unique_ptr<std::FILE, Closer> file_;
};

inline std::string_view AsText(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// WriteFile and MakeDirectory throw std::runtime_error too.
void WriteFile(const std::filesystem::path& path, std::string_view contents);
// Makes the directory with its parents, unless it is there.
void MakeDirectory(const std::filesystem::path& path);

}  // namespace levee::client
