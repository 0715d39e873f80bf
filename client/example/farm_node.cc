// This example is a small farm node: it sends the events of an FRD file to some servers, and prints what each event
// has.
#include <algorithm>
#include <iostream>
#include <mutex>

#include "client/io/frd_file.h"
#include "client/library/client.h"

namespace client = levee::client;

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: farm-node FILE SERVER...");
  std::mutex mutex;  // Callbacks run beside each other.
  int unanswered = 0;
  const auto print = [&](const client::Result& result) {
    const std::lock_guard lock(mutex);
    std::cout << "event " << result.id().event << ": ";
    if (const client::CallError* error = result.call_error()) {
      std::cout << error->what() << '\n';
      ++unanswered;
      return;
    }
    const std::span<const float> energies = result.table("rechits").values<float>("energy");
    std::cout << NameOf(result.status()) << ", " << energies.size() << " hits\n";
    for (const client::EventError& error : result.errors())
      std::cout << "  " << error.kind << " in FED " << error.fed << '\n';
  };

  // What one server drops goes to another, for up to ten seconds. Submit waits only while 64 MiB are unanswered.
  client::Client farm({.servers = {argv + 2, argv + argc}, .timeout = std::chrono::seconds(10)});
  const client::Submitter ecal = farm.Open({.pipeline = "ecal", .tables = {"rechits.energy"}});
  levee::FrdReader reader(argv[1]);
  while (const std::optional<levee::FrdEvent> event = reader.Next()) {
    // A real node would build the event in this buffer. With a server on its own host, the GPU reads it from there.
    const client::Buffer buffer = farm.Allocate(event->bytes.size());
    std::copy_n(event->bytes.data(), event->bytes.size(), buffer.bytes.data());
    ecal.Submit({{event->id.run, event->id.lumi, event->id.event}, buffer.bytes, buffer.owner}, print);
  }
  farm.Wait();
  if (!reader.faults().empty()) throw std::runtime_error("the file is damaged; levee submit says how");
  return unanswered == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
