// The command line of a benchmark.
#pragma once

#include <cstdlib>
#include <map>
#include <string>

namespace levee::bench {

// Every flag takes a value. The maps have the flags that exist, with their defaults.
struct Flags {
  std::map<std::string, int> numbers;
  std::map<std::string, std::string> texts;

  // Returns false for an unknown flag, a missing value, or a number that is not positive.
  bool Parse(int argc, char** argv) {
    for (int i = 1; i < argc; i += 2) {
      if (i + 1 == argc) return false;
      if (texts.contains(argv[i])) {
        texts[argv[i]] = argv[i + 1];
      } else if (!numbers.contains(argv[i]) || (numbers[argv[i]] = std::atoi(argv[i + 1])) <= 0) {
        return false;
      }
    }
    return true;
  }
};

}  // namespace levee::bench
