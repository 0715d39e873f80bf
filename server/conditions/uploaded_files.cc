#include "server/conditions/uploaded_files.h"

#include <chrono>
#include <utility>

#include <fmt/core.h>
#include "common/invalid_input.h"
#include "common/text/numbers.h"
#include "server/conditions/files.h"

namespace levee::server {
namespace {

// Files that no load has claimed in this time belong to one that was given up.
constexpr std::chrono::minutes kUploadLifetime{10};
constexpr size_t kMaxUploadedFiles = 2 * Intervals::kMaxRows;
constexpr size_t kHashDigits = 64;

}  // namespace

void UploadedFiles::Add(const FilePart& part, Spool& spool, TextPool& text) {
  if (const Clock::time_point before = std::exchange(added_at_, Clock::now()); added_at_ - before > kUploadLifetime)
    by_hash_.clear();
  if (part.hash.size() != kHashDigits) throw InvalidInput(Quoted(part.hash) + " is no SHA-256 in hex");
  if (part.size > kMaxConditionsFileBytes)
    throw InvalidInput(fmt::format("a file has {} bytes, and the limit is {}", part.size, kMaxConditionsFileBytes));
  if (by_hash_.size() >= kMaxUploadedFiles)
    throw InvalidInput(fmt::format("{} files wait for a load already, which is the limit", kMaxUploadedFiles));
  if (Find(part.hash)) return;
  Upload upload = std::move(by_hash_[part.hash]);
  by_hash_.erase(part.hash);
  if (part.offset == 0) upload = {spool.Take(part.size)};
  if (part.offset != upload.written || part.data.size() > upload.range->size() - upload.written)
    throw InvalidInput(
        fmt::format("the part at offset {} does not continue the file {}", part.offset, Quoted(part.hash)));
  upload.range->Write(part.offset, part.data);
  upload.written += part.data.size();
  if (upload.written == upload.range->size()) {
    const TextPool::Charge charge = text.Take(upload.written);
    if (FileHashOf(upload.range->Read()) != part.hash)
      throw InvalidInput("the file that was sent as " + Quoted(part.hash) +
                         " has another hash; did it change meanwhile?");
    upload.file = FileIn(upload.range, part.hash);
  }
  by_hash_.emplace(part.hash, std::move(upload));
}

StoredFilePtr UploadedFiles::Find(const std::string& hash) const {
  const auto found = by_hash_.find(hash);
  return found == by_hash_.end() ? nullptr : found->second.file;
}

}  // namespace levee::server
