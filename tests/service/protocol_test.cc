// What a caller gets: products, errors, refusals and metrics.
#include <gmock/gmock.h>

#include <csignal>

#include <set>

#include "common/text/csv.h"
#include "kernels/ecal/errors.h"
#include "kernels/errors/error_kinds.h"
#include "kernels/registry.h"
#include "tests/service/support/calls.h"
#include "tests/support/ecal_events.h"

namespace levee::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

void WriteInChunks(BareStream& stream, v1::ProcessRequest request, size_t chunk_bytes) {
  const std::string data = std::exchange(*request.mutable_data(), "");
  const uint64_t id = request.id();
  for (size_t at = 0; at < data.size(); at += chunk_bytes, request.Clear()) {
    request.set_id(id);
    request.set_data(data.substr(at, chunk_bytes));
    request.set_more(at + chunk_bytes < data.size());
    ASSERT_TRUE(stream.Write(request.SerializeAsString()));
  }
}

TEST(Protocol, ProductsAndErrorsAreThoseOfTheKernels) {
  const ServerProcess server;
  Connection connection(server.address());
  Workload with_empty_events = Arrays(5, 12);
  with_empty_events.events[0].clear();
  with_empty_events.events[2].resize(7);
  with_empty_events.events[4].clear();
  for (const Workload& workload : {EcalWorkload(80, 0.5), EcalWorkload(3, 0, {"digis.s5", "sums"}),
                                   EcalWorkload(3, 1, {"events"}), with_empty_events}) {
    EXPECT_TRUE(Send(connection, workload) == Expected(workload)) << workload.events.size() << " events";
  }
  EXPECT_TRUE(Send(connection, Arrays(0)).empty());
  EXPECT_EQ(server.Metric({"levee_allocations_since_ready"}), 0);
}

TEST(Protocol, SplittingOverBatchesChangesNoByte) {
  const std::string request = MessageOf(EcalWorkload(40, 0.5));
  const ServerProcess whole;
  const ServerProcess split({.config = "batch_kib: 10"});
  const Outcome expected = Connection(whole.address()).Call("Process", request);
  ASSERT_EQ(expected.code, kOk);
  EXPECT_TRUE(Connection(split.address()).Call("Process", request).bytes == expected.bytes);
  EXPECT_GT(split.Metric({"levee_batch_events_count"}), 10);
}

