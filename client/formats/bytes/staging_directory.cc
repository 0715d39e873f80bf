#include "client/formats/bytes/staging_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <iterator>
#include <random>
#include <system_error>
#include <utility>

#include <fmt/core.h>
#include "client/formats/bytes/output_file.h"

namespace levee::client {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".levee-staging-";
// The files that a commit replaces wait here until it has succeeded.
constexpr std::string_view kEarlier = ".earlier";

bool IsStaging(const fs::path& path) { return path.filename().string().starts_with(kPrefix); }

bool IsPipeOrDevice(const fs::path& path) {
  std::error_code absent;
  return fs::is_other(fs::status(path, absent));
}

// Holds a file or directory open.
class Opened {
 public:
  explicit Opened(const fs::path& path) : descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;
  ~Opened() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  bool Lock(int flags = 0) const { return flock(descriptor_, LOCK_EX | flags) == 0; }
  bool Sync() const { return fsync(descriptor_) == 0 || errno == EINVAL; }
  int Release() { return std::exchange(descriptor_, -1); }

 private:
  int descriptor_;
};

// Ctrl-C and SIGTERM take effect after a commit, not in the middle of it. Blocking them would protect one thread only.
class SignalsDeferred {
 public:
  SignalsDeferred() {
    struct sigaction action {};
    action.sa_handler = [](int signal) { received = signal; };
    action.sa_flags = SA_RESTART;
    for (auto& [signal, earlier] : handlers_) sigaction(signal, &action, &earlier);
  }
  SignalsDeferred(const SignalsDeferred&) = delete;
  SignalsDeferred& operator=(const SignalsDeferred&) = delete;
  ~SignalsDeferred() {
    for (const auto& [signal, earlier] : handlers_) sigaction(signal, &earlier, nullptr);
    const int signal = received;
    received = 0;
    if (signal != 0) raise(signal);
  }

 private:
  static inline volatile std::sig_atomic_t received = 0;
  std::vector<std::pair<int, struct sigaction>> handlers_{{SIGINT, {}}, {SIGTERM, {}}, {SIGHUP, {}}};
};

// The directory of a process that was killed in the middle of a commit holds earlier results, and is kept.
void RemoveAbandoned(const fs::path& target) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(target, ignored)) {
    if (!IsStaging(entry.path()) || fs::exists(entry.path() / kEarlier, ignored)) continue;
    if (const Opened directory(entry.path()); directory.Lock(LOCK_NB)) fs::remove_all(entry.path(), ignored);
  }
}

[[noreturn]] void FailToWrite(const fs::path& path, std::error_code error) {
  throw std::system_error(error, "cannot write " + path.string());
}

}  // namespace

StagingDirectory::StagingDirectory(fs::path target) : target_(std::move(target)) {
  std::error_code error;
  made_target_ = !fs::exists(target_, error);
  MakeDirectory(target_);
  const Opened turn(target_);
  turn.Lock();
  RemoveAbandoned(target_);
  do {
    path_ = target_ / (fmt::format("{}{}", kPrefix, std::random_device()()));
  } while (!fs::create_directory(path_, error) && !error);
  if (error) throw std::system_error(error, "cannot write in " + target_.string());
  Opened own(path_);
  own.Lock();
  lock_ = own.Release();
}

StagingDirectory::~StagingDirectory() {
  std::error_code ignored;
  if (!fs::exists(path_ / kEarlier, ignored)) fs::remove_all(path_, ignored);
  if (made_target_) fs::remove(target_, ignored);  // The target is removed only if it is empty.
  close(lock_);
}

fs::path StagingDirectory::PathFor(const std::string& name) const {
  if (fs::is_directory(target_ / name)) FailToWrite(target_ / name, std::make_error_code(std::errc::is_a_directory));
  return (IsPipeOrDevice(target_ / name) ? target_ : path_) / name;
}

