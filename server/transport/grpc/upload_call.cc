// Serves Upload and UploadStream, which bring parts of a large event whose request is open on a stream.
#include <memory>
#include <optional>
#include <string>
#include "server/admission/transfer_limits.h"
#include "server/transport/grpc/calls.h"

namespace levee::server {
namespace {

class UploadCall final : public Call {
 public:
  UploadCall(CallHost& host, LeveeService& service, LeveeMethod method)
      : Call(host), service_(service), method_(method) {}

 private:
  void OnStart() override {
    std::make_shared<UploadCall>(host_, service_, method_)->Accept(service_, method_);
    ReadPart();
  }

  void ReadPart() {
    host_.WakeAll();
    ExpectMessage(max_message_bytes());
    Read(max_message_bytes());
  }

  void OnMessage(const Message& message) override {
    ExpectNoMessage();
    if (!message) return Finish(StatusOf(message.error()));
    if (*message != nullptr) {
      const Expected<void> written = WritePart(**message);
      (*message)->Clear();
      if (!written) return Finish(StatusOf(written.error()));
      if (method_ == kUploadStream) return ReadPart();
    }
    WriteAndFinish(wire::Serialise(v1::UploadResponse()));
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
  const LeveeMethod method_;
};

}  // namespace

void AcceptUploadCalls(CallHost& host, LeveeService& service) {
  for (const LeveeMethod method : {kUpload, kUploadStream})
    std::make_shared<UploadCall>(host, service, method)->Accept(service, method);
}

}  // namespace levee::server
