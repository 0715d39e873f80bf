#include "tests/service/support/calls.h"

#include <cstring>

namespace levee::testing {
namespace {

template <class T>
T ValueAt(std::string_view values, size_t row) {
  T value;
  std::memcpy(&value, values.substr(row * sizeof(T), sizeof(T)).data(), sizeof(T));
  return value;
}

void AddColumn(const std::string& table, const std::string& column, std::string_view values, size_t rows,
               EventResult& result) {
  if (table == "events") {
    if (column == "status") result.status = ValueAt<EventStatus>(values, 0);
    if (column == "n_errors") result.n_errors = ValueAt<uint32_t>(values, 0);
  } else if (table == "errors") {
    result.errors.resize(rows);
    for (const ErrorColumn& field : ErrorColumns()) {
      const size_t width = SizeOf(field.schema.type);
      for (size_t row = 0; field.schema.name == column && row < rows; ++row) {
        values.copy(reinterpret_cast<char*>(&result.errors[row]) + field.offset, width, row * width);
      }
    }
  } else {
    result.columns[table + "." + column] = BytesOf(values);
  }
}

}  // namespace

v1::ProcessRequest RequestOf(const Workload& workload) {
  v1::ProcessRequest request;
  request.set_pipeline(workload.pipeline);
  request.mutable_options()->insert(workload.options.begin(), workload.options.end());
  request.mutable_tables()->Add(workload.tables.begin(), workload.tables.end());
  for (const Bytes& event : workload.events) {
    request.add_runs(kRun);
    request.add_events(kFirstEvent + request.event_sizes_size());
    request.add_event_sizes(event.size());
    request.mutable_data()->append(reinterpret_cast<const char*>(event.data()), event.size());
  }
  return request;
}

std::string MessageOf(const Workload& workload) { return RequestOf(workload).SerializeAsString(); }

Results ResultsOf(const v1::ProcessResponse& response) {
  if (response.has_refusal()) throw std::runtime_error("the request was refused: " + response.refusal().message());
  const auto cut = [&response](const v1::Range& range) {
    if (range.offset() % 8 != 0 || range.offset() + range.size() > response.data().size()) {
      throw std::runtime_error("a range of the answer is misplaced");
    }
    return std::string_view{response.data()}.substr(range.offset(), range.size());
  };
  Results results(response.event_count());
  for (const v1::Table& table : response.tables()) {
    for (const v1::Column& column : table.columns()) {
      const size_t width = SizeOf(static_cast<DataType>(column.type() - v1::DATA_TYPE_UINT8));
      for (size_t event = 0; event < results.size(); ++event) {
        const auto first = ValueAt<uint32_t>(cut(table.offsets()), event);
        const size_t rows = ValueAt<uint32_t>(cut(table.offsets()), event + 1) - first;
        AddColumn(table.name(), column.name(), cut(column.values()).substr(first * width, rows * width), rows,
                  results[event]);
      }
    }
  }
  return results;
}

Results Send(Connection& connection, const Workload& workload) {
  return ResultsOf(connection.Call("Process", MessageOf(workload)).As<v1::ProcessResponse>());
}

v1::StatusResponse StatusOf(const ServerProcess& server) {
  return Connection(server.admin_address()).Call("GetStatus", "").As<v1::StatusResponse>();
}

v1::ProcessResponse ReadAnswer(BareStream& stream) {
  const auto next = [&stream] {
    const std::optional<std::string> message = stream.Read();
    if (!message) throw std::runtime_error("the stream ended: " + stream.Finish().message);
    return Outcome{.bytes = *message}.As<v1::ProcessResponse>();
  };
  v1::ProcessResponse whole = next();
  for (bool more = whole.more(); more;) {
    const v1::ProcessResponse chunk = next();
    if (chunk.id() != whole.id()) throw std::runtime_error("the chunks of two answers are mixed");
    whole.mutable_data()->append(chunk.data());
    more = chunk.more();
  }
  return whole;
}

Outcome LoadConditions(Connection& connection, const std::string& name, const ConditionsFiles& files, bool force) {
  v1::LoadConditionsRequest request;
  request.set_force(force);
  request.set_name(name);
  request.mutable_files()->insert(files.begin(), files.end());
  return connection.Call("LoadConditions", request.SerializeAsString());
}

bool IsServing(Connection& connection) {
  return connection.Call("/grpc.health.v1.Health/Check", "").bytes == "\x08\x01";  // status: SERVING
}

bool EmptiesOut(const ServerProcess& server) {
  return Eventually([&server] { return server.Metric({"levee_pool_used"}) == 0; });
}

SteadyLoad::SteadyLoad(const std::string& address, const Workload& workload, int callers)
    : message_(MessageOf(workload)), expected_(Expected(workload)) {
  for (int caller = 0; caller < callers; ++caller) {
    callers_.emplace_back([this, address](const std::stop_token& stop) {
      Connection connection(address);
      try {
        // An answer with the bytes of the last right one need not be taken apart again.
        for (std::string right; !stop.stop_requested(); ++answered_) {
          Outcome outcome = connection.Call("Process", message_);
          if (!right.empty() && outcome.bytes == right) continue;
          if (ResultsOf(outcome.As<v1::ProcessResponse>()) != expected_)
            throw std::runtime_error("an answer was wrong");
          right = std::move(outcome.bytes);
        }
      } catch (const std::exception& error) {
        const std::lock_guard lock(mutex_);
        problem_ = error.what();
      }
    });
  }
}

void SteadyLoad::AwaitProgress() const {
  const uint64_t goal = answered_ + 2 * callers_.size();
  if (!Eventually([&] { return answered_ >= goal; })) throw std::runtime_error("the server answers no more");
}

std::string SteadyLoad::Stop() {
  for (std::jthread& caller : callers_) caller.request_stop();
  callers_.clear();
  return problem_;
}

}  // namespace levee::testing
