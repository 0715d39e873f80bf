#include "client/library/internal/stripes.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <future>
#include <optional>
#include <vector>
#include "client/library/internal/blocking_call.h"
#include "levee/v1/levee.pb.h"
#include "proto/wire.h"

namespace levee::client {
namespace {

// Gives each connection a thread and a call. `move` also gets the connection's index.
bool OnEachConnection(const ProcessCall& call, const char* method,
                      const std::function<bool(BlockingCall&, size_t)>& move) {
  std::vector<std::future<bool>> stripes;
  for (size_t index = 0; index < call.stripe_channels.size(); ++index) {
    stripes.push_back(std::async(std::launch::async, [&, index] {
      BlockingCall stripe(call.stripe_channels[index], call.deadline);
      return stripe.Open(method) && move(stripe, index) && stripe.Finish().ok();
    }));
  }
  return std::ranges::all_of(stripes, [](std::future<bool>& stripe) { return stripe.get(); });
}

}  // namespace

// Each connection takes the next chunk when it has room for one, so a slow connection carries less.
bool UploadStripes(const ProcessCall& call, const std::string& key) {
  const Event& event = call.events.pieces().front();
  std::atomic<size_t> next = 0;
  return OnEachConnection(call, wire::kUploadStreamMethod, [&](BlockingCall& stripe, size_t /*index*/) {
    v1::UploadRequest part;
    part.set_upload_key(key);
    for (size_t at = 0; (at = next.fetch_add(kChunkBytes)) < event.bytes.size();) {
      part.set_offset(at);
      const auto bytes = event.bytes.subspan(at, std::min(kChunkBytes, event.bytes.size() - at));
      if (stripe.Write(wire::Encode(part, {wire::Lend(bytes, event.owner)}))) continue;
      next = event.bytes.size();  // The other connections need not go on.
      return false;
    }
    return stripe.EndWrites();
  });
}

bool DownloadStripes(const ProcessCall& call, const std::string& key, std::span<std::byte> answer) {
  const auto start_of = [&](size_t index) { return answer.size() * index / call.stripe_channels.size(); };
  return OnEachConnection(call, wire::kDownloadMethod, [&](BlockingCall& stripe, size_t index) {
    std::span<std::byte> rest = answer.subspan(start_of(index), start_of(index + 1) - start_of(index));
    v1::DownloadRequest request;
    request.set_download_key(key);
    request.set_offset(start_of(index));
    request.set_size(rest.size());
    if (!stripe.Write(wire::Serialise(request))) return false;
    stripe.EndWrites();
    for (grpc::ByteBuffer message; !rest.empty() && stripe.Read(message);) {
      v1::DownloadResponse head;
      const std::optional<wire::Data> data = wire::Decode(message, head);
      if (!data || data->size > rest.size()) return false;
      data->CopyTo(rest.data());
      rest = rest.subspan(data->size);
    }
    return rest.empty();
  });
}

}  // namespace levee::client
