// Control makes the calls that ask about one server, or change it.
#pragma once

#include <memory>
#include <string>

#include "client/library/options.h"
#include "client/library/result.h"
#include "levee/v1/levee.pb.h"

namespace levee::client {

// Each call waits for its answer, is tried once, and throws CallError. They work while the server is not ready.
class Control {
 public:
  // Takes TLS and the timeout from `options`.
  Control(ClientOptions options, std::string address);

  const std::string& address() const { return address_; }
  void set_timeout(std::chrono::milliseconds timeout) { options_.timeout = timeout; }

  v1::DescribeResponse Describe() const;
  v1::StatusResponse GetStatus() const;
  v1::ListConditionsResponse ListConditions() const;

  // A server allows the calls below only to its administrators, such as callers on a Unix socket or with a certificate
  // that it names.
  v1::ConditionsInfo LoadConditions(const v1::LoadConditionsRequest& request) const;
  // Makes the same call, and also answers if files are missing or only parts were sent.
  v1::LoadConditionsResponse OfferConditions(const v1::LoadConditionsRequest& request) const;
  void RetireConditions(const std::string& name) const;
  v1::ListCapturesResponse ListCaptures(const v1::ListCapturesRequest& request) const;
  // Returns the capture with all its parts joined.
  v1::ReadCaptureResponse ReadCapture(const std::string& id) const;

 private:
  template <class Reply, class Method, class Request>
  Reply Call(Method method, const Request& request) const;

  ClientOptions options_;
  std::string address_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace levee::client
