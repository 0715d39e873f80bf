// Serves Download, which sends one stripe of a large answer that a stream holds open.
#include <algorithm>
#include <memory>
#include "server/admission/transfer_limits.h"
#include "server/transport/grpc/calls.h"

namespace levee::server {
namespace {

class DownloadCall final : public SingleCall {
 public:
  DownloadCall(CallHost& host, LeveeService& service) : SingleCall(host), service_(service) {}

 private:
  void OnStart() override {
    AcceptDownloadCall(host_, service_);
    ReadRequest(kMaxControlBytes);
  }

  void OnRequest(grpc::ByteBuffer& message) override {
    if (!wire::Parse(message, rest_))
      return Fail({Reason::kInvalid, "the message is not a DownloadRequest of levee.v1"});
    WriteChunk();
  }

  void WriteChunk() {
    host_.WakeAll();
    const Expected<std::shared_ptr<const Reply>> reply = host_.engine().downloads().Read(rest_.download_key());
    if (!reply) return Fail(reply.error());
    const wire::Bytes bytes = (*reply)->bytes();
    if (rest_.offset() > bytes.size() || rest_.size() > bytes.size() - rest_.offset())
      return Fail({Reason::kInvalid, fmt::format("the stripe passes the end of the answer, at {}", bytes.size())});
    const wire::Bytes chunk = bytes.subspan(rest_.offset(), std::min<uint64_t>(rest_.size(), kChunkBytes));
    rest_.set_offset(rest_.offset() + chunk.size());
    rest_.set_size(rest_.size() - chunk.size());
    const grpc::ByteBuffer message = wire::Encode(v1::DownloadResponse(), {wire::Lend(chunk, *reply)});
    if (rest_.size() == 0) return WriteAndFinish(message);
    Write(message, [this](bool ok) {
      if (ok) WriteChunk();
    });
  }

  LeveeService& service_;
  v1::DownloadRequest rest_;  // The request is advanced as chunks go out, so it names what is left to send.
};

}  // namespace

void AcceptDownloadCall(CallHost& host, LeveeService& service) {
  std::make_shared<DownloadCall>(host, service)->Accept(service, kDownload);
}

}  // namespace levee::server
