#include "tests/support/environment.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <stdexcept>

namespace levee::testing {

namespace fs = std::filesystem;

std::string TestBackend() {
  const char* backend = std::getenv("LEVEE_TEST_BACKEND");
  return backend != nullptr ? backend : "cpu";
}

fs::path ProgramPath(const std::string& name) { return fs::read_symlink("/proc/self/exe").parent_path() / name; }

fs::path SourceDir() { return LEVEE_SOURCE_DIR; }

fs::path SharedDir() {
  const char* directory = std::getenv("LEVEE_SHARED_DIR");
  return directory != nullptr ? fs::absolute(directory) : SourceDir().parent_path() / "shared";
}

std::string ReadFile(const fs::path& path) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::string contents;
  std::array<char, 1 << 16> chunk{};
  int bytes = -1;
  while (file != nullptr && (bytes = gzread(file.get(), chunk.data(), chunk.size())) > 0) {
    contents.append(chunk.data(), bytes);
  }
  if (bytes < 0) throw std::runtime_error("cannot read " + path.string());
  return contents;
}

TempDir::TempDir() {
  std::string pattern = fs::temp_directory_path() / "levee-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("cannot make " + pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

const fs::path& ReferenceConditionsDir() {
  static const TempDir kDirectory;
  if (!fs::is_empty(kDirectory.path())) return kDirectory.path();
  std::string python = "python3";
  std::string script = SharedDir() / "make-conditions";
  std::string directory = kDirectory.path();
  const std::array<char*, 4> arguments{python.data(), script.data(), directory.data(), nullptr};
  pid_t child = 0;
  int status = -1;
  if (posix_spawnp(&child, python.c_str(), nullptr, nullptr, arguments.data(), environ) == 0)
    waitpid(child, &status, 0);
  if (status != 0) throw std::runtime_error(script + " failed");
  return kDirectory.path();
}

}  // namespace levee::testing