TEST(Protocol, AStreamCarriesChunksAndGoesOnAfterARefusal) {
  const ServerProcess server({.config = "max_message_mib: 1"});
  Connection connection(server.address());
  const Workload large{"ecal", SimulateEvents({.full_readout = true}, 1), {"digis"}};
  const Workload small = EcalWorkload(2);
  const auto stream = connection.Open();
  for (uint64_t id = 0; const Workload& workload : {large, Workload{"nonesuch", large.events}, small}) {
    v1::ProcessRequest request = RequestOf(workload);
    request.set_id(++id);
    WriteInChunks(*stream, request, 100'001);
  }
  stream->WritesDone();
  std::map<uint64_t, v1::ProcessResponse> answers;
  while (answers.size() < 3) {
    v1::ProcessResponse answer = ReadAnswer(*stream);
    answers[answer.id()].Swap(&answer);
  }
  EXPECT_GT(answers[1].data_size(), 2 << 20);
  EXPECT_TRUE(ResultsOf(answers[1]) == Expected(large));
  EXPECT_EQ(answers[2].refusal().code(), kNotFound);
  EXPECT_TRUE(ResultsOf(answers[3]) == Expected(small));
  EXPECT_FALSE(stream->Read());
  EXPECT_EQ(stream->Finish().code, kOk);
}

TEST(Protocol, AStreamThatBreaksTheRulesEndsWithTheCause) {
  const ServerProcess server;
  Connection connection(server.address());
  v1::ProcessRequest begun = RequestOf(Arrays(1));
  begun.mutable_data()->resize(10);
  begun.set_more(true);
  v1::ProcessRequest other;
  other.set_id(9);
  for (const auto& [second, cause] :
       std::map<std::string, std::string>{{other.SerializeAsString(), "between the chunks"},
                                          {"\xFF", "not a ProcessRequest"},
                                          {"\x58\x01", "middle of a request"}}) {
    const auto stream = connection.Open();
    stream->Write(begun.SerializeAsString());
    stream->Write(second);
    stream->WritesDone();
    EXPECT_FALSE(stream->Read());
    EXPECT_THAT(stream->Finish().message, HasSubstr(cause));
  }
  EXPECT_TRUE(EmptiesOut(server));
}

// One large event, announced on a stream of its own.
class OpenUpload {
 public:
  OpenUpload(Connection& connection, const Workload& workload) : stream_(connection.Open()) {
    v1::ProcessRequest request = RequestOf(workload);
    data_ = std::exchange(*request.mutable_data(), "");
    request.set_more(true);
    request.set_open_upload(true);
    stream_->Write(request.SerializeAsString());
    opened_ = ReadAnswer(*stream_);
  }

  const v1::ProcessResponse& opened() const { return opened_; }
  Outcome Send(Connection& over, size_t offset, size_t size, size_t shift = 0) const {
    v1::UploadRequest part;
    part.set_upload_key(opened_.upload_key());
    part.set_offset(offset + shift);
    part.set_data(data_.substr(offset, size));
    return over.Call("Upload", part.SerializeAsString());
  }
  v1::ProcessResponse Finish() {
    stream_->Write("");
    return ReadAnswer(*stream_);
  }

 private:
  std::unique_ptr<BareStream> stream_;
  std::string data_;
  v1::ProcessResponse opened_;
};

TEST(Protocol, AnOpenUploadTakesPartsInAnyOrderOnAnyConnection) {
  const ServerProcess server;
  Connection first(server.address());
  Connection second(server.address());
  const Workload workload = Arrays(1, 3000);
  OpenUpload upload(first, workload);
  EXPECT_EQ(upload.Send(second, 2000, 1000).code, kOk);
  EXPECT_EQ(upload.Send(first, 0, 999).code, kOk);
  EXPECT_THAT(upload.Send(second, 998, 10).message, HasSubstr("overlaps"));
  EXPECT_THAT(upload.Send(second, 999, 1002).message, HasSubstr("overlaps"));
  EXPECT_THAT(upload.Send(second, 2999, 1, 1).message, HasSubstr("passes the end"));
  EXPECT_EQ(upload.Send(second, 999, 1001).code, kOk);
  EXPECT_TRUE(ResultsOf(upload.Finish()) == Expected(workload));
  EXPECT_EQ(upload.Send(second, 0, 1).code, kNotFound);
}

// A request whose answer the server holds, on a stream of its own.
class OpenDownload {
 public:
  OpenDownload(Connection& connection, const Workload& workload) : stream_(connection.Open()) {
    v1::ProcessRequest request = RequestOf(workload);
    request.set_download_from_bytes(1);
    stream_->Write(request.SerializeAsString());
    head.ParseFromString(stream_->Read().value());
  }

  Outcome Fetch(Connection& over, uint64_t offset, uint64_t size) const {
    v1::DownloadRequest request;
    request.set_download_key(head.download_key());
    request.set_offset(offset);
    request.set_size(size);
    const auto stripe = over.Open("Download");
    stripe->Write(request.SerializeAsString());
    std::string data;
    while (const std::optional<std::string> chunk = stripe->Read())
      data += Outcome{.bytes = *chunk}.As<v1::DownloadResponse>().data();
    Outcome outcome = stripe->Finish();
    outcome.bytes = std::move(data);
    return outcome;
  }
  Outcome Close() {
    stream_->WritesDone();
    return stream_->Finish();
  }

  v1::ProcessResponse head;

 private:
  std::unique_ptr<BareStream> stream_;
};

TEST(Protocol, AnOpenDownloadGivesAnyRangeOnAnyConnectionUntilItIsClosed) {
  const ServerProcess server;
  Connection first(server.address());
  Connection second(server.address());
  const Workload workload{"ecal", SimulateEvents({.full_readout = true}, 1), {"digis"}};
  OpenDownload download(first, workload);
  const uint64_t size = download.head.data_size();
  EXPECT_EQ(download.head.data(), "");
  const std::string rest = download.Fetch(second, 1001, size - 1001).bytes;
  download.head.set_data(download.Fetch(first, 0, 1001).bytes + rest);
  EXPECT_TRUE(ResultsOf(download.head) == Expected(workload));
  EXPECT_THAT(download.Fetch(second, 1, size).message, HasSubstr("passes the end"));
  EXPECT_THAT(download.Fetch(second, UINT64_MAX, 2).message, HasSubstr("passes the end"));
  EXPECT_GE(server.Metric({"levee_pool_used", "response_bytes"}), size);
  EXPECT_EQ(download.Close().code, kOk);
  EXPECT_EQ(download.Fetch(second, 0, 1).code, kNotFound);
  EXPECT_TRUE(EmptiesOut(server));
}

TEST(Protocol, ADownloadThatIsNotFetchedIsFreed) {
  const ServerProcess server({.config = "stall_timeout_ms: 200"});
  Connection connection(server.address());
  const OpenDownload silent(connection, Arrays(1));
  EXPECT_NE(silent.head.download_key(), "");
  EXPECT_TRUE(EmptiesOut(server));
  EXPECT_EQ(server.Metric({"levee_stalled_calls_total"}), 1);
}

TEST(Protocol, ADrainWaitsForAnOpenDownload) {
  ServerProcess server({.config = "grace_ms: 600000"});
  Connection connection(server.address());
  OpenDownload download(connection, Arrays(1));
  server.process().Signal(SIGTERM);
  ASSERT_TRUE(Eventually([&] { return server.Get("/ready").code == 503; }));
  download.head.set_data(download.Fetch(connection, 0, download.head.data_size()).bytes);
  EXPECT_TRUE(ResultsOf(download.head) == Expected(Arrays(1)));
  download.Close();
  EXPECT_EQ(server.process().Wait(), 0);
}

TEST(Protocol, ABrokenUploadFreesWhatItHeld) {
  const ServerProcess server({.config = "stall_timeout_ms: 1000"});
  Connection connection(server.address());
  const Workload workload = Arrays(1, 3000);
  EXPECT_THAT(OpenUpload(connection, Arrays(2)).opened().refusal().message(), HasSubstr("exactly one event"));

  OpenUpload with_gap(connection, workload);
  EXPECT_EQ(with_gap.Send(connection, 0, 2999).code, kOk);
  EXPECT_THAT(with_gap.Finish().refusal().message(), HasSubstr("have 2999 bytes"));
  EXPECT_TRUE(EmptiesOut(server));

  const OpenUpload silent(connection, workload);
  EXPECT_TRUE(EmptiesOut(server));
  EXPECT_EQ(silent.Send(connection, 0, 1).code, kNotFound);

  {
    Connection lost(server.address());
    EXPECT_EQ(OpenUpload(lost, Arrays(1, 1 << 20)).Send(connection, 0, 10).code, kOk);
  }
  EXPECT_TRUE(EmptiesOut(server));
}

TEST(Protocol, AWrongRequestIsRefusedWithTheCause) {
  const ServerProcess server({.config = "max_request_events: 4 input_pool_mib: 2 max_message_mib: 2"});
  Connection connection(server.address());
  const auto expect = [&](int code, const std::string& words, const std::function<void(v1::ProcessRequest&)>& change) {
    v1::ProcessRequest request = RequestOf(Arrays(2));
    change(request);
    const Outcome outcome = connection.Call("Process", request.SerializeAsString());
    EXPECT_EQ(outcome.code, code) << words;
    EXPECT_THAT(outcome.message, HasSubstr(words));
    EXPECT_EQ(outcome.retry_after_ms, 0) << words;
  };
  expect(kNotFound, "there are ecal", [](auto& r) { r.set_pipeline("ecal\n\"} 1"); });
  expect(kNotFound, "there are default", [](auto& r) { r.set_conditions("other"); });
  expect(kFailedPrecondition, "has the hash", [](auto& r) { r.set_conditions_hash("00"); });
  expect(kInvalidArgument, "it has sums", [](auto& r) { r.add_tables("hits"); });
  expect(kInvalidArgument, "it can be int32", [](auto& r) { (*r.mutable_options())["dtype"] = "text"; });
  expect(kInvalidArgument, "zero byte", [](auto& r) { (*r.mutable_options())["dtype"].push_back(0); });
  expect(kInvalidArgument, "2047 bytes of data", [](auto& r) { r.mutable_data()->pop_back(); });
  expect(kInvalidArgument, "add up to", [](auto& r) { r.set_event_sizes(0, UINT64_MAX); });
  expect(kInvalidArgument, "runs has 3 entries", [](auto& r) { r.add_runs(1); });
  expect(kInvalidArgument, "needs ProcessStream", [](auto& r) { r.set_more(true); });
  expect(kResourceExhausted, "5 events, and the limit is 4", [](auto& r) { r = RequestOf(Arrays(5)); });
  expect(kResourceExhausted, "1048580 bytes, and the limit is 1048576",
         [](auto& r) { r = RequestOf(Arrays(1, 1048580)); });
  expect(kResourceExhausted, "2097152", [](auto& r) { r = RequestOf(Arrays(1, 3 << 20)); });
  expect(kResourceExhausted, "send 4 events at most", [](auto& r) { r.mutable_runs()->Resize(300'000, 1); });
  EXPECT_EQ(connection.Call("Process", "\x7A\x7F").code, kInvalidArgument);
  EXPECT_EQ(Send(connection, Arrays(1, 1 << 20)).at(0).status, EventStatus::kOk);
  EXPECT_EQ(server.Metric({"levee_requests_total", "unknown", "not_found"}), 1);
  EXPECT_TRUE(EmptiesOut(server));
}

TEST(Protocol, AnAnswerTooLargeForOneMessageNamesTheStream) {
  const ServerProcess server({.config = "max_message_mib: 2"});
  const Outcome outcome =
      Connection(server.address())
          .Call("Process", MessageOf({"ecal", SimulateEvents({.full_readout = true}, 1), {"digis"}}));
  EXPECT_EQ(outcome.code, kResourceExhausted);
  EXPECT_THAT(outcome.message, AllOf(HasSubstr("the answer has"), HasSubstr("ProcessStream")));
}

TEST(Protocol, AnEventPastItsLimitFailsAlone) {
  const ServerProcess server({.config = "pipelines { name: 'reduce' max_event_bytes: 1024 }"});
  Connection connection(server.address());
  Workload workload = Arrays(3);
  const Results expected = Expected(workload);
  workload.events[1].resize(1028);
  const Results results = Send(connection, workload);
  EXPECT_TRUE(results[0] == expected[0] && results[2] == expected[2]);
  EXPECT_EQ(results[1].status, EventStatus::kFailed);
  const ErrorRecord error = results[1].errors.at(0);
  EXPECT_EQ(std::tuple(error.kind, error.value, error.limit), std::tuple(ErrorKind::kEventTooLarge, 1028, 1024));
}

TEST(Protocol, AnOverflowIsHealedInTheReserve) {
  Workload workload = EcalWorkload(1);
  const Bytes quiet = SimulateEvents({.occupancy = 0, .dccs = {20}}, 1)[0];
  workload.events = {quiet, workload.events[0], quiet};
  const Results expected = Expected(workload);
  const auto digis = static_cast<int64_t>(expected[1].Column<uint32_t>("digis.detid").size());
  for (const auto& [capacity, reserve] : std::vector<std::pair<int64_t, int64_t>>{
           {digis + 1, digis + 1}, {digis, digis}, {digis - 1, digis}, {digis / 10, digis}, {digis / 10, digis - 1}}) {
    SCOPED_TRACE("capacity " + std::to_string(capacity) + ", reserve " + std::to_string(reserve));
    const ServerProcess server({.config = "pipelines { name: 'ecal' buffers { name: 'digis' capacity: " +
                                          std::to_string(capacity) + " reserve: " + std::to_string(reserve) + " } }"});
    Connection connection(server.address());
    const Results results = Send(connection, workload);
    EXPECT_TRUE(results[0] == expected[0] && results[2] == expected[2]);
    EXPECT_EQ(results[1].columns == expected[1].columns, reserve >= digis);
    EXPECT_EQ(server.Metric({"levee_buffer_high_water", "digis"}), digis);
    if (capacity >= digis) {
      EXPECT_EQ(results[1].status, EventStatus::kOk);
      continue;
    }
    const bool cured = reserve >= digis;
    EXPECT_EQ(results[1].status, cured ? EventStatus::kRecovered : EventStatus::kDegraded);
    ASSERT_EQ(results[1].n_errors, 1);
    const ErrorRecord error = results[1].errors.at(0);
    EXPECT_EQ(std::tuple(error.kind, error.value, error.limit, error.recovered != 0),
              std::tuple(EcalError::kDigisOverflow, digis, cured ? capacity : reserve, cured));
  }
}

TEST(Protocol, CountsStayExactWhenAnEventsLogIsFull) {
  const ServerProcess server;
  const Workload not_numbers{"reduce", {Bytes(800, std::byte{0xFF})}};
  const auto response = Connection(server.address()).Call("Process", MessageOf(not_numbers)).As<v1::ProcessResponse>();
  const EventResult result = ResultsOf(response).at(0);
  EXPECT_EQ(result.n_errors, 100);
  ASSERT_EQ(response.dropped_errors_size(), 1);
  EXPECT_EQ(response.dropped_errors(0).count() + result.errors.size(), 100);
  EXPECT_EQ(server.Metric({"levee_errors_total", "not_finite"}), 100);
}

TEST(Protocol, MetricsStartAtZeroAndCountWhatWasAnswered) {
  const ServerProcess server;
  const auto before = server.Metrics();
  EXPECT_EQ(before.at(R"(levee_errors_total{pipeline="ecal",kind="crc16"})"), 0);
  EXPECT_EQ(before.at(R"(levee_fed_errors_total{pipeline="ecal",fed="654"})"), 0);

  Connection connection(server.address());
  const Workload workload = EcalWorkload(60, 0.5);
  std::map<std::string, double> expected{
      {R"(levee_requests_total{pipeline="ecal",outcome="ok"})", 1},
      {R"(levee_kernel_seconds_count{pipeline="ecal"})", 1},
      {R"(levee_batch_events_sum{pipeline="ecal"})", 60},
      {R"(levee_input_bytes_total{pipeline="ecal"})", RequestOf(workload).data().size()}};
  const auto count = [&](const std::string& family, const std::string& label, std::string_view value) {
    ++expected["levee_" + family + "_total{pipeline=\"ecal\"," + label + "=\"" + std::string(value) + "\"}"];
  };
  for (const EventResult& result : Send(connection, workload)) {
    count("events", "status", NameOf(result.status));
    for (const ErrorRecord& error : result.errors) {
      count("errors", "kind", FindError(error.kind)->name);
      if (error.fed != 0) count("fed_errors", "fed", std::to_string(error.fed));
    }
  }
  connection.Call("Process", MessageOf({"a pipeline of the caller's own"}));
  const auto after = server.Metrics();
  EXPECT_GT(expected.size(), 20);
  for (const auto& [series, value] : expected) EXPECT_EQ(after.at(series), value) << series;
  EXPECT_EQ(after.size(), before.size()) << "a request made a new series";
}

TEST(Protocol, HealthIsGivenForTheServerAndItsServiceOnly) {
  const ServerProcess server;
  Connection connection(server.address());
  const std::string check = "/grpc.health.v1.Health/Check";
  EXPECT_EQ(connection.Call(check, "\n\x0elevee.v1.Levee").bytes, "\x08\x01");  // SERVING
  EXPECT_EQ(connection.Call(check, "\n\x05other").code, kNotFound);
  const auto watch = connection.Open("/grpc.health.v1.Health/Watch");
  watch->Write("\n\x05other");
  EXPECT_EQ(watch->Read(), "\x08\x03");  // SERVICE_UNKNOWN
}

// A GPU's default, under which threads rest while a caller is alone.
TEST(Protocol, ASpinningServerAnswersOneCallerAndManyAndThenEnds) {
  ServerProcess server({.config = "spin_us: 200"});
  for (const int callers : {1, 6, 1}) {
    SteadyLoad load(server.address(), Arrays(2, callers == 1 ? 1024 : 1 << 19), callers);
    load.AwaitProgress();
    EXPECT_EQ(load.Stop(), "");
  }
  server.process().Signal(SIGTERM);
  EXPECT_EQ(server.process().Wait(), 0);
}

TEST(Protocol, TheServerDescribesItself) {
  const ServerProcess server({.config = "max_request_events: 77"});
  Connection connection(server.address());
  const auto description = connection.Call("Describe", "").As<v1::DescribeResponse>();
  ASSERT_EQ(description.pipelines_size(), Pipelines().size());
  for (size_t index = 0; const v1::PipelineInfo& info : description.pipelines()) {
    const Schema& schema = Pipelines()[index++]->schema();
    EXPECT_EQ(info.name(), schema.name);
    EXPECT_EQ(info.tables_size(), schema.tables.size());
    EXPECT_GE(info.max_event_bytes(), std::min<uint64_t>(schema.max_event_bytes, 8 << 20));
  }
  EXPECT_EQ(description.errors_size(), ErrorTable().size());
  EXPECT_EQ(description.limits().max_request_events(), 77);
  EXPECT_EQ(StatusOf(server).backend(), TestBackend());
  EXPECT_LT(StatusOf(server).workers(0).device_memory_bytes(), TestBackend() == "cpu" ? UINT64_MAX : uint64_t{3} << 30);

  EXPECT_TRUE(IsServing(connection));
  EXPECT_EQ(server.Get("/ready").code, 200);
  EXPECT_EQ(server.Get("/../../etc/passwd").code, 404);
  const auto reflection = connection.Open("/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo");
  reflection->Write("\x3A\x01*");  // list_services
  EXPECT_THAT(reflection->Read().value_or(""), HasSubstr("levee.v1.Levee"));
  reflection->Write("\x22\x0Elevee.v1.Levee");  // file_containing_symbol
  EXPECT_THAT(reflection->Read().value_or(""), HasSubstr("ProcessStream"));
}

// The sum of a column of a reference table, by event.
std::map<uint64_t, uint64_t> ReferenceSums(const std::string& name, const std::string& column) {
  std::map<uint64_t, uint64_t> sums;
  ReadCsv(name, ReadFile(SharedDir() / "ecal/data" / (name + ".feds.csv.gz")), {{"event"}, {column}},
          [&](const CsvRow& row) { sums[row.Number<uint64_t>(0)] += row.Number<uint64_t>(1); });
  return sums;
}

// tests/conformance compares the CPU's bytes with the reference, digi by digi and error by error.
TEST(Conformance, AServerGivesTheReferenceResultsAndTheBytesOfTheCpu) {
  LEVEE_SKIP_WITHOUT_SHARED();
  const ServerProcess server({.arguments = {"--conditions", ReferenceConditionsDir()}});
  const ConditionsFiles conditions = ReadConditions(FindPipeline("ecal"), ReferenceConditionsDir());
  const std::set<ErrorKind> not_in_cmssw{EcalError::kFragmentStub, EcalError::kBlockTakesTrailer,
                                         EcalError::kBlockLength, EcalError::kLeftoverWords};
  Connection connection(server.address());
  for (const std::string name : {"real_run180250", "damaged", "variants", "physics", "full_readout"}) {
    const EventFile file = ReadEvents(SharedDir() / "ecal/data" / (name + ".raw"));
    const Workload workload{"ecal", file.events, {"all"}};
    const Results results = Send(connection, workload);
    EXPECT_TRUE(results == Expected(workload, conditions)) << name;
    auto digis = ReferenceSums(name, "n_digis");
    auto errors = ReferenceSums(name, "n_errors");
    for (size_t i = 0; i < results.size(); ++i) {
      SCOPED_TRACE(name + ", event " + std::to_string(file.numbers[i]));
      EXPECT_EQ(results[i].Column<uint32_t>("digis.detid").size(), digis[file.numbers[i]]);
      EXPECT_EQ(std::ranges::count_if(results[i].errors, [&](const auto& e) { return !not_in_cmssw.contains(e.kind); }),
                errors[file.numbers[i]]);
    }
  }
}

}  // namespace
}  // namespace levee::testing
