// The client library against a scripted server, which misbehaves on cue.
#include <gmock/gmock.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <latch>
#include <thread>

#include <algorithm>
#include <chrono>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <span>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>
#include "client/library/client.h"
#include "levee/v1/service.grpc.pb.h"
#include "proto/wire.h"
#include "tests/client/scratch.h"

namespace levee::client {
namespace {

using grpc::StatusCode;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using namespace std::chrono_literals;

void AddData(v1::ProcessResponse& response, const std::string& bytes, v1::Range& range) {
  range.set_offset(response.data().size());
  range.set_size(bytes.size());
  response.mutable_data()->append(bytes).append((8 - bytes.size() % 8) % 8, '\0');
  response.set_data_size(response.data().size());
}

void AddTable(v1::ProcessResponse& response, const char* name, const std::vector<uint32_t>& offsets,
              const std::vector<const char*>& columns, const std::string& values) {
  v1::Table& table = *response.add_tables();
  table.set_name(name);
  table.set_rows(offsets.back());
  AddData(response, testing::BytesOf(offsets), *table.mutable_offsets());
  for (const char* column_name : columns) {
    v1::Column& column = *table.add_columns();
    column.set_name(column_name);
    column.set_type(v1::DATA_TYPE_UINT8);
    AddData(response, values, *column.mutable_values());
  }
}

// Every event is ok, and its bytes are the rows of the table "echo".
v1::ProcessResponse Echo(const v1::ProcessRequest& request) {
  v1::ProcessResponse response;
  response.set_event_count(request.event_sizes_size());
  std::vector<uint32_t> each{0};
  std::vector<uint32_t> bytes{0};
  for (const uint64_t size : request.event_sizes()) {
    each.push_back(each.back() + 1);
    bytes.push_back(bytes.back() + size);
  }
  AddTable(response, "events", each, {"status", "n_errors"}, std::string(each.back(), '\0'));
  AddTable(response, "errors", std::vector<uint32_t>(each.size()), {"kind"}, "");
  AddTable(response, "echo", bytes, {"byte"}, request.data());
  return response;
}

struct Call {
  grpc::ServerContext& context;
  const v1::ProcessRequest& request;
  v1::ProcessResponse& response;  // The echo, unless the script changes it.
  int number;                     // From 0.
};

class ScriptedServer : public v1::Levee::Service {
 public:
  using Script = std::function<grpc::Status(const Call&)>;
  static constexpr int kMaxMessageBytes = 1 << 20;

  explicit ScriptedServer(Script script = [](const Call&) { return grpc::Status::OK; }) : script_(std::move(script)) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address(), grpc::InsecureServerCredentials()).RegisterService(this);
    builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
    server_ = builder.BuildAndStart();
  }
  ~ScriptedServer() override { server_->Shutdown(std::chrono::system_clock::now()); }

  std::string address() const { return "unix:" + (directory_.path() / "socket").string(); }
  int calls() const { return calls_; }
  void SetReady(bool ready) const { server_->GetHealthCheckService()->SetServingStatus(ready); }

 private:
  grpc::Status Process(grpc::ServerContext* context, const v1::ProcessRequest* request,
                       v1::ProcessResponse* response) override {
    *response = Echo(*request);
    return script_({*context, *request, *response, calls_++});
  }

  grpc::Status ProcessStream(grpc::ServerContext* context,
                             grpc::ServerReaderWriter<v1::ProcessResponse, v1::ProcessRequest>* stream) override {
    v1::ProcessRequest request;
    stream->Read(&request);
    for (v1::ProcessRequest chunk; stream->Read(&chunk);) request.mutable_data()->append(chunk.data());
    v1::ProcessResponse response;
    grpc::Status status = Process(context, &request, &response);
    if (!status.ok()) return status;
    v1::ProcessResponse rest;
    rest.set_data(response.data().substr(3));
    response.mutable_data()->resize(3);
    response.set_more(true);
    stream->Write(response);
    stream->Write(rest);
    return status;
  }

