// A set that is too large for one message is sent ahead, file by file, and then loaded by the files' hashes.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "server/base/clock.h"
#include "server/conditions/text_pool.h"

namespace levee::server {

struct FilePart {
  std::string hash;  // The hash and the size are those of the whole file.
  uint64_t size = 0;
  uint64_t offset = 0;
  std::string_view data;
};

// One thread at a time uses this class.
class UploadedFiles {
 public:
  // The parts of a file come in order. Throws InvalidInput, or what the spool and the pool throw.
  void Add(const FilePart& part, Spool& spool, TextPool& text);
  // Returns null unless the whole file has arrived.
  StoredFilePtr Find(const std::string& hash) const;
  void Forget(const std::string& hash) { by_hash_.erase(hash); }

 private:
  struct Upload {
    std::shared_ptr<const Spool::Range> range;
    uint64_t written = 0;
    StoredFilePtr file;
  };

  std::map<std::string, Upload> by_hash_;
  Clock::time_point added_at_;
};

}  // namespace levee::server