void StagingDirectory::Commit(const std::function<std::vector<std::string>()>& find_outdated, std::string_view last) {
  std::vector<std::string> incoming;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    const fs::path final_path = FinalPathOf(entry.path());
    if (!Opened(entry.path()).Sync()) FailToWrite(final_path, {errno, std::generic_category()});
    std::error_code absent;
    if (fs::is_regular_file(final_path, absent)) fs::permissions(entry.path(), fs::status(final_path).permissions());
    incoming.push_back(entry.path().filename());
  }
  // A hidden list of the files comes before them, so that a kill leaves none of them unlisted.
  std::ranges::sort(incoming);
  const Opened turn(target_);
  turn.Lock();
  std::vector<std::string> outgoing = find_outdated ? find_outdated() : std::vector<std::string>();
  // A single rename replaces its file in one step.
  if (incoming.size() > 1) outgoing.insert(outgoing.end(), incoming.begin(), incoming.end());
  std::stable_partition(incoming.begin(), incoming.end(), [last](const std::string& name) { return name != last; });
  std::stable_partition(outgoing.begin(), outgoing.end(), [last](const std::string& name) { return name == last; });
  Exchange(incoming, outgoing);
  turn.Sync();
}

// All earlier files leave before the first new one comes, so that not even SIGKILL can mix them.
void StagingDirectory::Exchange(const std::vector<std::string>& incoming, const std::vector<std::string>& outgoing) {
  const SignalsDeferred deferred;
  const fs::path earlier = path_ / kEarlier;
  std::vector<std::pair<fs::path, fs::path>> moved;
  const auto move = [&moved](const fs::path& from, const fs::path& to) {
    fs::rename(from, to);
    moved.emplace_back(from, to);
  };
  try {
    fs::create_directory(earlier);
    for (const std::string& name : outgoing) {
      if (fs::is_regular_file(target_ / name)) move(target_ / name, earlier / name);
    }
    for (const std::string& name : incoming) move(path_ / name, target_ / name);
  } catch (const fs::filesystem_error& failure) {
    for (; !moved.empty(); moved.pop_back()) fs::rename(moved.back().second, moved.back().first);
    fs::remove(earlier);
    FailToWrite(FinalPathOf(failure.path1()), failure.code());
  }
  fs::remove_all(path_);
}

fs::path StagingDirectory::CommitBeside() {
  const fs::path target = fs::canonical(target_);
  // The parent may be read-only, or on another file system.
  std::error_code error;
  for (const fs::path& stem : {fs::path(target.string() + "."), target / ""}) {
    fs::path kept;
    for (int number = 1; kept.empty() || fs::exists(kept); ++number)
      kept = fmt::format("{}incomplete-{}", stem.string(), number);
    fs::rename(path_, kept, error);
    if (!error) return kept;
  }
  FailToWrite(target_, error);
}

void WriteAside(const fs::path& path, const std::function<void(const fs::path&)>& write,
                const std::vector<std::string>& companion_suffixes) {
  if (IsPipeOrDevice(path)) return write(path);
  const fs::path file = fs::is_symlink(path) ? fs::weakly_canonical(path) : path;
  const fs::path directory = file.has_parent_path() ? file.parent_path() : ".";
  if (!fs::is_directory(directory)) FailToWrite(path, std::make_error_code(std::errc::no_such_file_or_directory));
  StagingDirectory staging(directory);
  write(staging.PathFor(file.filename()));
  staging.Commit([&] {
    std::vector<std::string> names = companion_suffixes;
    for (std::string& name : names) name.insert(0, file.filename());
    return names;
  });
}

void RequireNothingLost(const fs::path& staged) {
  const fs::path earlier = FinalPathOf(staged);
  if (!fs::is_regular_file(earlier) || fs::is_empty(earlier)) return;
  using Bytes = std::istreambuf_iterator<char>;
  std::ifstream one(earlier, std::ios::binary), other(staged, std::ios::binary);
  if (!std::equal(Bytes(one), Bytes(), Bytes(other), Bytes()))
    throw std::runtime_error(earlier.string() + " exists, and has other contents; --force replaces it");
}

fs::path FinalPathOf(const fs::path& path) {
  return IsStaging(path.parent_path()) ? (path.parent_path().parent_path() / path.filename()).lexically_normal() : path;
}

}  // namespace levee::client
