// This is Levee's client library. A farm node hands it single events from any thread, and it does the rest: batches,
// several connections and servers, chunks and retries.
//
//   levee::client::Client client({.servers = {"gpu1:7400", "gpu2:7400"}});
//   const auto ecal = client.Open({.pipeline = "ecal", .tables = {"digis"}});
//   ecal.Submit({.id = {run, lumi, event}, .bytes = raw}, [](const levee::client::Result& result) { ... });
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "client/library/options.h"
#include "client/library/result.h"

namespace levee::client {

struct Event {
  EventId id;
  std::span<const std::byte> bytes;
  // Keeps `bytes` alive and unchanged, so that they are sent from where they are. It can be held a little longer than
  // the answer takes. Without an owner, Submit copies the bytes.
  std::shared_ptr<const void> owner;
};

// An EventArray is many events of one size that lie back to back, such as phase-space points.
struct EventArray {
  EventId first;  // The other events have the same run and section, and the event numbers that follow.
  size_t event_bytes = 0;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;  // The owner has the same task as that of an Event.
};

// A Buffer holds the bytes of one or more events. As an Event's `bytes` and `owner`, it is sent with no copy.
struct Buffer {
  std::span<std::byte> bytes;
  std::shared_ptr<const void> owner;
};

// Runs once for each event, on a thread of the library, in no fixed order, and possibly beside other callbacks. It
// must not throw, call Wait or wait for another result. It may call Submit.
using Callback = std::function<void(const Result&)>;
// Runs in the same way, once for each range into which the library has cut an array.
using RangeCallback = std::function<void(const ResultRange&)>;

class BatchQueue;
struct OpenJob;

// Sends events for one job. It is cheap to copy and safe in any thread, but must not be used after its Client is gone.
class Submitter {
 public:
  // Submit waits only while ClientOptions::max_bytes_in_flight is unanswered.
  void Submit(Event event, Callback done) const;
  [[nodiscard]] std::future<Result> Submit(Event event) const;
  // Does the same as a Submit for each event, at a far lower cost for tiny ones. Throws std::invalid_argument unless
  // the bytes are a whole number of events.
  void SubmitArray(EventArray events, RangeCallback done) const;

 private:
  friend class Client;
  Submitter(BatchQueue& queue, std::shared_ptr<OpenJob> job) : queue_(&queue), job_(std::move(job)) {}

  BatchQueue* queue_;
  std::shared_ptr<OpenJob> job_;
};

struct ServerCounts {
  std::string address;
  uint64_t answered_calls = 0;
  uint64_t failed_calls = 0;         // Most failed calls were tried again.
  uint64_t shared_memory_calls = 0;  // This many of the answered calls sent their events through shared memory.
};

class Client {
 public:
  // Connects in the background. Throws std::invalid_argument for options that cannot work.
  explicit Client(ClientOptions options = {});
  // Waits for the results of all that was submitted.
  ~Client();
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // Makes no call: if the job is wrong, its results say so. Its first answer fixes its set of conditions, and servers
  // that lack that set are passed over. To take up a set that has been replaced, open the job again.
  Submitter Open(Job job);
  // Opens a part of the job `whole`, with other options or tables but the same set of conditions.
  Submitter OpenPart(const Submitter& whole, Job part);

  // Returns memory that a server on this host reads directly, if one lends any and enough is free, and else ordinary
  // memory. The memory is not cleared. Any thread may call Allocate.
  Buffer Allocate(size_t bytes);

  // Returns when no event is waiting for its callback.
  void Wait();

  std::vector<ServerCounts> counts() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace levee::client
