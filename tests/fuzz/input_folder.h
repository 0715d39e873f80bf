// This serves readers that take a folder. An input holds its files, each under a line with its name, as `head` prints
// them.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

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

  static std::string_view TakeUpTo(std::string_view mark, std::string_view& text) {
    const std::string_view part = text.substr(0, text.find(mark));
    text.remove_prefix(std::min(part.size() + mark.size(), text.size()));
    return part;
  }

  std::filesystem::path path_ = std::filesystem::temp_directory_path() / ("levee-fuzz-" + std::to_string(getpid()));
};

}  // namespace levee::fuzz
