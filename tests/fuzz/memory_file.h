#pragma once

#include <sys/mman.h>

#include <fstream>
#include <string>
#include <string_view>

namespace levee::fuzz {

// For readers that take a path. It lasts as long as the process.
class MemoryFile {
 public:
  // Returns the path.
  const std::string& Holding(std::string_view contents) const {
    std::ofstream(path_, std::ios::binary) << contents;
    return path_;
  }

 private:
  std::string path_ = "/proc/self/fd/" + std::to_string(memfd_create("input", 0));
};

}  // namespace levee::fuzz
