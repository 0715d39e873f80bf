// This serves readers that take a folder. An input holds its files, each under a line with its name, as `head` prints
// them.
#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "tests/fuzz/input_parts.h"

namespace levee::fuzz {

class InputFolder {
 public:
  // Returns the part of an input that stands for one file.
  static std::string File(std::string_view name, std::string_view contents) {
    return std::string(kBeforeName).append(name).append(kAfterName).append(contents);
  }

  explicit InputFolder(std::string_view input) {
    std::filesystem::create_directory(path_);
    for (TakeUpTo(kBeforeName, input); !input.empty();) {
      std::string_view contents = TakeUpTo(kBeforeName, input);
      const std::string_view name = TakeUpTo(kAfterName, contents);
      if (name.find('/') == std::string_view::npos) std::ofstream(path_ / name, std::ios::binary) << contents;
    }
  }
  ~InputFolder() { std::filesystem::remove_all(path_); }
  InputFolder(const InputFolder&) = delete;
  InputFolder& operator=(const InputFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  static constexpr std::string_view kBeforeName = "\n==> ";
  static constexpr std::string_view kAfterName = " <==\n";

  std::filesystem::path path_ = std::filesystem::temp_directory_path() / ("levee-fuzz-" + std::to_string(getpid()));
};

}  // namespace levee::fuzz
