// Where tests find programs and data, and which back end they are asked to use.
#pragma once

#include <filesystem>
#include <string>

namespace levee::testing {

// Sanitizers make everything several times slower, so long tests repeat less under them.
#if defined(LEVEE_SANITIZED)
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

// LEVEE_TEST_BACKEND, or "cpu". Set to "cuda" or "hip", it also makes a missing GPU a failure instead of a skip.
std::string TestBackend();

// A program that was built beside the running one.
std::filesystem::path ProgramPath(const std::string& name);

std::filesystem::path SourceDir();

// The specifications' reference data: LEVEE_SHARED_DIR, or `shared` beside the source tree. It may not exist.
std::filesystem::path SharedDir();

// The whole file, gunzipped if it is gzipped. Throws if it cannot be read.
std::string ReadFile(const std::filesystem::path& path);

// A new directory that is removed with its contents.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

// The conditions that the reference data used, written on first use. SharedDir() has to exist.
const std::filesystem::path& ReferenceConditionsDir();

}  // namespace levee::testing

#define LEVEE_SKIP_WITHOUT_SHARED()                                     \
  if (!std::filesystem::exists(::levee::testing::SharedDir() / "ecal")) \
  GTEST_SKIP() << "no reference data in " << ::levee::testing::SharedDir()
