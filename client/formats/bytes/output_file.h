#pragma once

#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

namespace levee::client {

// Writes a file. Every failure, a full disk at Close included, is a std::runtime_error that names the file.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);

  void Write(std::string_view bytes);
  void Rewind();
  void Close();

  const std::filesystem::path& path() const { return path_; }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  [[noreturn]] void Fail() const;

  std::filesystem::path path_;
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
