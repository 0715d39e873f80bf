#include "client/cli/sets/upload.h"

#include <grpcpp/support/status_code_enum.h>

#include <algorithm>
#include <utility>

#include "client/library/internal/response.h"
#include "server/conditions/files.h"

namespace levee::client {

SetUpload::SetUpload(const std::filesystem::path& directory) {
  server::ConditionsSource source = server::ReadConditionsToLoad(directory);
  if (const auto csv = source.files.find(server::kIntervalsFile); csv != source.files.end()) {
    server::Intervals(csv->second, server::ConditionsFileNames(), source.files).OpenFiles([&](const std::string& path) {
      return files_[path] = server::FileInDirectory(directory, path);
    });
  }
  for (auto& [name, text] : source.files) {
    usual_bytes_ += text.size();
    files_[name] = server::KeepInMemory(std::move(text));
  }
}

v1::ConditionsInfo SetUpload::LoadOnto(const Control& server, v1::LoadConditionsRequest request) const {
  constexpr uint64_t kOverheadBytes = 64 << 10;  // This is room for the names of a plain set's files.
  constexpr uint64_t kMaxPartsBytes = 8 << 20;
  const v1::Limits limits = server.Describe().limits();
  const bool has_intervals = files_.contains(server::kIntervalsFile);
  const bool takes_hashes = limits.max_conditions_file_bytes() > 0;
  if (has_intervals && !takes_hashes)
    throw CallError(grpc::StatusCode::FAILED_PRECONDITION, "this server is too old to take a set with intervals");
  if (!has_intervals && (!takes_hashes || usual_bytes_ + kOverheadBytes <= limits.max_message_bytes())) {
    for (const auto& [path, file] : files_) (*request.mutable_files())[path] = file->read();
    return server.LoadConditions(request);
  }
  for (const auto& [path, file] : files_) (*request.mutable_file_hashes())[path] = file->hash;
  const v1::LoadConditionsResponse first = server.OfferConditions(request);
  if (first.missing().empty()) return first.set();
  SendFiles(server, first, std::clamp(limits.max_message_bytes() / 2, kOverheadBytes, kMaxPartsBytes));
  return server.LoadConditions(request);
}

void SetUpload::SendFiles(const Control& server, const v1::LoadConditionsResponse& wanted, size_t message_bytes) const {
  constexpr size_t kBytesPerPart = 128;
  v1::LoadConditionsRequest message;
  size_t bytes = 0;
  for (const std::string& path : wanted.missing()) {
    const auto file = files_.find(path);
    if (file == files_.end()) ThrowMalformed("it asks for a file that the set does not have");
    const std::string text = file->second->read();
    size_t offset = 0;
    do {
      v1::ConditionsFilePart& part = *message.add_parts();
      part.set_hash(file->second->hash);
      part.set_size(text.size());
      part.set_offset(offset);
      part.set_data(text.substr(offset, message_bytes - bytes));
      offset += part.data().size();
      bytes += part.data().size() + kBytesPerPart;
      if (bytes < message_bytes) continue;
      server.OfferConditions(std::exchange(message, {}));
      bytes = 0;
    } while (offset < text.size());
  }
  if (!message.parts().empty()) server.OfferConditions(message);
}

}  // namespace levee::client
