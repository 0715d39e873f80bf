// Serves Process, which has one request in one message, and its answer in another.
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include "server/admission/transfer_limits.h"
#include "server/transport/grpc/calls.h"
#include "server/transport/messages.h"

namespace levee::server {
namespace {

class UnaryCall final : public SingleCall {
 public:
  UnaryCall(CallHost& host, LeveeService& service) : SingleCall(host), service_(service) {}

 private:
  void OnStart() override {
    AcceptUnaryCall(host_, service_);
    ReadRequest(max_message_bytes(), /*brings_events=*/true);
  }

  void OnRequest(grpc::ByteBuffer& message) override {
    Submit(Receive(message), [this](const std::shared_ptr<const Reply>& reply) {
      v1::ProcessResponse head = HeadOf(*reply);
      head.set_id(id_);
      WriteAndFinish(wire::Encode(head, {wire::Lend(reply->bytes(), reply)}));
    });
  }

  Expected<Reservation> Receive(grpc::ByteBuffer& message) {
    v1::ProcessRequest head;
    const Expected<wire::Data> data = DecodeRequest(host_.engine(), message, head);
    LEVEE_RETURN_IF_REFUSED(data);
    if (head.more())
      return host_.engine().Reject(head.pipeline(), {Reason::kInvalid, "a request in chunks needs ProcessStream"});
    id_ = head.id();
    RequestSpec spec = SpecOf(head);
    spec.data_bytes = data->size;
    spec.max_response_bytes = MaxMessageDataBytes(config());
    Expected<Reservation> reservation = host_.Admit(caller(), spec);
    LEVEE_RETURN_IF_REFUSED(reservation);
    for (const wire::Bytes piece : data->pieces) LEVEE_RETURN_IF_REFUSED(reservation->Write(piece));
    return reservation;
  }

  LeveeService& service_;
  uint64_t id_ = 0;
};

}  // namespace

void AcceptUnaryCall(CallHost& host, LeveeService& service) {
  std::make_shared<UnaryCall>(host, service)->Accept(service, kProcess);
}

Expected<wire::Data> DecodeRequest(Engine& engine, grpc::ByteBuffer& message, v1::ProcessRequest& head) {
  std::string serialised;
  std::optional<wire::Data> data = wire::Split(message, serialised);
  message.Clear();
  if (const Expected<void> size = CheckHeadSize(serialised.size(), engine.config()); !size)
    return engine.Reject("", size.error());
  if (data && head.ParseFromString(serialised)) return std::move(*data);
  return engine.Reject("", {Reason::kInvalid, "the message is not a ProcessRequest of levee.v1"});
}

}  // namespace levee::server
