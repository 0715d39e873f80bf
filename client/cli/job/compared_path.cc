#include "client/cli/job/compared_path.h"

#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "common/invalid_input.h"

namespace levee::client {
namespace {

namespace fs = std::filesystem;

void ConvertToArrow(const fs::path& source, const fs::path& folder) {
  std::array<std::string, 6> words{"levee-convert", "--quiet", "--format=arrow", "--", source, folder};
  std::array<char*, words.size() + 1> argv{};
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  pid_t child = 0;
  if (posix_spawnp(&child, argv[0], nullptr, nullptr, argv.data(), environ) != 0) {
    throw InvalidInput(fmt::format(
        "to read {}, levee-convert has to be on the PATH; it comes with the Python package levee-client[all]",
        source.string()));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0)
    throw InvalidInput("levee-convert could not read " + source.string());
}

}  // namespace

ComparedPath::ComparedPath(fs::path given) : given_(std::move(given)), path_(given_) {
  if (!fs::exists(given_)) throw InvalidInput(given_.string() + " does not exist");
  const bool is_parquet_table = given_.extension() == ".parquet" && !fs::is_directory(given_);
  if (!is_parquet_table && given_.extension() != ".root" && !fs::exists(given_ / "events.parquet")) return;
  path_ = scratch_.emplace().path();
  if (is_parquet_table) given_ = fs::absolute(given_);
  ConvertToArrow(is_parquet_table ? given_.parent_path() : given_, path_);
  if (!is_parquet_table) return;
  path_ /= given_.stem().concat(".arrow");
  given_ = given_.parent_path();
}

std::string ComparedPath::NameOf(std::string text) const {
  if (!scratch_) return text;
  const std::string temporary = scratch_->path();
  if (const size_t at = text.find(temporary); at != std::string::npos)
    text.replace(at, temporary.size(), given_.string());
  if (text.ends_with(".arrow")) text.resize(text.rfind('.'));
  return text;
}

}  // namespace levee::client