  testing::TempDir directory_;
  Script script_;
  std::atomic<int> calls_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

Event EventOf(const std::string& text, uint64_t number = 0) {
  return {{.event = number}, std::as_bytes(std::span(text))};
}

std::string EchoOf(const Result& result) {
  if (result.call_error() != nullptr) return result.call_error()->what();
  const std::span<const uint8_t> bytes = result.table("echo").values<uint8_t>("byte");
  return {bytes.begin(), bytes.end()};
}

Result SendOne(ClientOptions options, const std::string& text = "event") {
  Client client(std::move(options));
  return client.Open({"echo"}).Submit(EventOf(text)).get();
}

TEST(Library, EventsFromManyThreadsGetTheirOwnAnswerOnce) {
  const ScriptedServer server;
  std::vector<std::atomic<int>> answers(4000);
  const auto text_of = [](uint64_t number) { return std::string(number * 7 % 9000, 'x') + std::to_string(number); };
  {
    Client client({.servers = {server.address()}, .batch_bytes = 200'000, .max_bytes_in_flight = 1 << 20});
    const Submitter submitter = client.Open({"echo"});
    std::vector<std::jthread> threads;
    for (uint64_t first = 0; first < 4; ++first) {
      threads.emplace_back([&, first] {
        for (uint64_t number = first; number < answers.size(); number += 4) {
          submitter.Submit(EventOf(text_of(number), number), [&](const Result& result) {
            answers[result.id().event] += EchoOf(result) == text_of(result.id().event) ? 1 : 100;
          });
        }
      });
    }
  }
  EXPECT_EQ(std::ranges::count(answers, 1, [](const auto& count) { return count.load(); }), answers.size());
}

TEST(Library, TheFirstEventLeavesAtOnceAndThoseBehindItShareBatches) {
  std::latch first_arrived(1);
  std::latch others_arrived(3);
  const ScriptedServer server([&](const Call& call) {
    EXPECT_EQ(call.request.event_sizes_size(), call.number == 0 ? 1 : 10);
    (call.number == 0 ? first_arrived : others_arrived).count_down();
    others_arrived.wait();
    return grpc::Status::OK;
  });
  Client client({.servers = {server.address()}, .batch_events = 10, .batch_delay = 50s});
  const Submitter submitter = client.Open({"echo"});
  for (int i = 0; i < 31; ++i) {
    submitter.Submit(EventOf("a"), [](const Result& result) { EXPECT_EQ(EchoOf(result), "a"); });
    first_arrived.wait();
  }
  client.Wait();
  EXPECT_EQ(server.calls(), 4);
}

TEST(Library, ASlowServerMakesASlowJobAndNotAFailedOne) {
  std::mutex one_at_a_time;
  const ScriptedServer server([&](const Call& call) {
    const std::lock_guard lock(one_at_a_time);
    std::this_thread::sleep_for(call.request.event_sizes_size() * 250us);
    return grpc::Status::OK;
  });
  std::atomic<int> answered = 0;
  Client client({.servers = {server.address()}, .timeout = 3s});
  const Submitter submitter = client.Open({"echo"});
  for (int i = 0; i < 16'000; ++i)
    submitter.Submit(EventOf("a"), [&](const Result& result) { answered += result.call_error() == nullptr ? 1 : 0; });
  client.Wait();
  EXPECT_EQ(answered, 16'000);
}

TEST(Library, AnEventBeyondOneMessageGoesInChunks) {
  const ScriptedServer server;
  for (const size_t size : {3 << 20, 9 << 20}) {
    const std::string text = "<" + std::string(size, 'x') + ">";
    EXPECT_TRUE(EchoOf(SendOne({.servers = {server.address()}}, text)) == text);
  }
}

TEST(Library, AnEventThatIsTooLargeFailsAlone) {
  const ScriptedServer server([](const Call& call) {
    if (call.request.data().find('!') == std::string::npos) return grpc::Status::OK;
    call.context.AddTrailingMetadata("levee-refusal", "too_large");
    return grpc::Status(StatusCode::RESOURCE_EXHAUSTED, "too large");
  });
  Client client({.servers = {server.address()}});
  const Submitter submitter = client.Open({"echo"});
  std::vector<std::future<Result>> results;
  for (int i = 0; i < 100; ++i) results.push_back(submitter.Submit(EventOf(i == 70 ? "!" : "a")));
  for (int i = 0; i < 100; ++i) EXPECT_EQ(EchoOf(results[i].get()), i == 70 ? "too large" : "a");
}

TEST(Library, AnArrayIsAnsweredInRangesThatCoverItOnce) {
  const ScriptedServer server([](const Call& call) {
    if (call.request.data().find('!') == std::string::npos) return grpc::Status::OK;
    call.context.AddTrailingMetadata("levee-refusal", "too_large");
    return grpc::Status(StatusCode::RESOURCE_EXHAUSTED, "too large");
  });
  constexpr size_t kEvents = 5000;
  constexpr size_t kRefused = 4321;
  const auto text_of = [](size_t event) { return event == kRefused ? "!!!!" : std::to_string(1000 + event); };
  std::string array;
  for (size_t event = 0; event < kEvents; ++event) array += text_of(event);

  std::vector<std::string> answers(kEvents);
  const auto note = [&](const ResultRange& range) {
    for (size_t event = 0; event < range.size(); ++event) {
      EXPECT_EQ(range.at(event).id().run, 7);
      EXPECT_EQ(range.at(event).id().event, 50 + range.first() + event);
      answers.at(range.first() + event) += EchoOf(range.at(event));
    }
    if (range.call_error() != nullptr) return;
    const std::span<const uint8_t> rows = range.table("echo").values<uint8_t>("byte");
    EXPECT_EQ(std::string(rows.begin(), rows.end()), array.substr(4 * range.first(), 4 * range.size()));
    EXPECT_EQ(range.offsets("echo").back(), rows.size());
  };
  Client client({.servers = {server.address()}, .batch_bytes = 6000});
  const Submitter submitter = client.Open({"echo"});
  submitter.SubmitArray({{.run = 7, .event = 50}, 4, std::as_bytes(std::span(array))}, note);
  client.Wait();
  for (size_t event = 0; event < kEvents; ++event)
    ASSERT_EQ(answers[event], event == kRefused ? "too large" : text_of(event));
  EXPECT_THROW(submitter.SubmitArray({{}, 3, std::as_bytes(std::span(array))}, note), std::invalid_argument);
}

TEST(Library, ABusyServerIsAskedAgainAfterItsHint) {
  const ScriptedServer server([](const Call& call) {
    if (call.number > 0) return grpc::Status::OK;
    call.context.AddTrailingMetadata(wire::kRetryTrailer, "100");
    return grpc::Status(StatusCode::RESOURCE_EXHAUSTED, "busy");
  });
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(EchoOf(SendOne({.servers = {server.address()}})), "event");
  EXPECT_GE(std::chrono::steady_clock::now() - start, 100ms);
  EXPECT_EQ(server.calls(), 2);
}

TEST(Library, AWrongRequestIsNotSentAgain) {
  const ScriptedServer server([](const Call&) { return grpc::Status(StatusCode::INVALID_ARGUMENT, "no such table"); });
  const Result result = SendOne({.servers = {server.address()}});
  EXPECT_THAT([&] { result.status(); }, ThrowsMessage<CallError>(HasSubstr("no such table")));
  EXPECT_EQ(server.calls(), 1);
}

TEST(Library, AServerThatHangsLeavesTimeForAnother) {
  std::atomic<int> calls = 0;
  const auto first_hangs = [&](const Call& call) {
    if (calls++ > 0) return grpc::Status::OK;
    while (!call.context.IsCancelled()) std::this_thread::sleep_for(10ms);
    return grpc::Status::CANCELLED;
  };
  const ScriptedServer one(first_hangs);
  const ScriptedServer other(first_hangs);
  EXPECT_EQ(EchoOf(SendOne({.servers = {one.address(), other.address()}, .timeout = 4500ms})), "event");
  EXPECT_EQ(one.calls(), 1);
  EXPECT_EQ(other.calls(), 1);
}

TEST(Library, ASlowBatchGetsAllTheTimeThatIsLeft) {
  const auto slow = [](const Call&) {
    std::this_thread::sleep_for(2200ms);
    return grpc::Status::OK;
  };
  const ScriptedServer one(slow);
  const ScriptedServer other(slow);
  EXPECT_EQ(EchoOf(SendOne({.servers = {one.address(), other.address()}, .timeout = 6s})), "event");
}

TEST(Library, ACallThatGrpcShedsIsSentAgainAsItWas) {
  const ScriptedServer server([](const Call& call) {
    return call.number < 3 ? grpc::Status(StatusCode::RESOURCE_EXHAUSTED, "Buffers full") : grpc::Status::OK;
  });
  EXPECT_EQ(EchoOf(SendOne({.servers = {server.address()}})), "event");
}

TEST(Library, SmallEventsDoNotKeepALargeOneOut) {
  const ScriptedServer server;
  Client client({.servers = {server.address()}, .batch_events = 1, .max_bytes_in_flight = 10'000});
  const Submitter submitter = client.Open({"echo"});
  const std::jthread flow([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) submitter.Submit(EventOf("small"), [](const Result&) {});
  });
  while (server.calls() < 100) std::this_thread::yield();
  const std::string large(20'000, 'x');
  EXPECT_TRUE(EchoOf(submitter.Submit(EventOf(large)).get()) == large);
}

TEST(Library, OnlyServersThatAreReadyGetEvents) {
  const ScriptedServer one;
  const ScriptedServer other;
  other.SetReady(false);
  Client client({.servers = {one.address(), other.address()}});
  const Submitter submitter = client.Open({"echo"});
  for (int i = 0; i < 20; ++i) ASSERT_EQ(EchoOf(submitter.Submit(EventOf("a")).get()), "a");
  EXPECT_EQ(other.calls(), 0);
  other.SetReady(true);
  while (other.calls() < 10) ASSERT_EQ(EchoOf(submitter.Submit(EventOf("a")).get()), "a");
  EXPECT_GT(one.calls(), 20);
}

TEST(Library, WithoutAServerTheResultNamesTheCause) {
  const testing::TempDir directory;
  const Result result = SendOne({.servers = {"unix:" + (directory.path() / "nobody").string()}, .timeout = 1s});
  ASSERT_NE(result.call_error(), nullptr);
  EXPECT_EQ(result.call_error()->code(), StatusCode::DEADLINE_EXCEEDED);
  EXPECT_THAT(result.call_error()->what(), HasSubstr("nothing listens there"));
}

TEST(Library, AMalformedAnswerIsAnErrorAndIsNeverRead) {
  using Response = v1::ProcessResponse;
  static constexpr auto kEcho = [](Response& r) { return r.mutable_tables(2)->mutable_columns(0); };
  const std::vector<void (*)(Response&)> faults{
      [](Response& r) { r.set_event_count(2); },
      [](Response& r) { r.set_data_size(r.data_size() - 1); },
      [](Response& r) { r.set_data_size(r.data_size() + 1); },
      [](Response& r) { r.mutable_tables()->SwapElements(0, 1); },
      [](Response& r) { r.mutable_tables(2)->set_rows(6); },
      [](Response& r) { r.mutable_tables(2)->set_name("../echo"); },
      [](Response& r) { r.mutable_data()->at(r.tables(0).columns(0).values().offset()) = 4; },
      [](Response& r) { r.mutable_tables(1)->mutable_columns(0)->set_type(v1::DATA_TYPE_FLOAT32); },
      [](Response& r) { kEcho(r)->mutable_values()->set_offset(UINT64_MAX - 2); },
      [](Response& r) { kEcho(r)->set_type(v1::DATA_TYPE_UNSPECIFIED); },
      [](Response& r) { kEcho(r)->set_type(v1::DATA_TYPE_FLOAT64); }};
  const ScriptedServer server([&](const Call& call) {
    faults.at(call.number)(call.response);
    return grpc::Status::OK;
  });
  for (size_t i = 0; i < faults.size(); ++i) {
    EXPECT_THAT(EchoOf(SendOne({.servers = {server.address()}})), HasSubstr("answer is malformed")) << "fault " << i;
  }
}

TEST(Library, WrongNamesTypesAndOptionsThrow) {
  const ScriptedServer server;
  const Result result = SendOne({.servers = {server.address()}});
  EXPECT_THAT([&] { result.table("digis"); }, ThrowsMessage<std::out_of_range>(HasSubstr("events errors echo")));
  EXPECT_THAT([&] { result.table("echo").values<float>("byte"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("holds uint8")));
  EXPECT_THROW(Client({.connections = 0}), std::invalid_argument);
  EXPECT_THROW(Client({.tls = {.key_file = "key.pem"}}), std::invalid_argument);
}

}  // namespace
}  // namespace levee::client
