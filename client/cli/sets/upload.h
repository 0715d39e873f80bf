// Loads a directory of conditions onto servers.
#pragma once

#include <filesystem>
#include <string>

#include "client/library/control.h"
#include "server/conditions/stored_file.h"

namespace levee::client {

// A small plain set goes in one message. Of any other, a server gets only the files that it lacks, so appending an
// interval sends little more than that interval's file.
class SetUpload {
 public:
  // Reads and hashes the set. Throws InvalidInput.
  explicit SetUpload(const std::filesystem::path& directory);

  // `request` has all but the files. Throws CallError.
  v1::ConditionsInfo LoadOnto(const Control& server, v1::LoadConditionsRequest request) const;

 private:
  void SendFiles(const Control& server, const v1::LoadConditionsResponse& wanted, size_t message_bytes) const;

  server::StoredFiles files_;  // The keys are paths in the set.
  uint64_t usual_bytes_ = 0;   // The files that lie under their usual names have this size together.
};

}  // namespace levee::client
