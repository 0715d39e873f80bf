// libFuzzer's entry points. With LEVEE_FUZZ_SEEDS=DIR, a fuzzer writes its seeds there before it starts.
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "common/invalid_input.h"
#include "tests/fuzz/fuzz.h"

void levee::fuzz::Require(bool holds, std::string_view promise) {
  if (holds) return;
  std::cerr << "This does not hold: " << promise << '\n';
  std::abort();
}

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* directory = std::getenv("LEVEE_FUZZ_SEEDS");
  if (directory == nullptr) return 0;
  int number = 0;
  for (const std::string& seed : levee::fuzz::Seeds()) {
    std::ofstream file(std::string(directory) + "/seed-" + std::to_string(++number), std::ios::binary);
    levee::fuzz::Require((file << seed).good(), "LEVEE_FUZZ_SEEDS is a directory that can be written");
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    levee::fuzz::RunInput({reinterpret_cast<const char*>(data), size});
  } catch (const levee::InvalidInput& refusal) {
    levee::fuzz::Require(*refusal.what() != '\0', "a refusal gives its cause");
  }
  return 0;
}
