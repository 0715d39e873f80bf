#include "client/cli/job/unfinished_job.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <system_error>
#include <utility>

#include "client/formats/bytes/output_file.h"
#include "common/invalid_input.h"
#include "server/base/descriptor.h"

namespace levee::client {
namespace {

namespace fs = std::filesystem;

// Once the files are published, a user may edit them. This empty file is as old as the publication.
constexpr const char* kPublishedMark = ".published";

void SyncToDisk(const fs::path& path) {
  const server::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (fsync(file.get()) != 0 && errno != EINVAL)
    throw std::system_error(errno, std::generic_category(), "cannot write " + path.string());
}

}  // namespace

UnfinishedJob::UnfinishedJob(const fs::path& directory, fs::path staging)
    : path_(directory / ".levee-unfinished"), staging_(std::move(staging)) {}

UnfinishedJob::~UnfinishedJob() {
  if (lock_ >= 0) close(lock_);
}

bool UnfinishedJob::Lock() {
  if (lock_ >= 0) return true;
  lock_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (lock_ >= 0 && flock(lock_, LOCK_EX | LOCK_NB) != 0) close(std::exchange(lock_, -1));
  return lock_ >= 0;
}

std::optional<Checkpoint> UnfinishedJob::Find() {
  if (!fs::exists(path_)) return std::nullopt;
  if (!Lock()) throw InvalidInput("it is still running");
  if (!fs::exists(path_ / kManifestFile)) return std::nullopt;
  Checkpoint checkpoint = Checkpoint::Read(path_);
  const bool published = fs::exists(path_ / kPublishedMark);
  for (const auto& [name, size] : checkpoint.file_sizes) {
    const fs::path file = path_ / name;
    if (name.find('/') != std::string::npos || !fs::is_regular_file(fs::symlink_status(file)) ||
        fs::file_size(file) < size ||
        (published && fs::last_write_time(file) > fs::last_write_time(path_ / kPublishedMark)))
      throw InvalidInput(fmt::format("its file {} has been changed or removed", Quoted(name)));
  }
  return checkpoint;
}

void UnfinishedJob::Restore(const Checkpoint& checkpoint) const {
  for (const auto& [name, size] : checkpoint.file_sizes) {
    // A file that has another name is a published result, which has to stay as it is.
    if (fs::hard_link_count(path_ / name) > 1) {
      fs::copy_file(path_ / name, staging_ / name);
      SyncToDisk(staging_ / name);
      fs::rename(staging_ / name, path_ / name);
    }
  }
  fs::remove(path_ / kPublishedMark);
  for (const auto& [name, size] : checkpoint.file_sizes) {
    fs::resize_file(path_ / name, size);
    fs::create_hard_link(path_ / name, staging_ / name);
  }
}

std::map<std::string, uint64_t> UnfinishedJob::MeasureFiles() const {
  std::map<std::string, uint64_t> sizes;
  for (const fs::directory_entry& file : fs::directory_iterator(staging_))
    sizes[file.path().filename()] = file.file_size();
  return sizes;
}

void UnfinishedJob::Save(const Checkpoint& checkpoint) {
  if (lock_ < 0 && !(fs::create_directory(path_) && Lock()))
    throw std::runtime_error("another job has its checkpoints in " + path_.string());
  for (const auto& [name, size] : checkpoint.file_sizes) {
    SyncToDisk(staging_ / name);
    if (std::error_code absent; fs::equivalent(staging_ / name, path_ / name, absent)) continue;
    fs::remove(path_ / name);
    fs::create_hard_link(staging_ / name, path_ / name);
  }
  const fs::path next = path_ / ".next";
  WriteFile(next, checkpoint.Text());
  SyncToDisk(next);
  fs::rename(next, path_ / kManifestFile);
}

void UnfinishedJob::MarkPublished() const {
  if (lock_ >= 0) WriteFile(path_ / kPublishedMark, "");
}

void UnfinishedJob::Discard() {
  if (!Lock()) return;
  fs::remove(path_ / kManifestFile);
  fs::remove_all(path_);
  close(std::exchange(lock_, -1));
}

}  // namespace levee::client
