// Upload: one part of a large event, whose request is open on a stream.
#include <memory>
#include <optional>
#include <string>
#include "server/admission/transfer_limits.h"
#include "server/transport/grpc/calls.h"

namespace levee::server {
namespace {

class UploadCall final : public SingleCall {
 public:
  UploadCall(CallHost& host, LeveeService& service) : SingleCall(host), service_(service) {}

 private:
  void OnStart() override {
    AcceptUploadCall(host_, service_);
    host_.WakeAll();
    ReadRequest(max_message_bytes());
  }

  void OnRequest(grpc::ByteBuffer& message) override {
    const Expected<void> written = WritePart(message);
    message.Clear();
    written ? WriteAndFinish(wire::Serialise(v1::UploadResponse())) : Fail(written.error());
  }

  Expected<void> WritePart(const grpc::ByteBuffer& message) {
    std::string serialised;
    const std::optional<wire::Data> data = wire::Split(message, serialised);
    v1::UploadRequest head;
    if (!data || serialised.size() > kMaxControlBytes || !head.ParseFromString(serialised))
      return Refuse(Reason::kInvalid, "the message is not an UploadRequest of levee.v1");
    return host_.engine().Upload(head.upload_key(), head.offset(), data->pieces);
  }

  LeveeService& service_;
};

}  // namespace

void AcceptUploadCall(CallHost& host, LeveeService& service) {
  std::make_shared<UploadCall>(host, service)->Accept(service, kUpload);
}

}  // namespace levee::server
