#include "server/conditions/stored_file.h"

#include <fcntl.h>

#include <array>
#include <cstdlib>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>
#include "server/base/host.h"

namespace levee::server {
namespace {

// Unlike /tmp, /var/tmp is on a disk on nearly every host.
std::string SpoolDirectory() {
  const char* given = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe)
  return given != nullptr && *given != '\0' ? given : "/var/tmp";
}

[[noreturn]] void ThrowSpoolError() {
  const int cause = errno;
  throw std::system_error(
      cause, std::generic_category(),
      "cannot keep the files of conditions in " + SpoolDirectory() + " (TMPDIR names another place)");
}

Descriptor OpenSpoolFile() {
  std::string path = SpoolDirectory() + "/levee-conditions-XXXXXX";
  Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file.valid() || unlink(path.c_str()) != 0) ThrowSpoolError();
  return file;
}

}  // namespace

std::string FileHashOf(std::string_view contents) { return Sha256(std::array{contents}); }

StoredFilePtr KeepInMemory(std::string contents) {
  std::string hash = FileHashOf(contents);
  return std::make_shared<const StoredFile>(
      StoredFile{std::move(hash), contents.size(), [kept = std::move(contents)] { return kept; }});
}

uint64_t TextBytesOf(const StoredFiles& files) {
  uint64_t bytes = 0;
  for (const auto& [name, file] : files) bytes += file->size;
  return bytes;
}

ConditionsFiles ContentsOf(const StoredFiles& files) {
  ConditionsFiles contents;
  for (const auto& [name, file] : files) contents.emplace(name, file->read());
  return contents;
}

Spool::Range::~Range() {
  const MutexLock lock(spool_->mutex_);
  spool_->free_.Free(place_.offset, place_.size);
}

void Spool::Range::Write(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(place_.offset + offset));
    if (written <= 0) ThrowSpoolError();
    bytes.remove_prefix(written);
    offset += written;
  }
}

std::string Spool::Range::Read() const {
  std::string contents(place_.size, '\0');
  for (size_t done = 0; done < contents.size();) {
    const ssize_t got =
        pread(descriptor_, contents.data() + done, contents.size() - done, static_cast<off_t>(place_.offset + done));
    if (got <= 0) ThrowSpoolError();
    done += got;
  }
  return contents;
}

std::shared_ptr<const Spool::Range> Spool::Take(uint64_t bytes) {
  const MutexLock lock(mutex_);
  if (!file_.valid()) file_ = OpenSpoolFile();
  const std::optional<uint64_t> offset = free_.Take(bytes);
  if (!offset) {
    throw std::runtime_error(
        fmt::format("the files of all sets' intervals pass the limit of {} GiB; drop old intervals", kMaxBytes >> 30));
  }
  return std::make_shared<const Range>(shared_from_this(), file_.get(), Extent{*offset, bytes});
}

StoredFilePtr Spool::Keep(std::string hash, std::string_view contents) {
  std::shared_ptr<const Range> range = Take(contents.size());
  range->Write(0, contents);
  return FileIn(std::move(range), std::move(hash));
}

StoredFilePtr FileIn(std::shared_ptr<const Spool::Range> range, std::string hash) {
  return std::make_shared<const StoredFile>(
      StoredFile{std::move(hash), range->size(), [kept = std::move(range)] { return kept->Read(); }});
}

}  // namespace levee::server
