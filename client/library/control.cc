#include "client/library/control.h"

#include <grpcpp/channel.h>

#include <utility>

#include <fmt/core.h>
#include "client/library/internal/channel.h"
#include "levee/v1/service.grpc.pb.h"

namespace levee::client {
namespace {

using Stub = v1::Levee::Stub;

void Require(const grpc::Status& status, const ClientOptions& options, const std::string& address) {
  if (!status.ok()) throw ExplainFailure(options, address, status.error_code(), status.error_message());
}

}  // namespace

Control::Control(ClientOptions options, std::string address)
    : options_(std::move(options)),
      address_(std::move(address)),
      channel_(OpenChannel(options_, address_, Health::kIgnored)) {}

template <class Reply, class Method, class Request>
Reply Control::Call(Method method, const Request& request) const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + options_.timeout);
  Reply reply;
  Require((Stub(channel_).*method)(&context, request, &reply), options_, address_);
  return reply;
}

v1::DescribeResponse Control::Describe() const {
  return Call<v1::DescribeResponse>(&Stub::Describe, v1::DescribeRequest());
}

v1::StatusResponse Control::GetStatus() const {
  return Call<v1::StatusResponse>(&Stub::GetStatus, v1::StatusRequest());
}

v1::ListConditionsResponse Control::ListConditions() const {
  return Call<v1::ListConditionsResponse>(&Stub::ListConditions, v1::ListConditionsRequest());
}

v1::ConditionsInfo Control::LoadConditions(const v1::LoadConditionsRequest& request) const {
  const v1::LoadConditionsResponse response = OfferConditions(request);
  if (response.missing().empty()) return response.set();
  throw CallError(grpc::StatusCode::FAILED_PRECONDITION,
                  "the server lacks the contents of " + response.missing(0) + "; load the set again");
}

v1::LoadConditionsResponse Control::OfferConditions(const v1::LoadConditionsRequest& request) const {
  return Call<v1::LoadConditionsResponse>(&Stub::LoadConditions, request);
}

void Control::RetireConditions(const std::string& name) const {
  v1::RetireConditionsRequest request;
  request.set_name(name);
  Call<v1::RetireConditionsResponse>(&Stub::RetireConditions, request);
}

v1::ListCapturesResponse Control::ListCaptures(const v1::ListCapturesRequest& request) const {
  return Call<v1::ListCapturesResponse>(&Stub::ListCaptures, request);
}

v1::ReadCaptureResponse Control::ReadCapture(const std::string& id) const {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + options_.timeout);
  v1::ReadCaptureRequest request;
  request.set_id(id);
  Stub stub(channel_);
  const auto reader = stub.ReadCapture(&context, request);
  v1::ReadCaptureResponse whole;
  for (v1::ReadCaptureResponse part; reader->Read(&part);) {
    whole.mutable_capture()->append(part.capture());
    whole.mutable_conditions()->append(part.conditions());
    if (whole.capture().size() + whole.conditions().size() > options_.max_response_bytes) {
      throw CallError(
          grpc::StatusCode::RESOURCE_EXHAUSTED,
          fmt::format("the capture has more than the {} bytes that this client takes", options_.max_response_bytes));
    }
  }
  Require(reader->Finish(), options_, address_);
  return whole;
}

}  // namespace levee::client
