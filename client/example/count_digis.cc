// The client library in use: prints how many digis and errors each event of an FRD file has.
#include <cstdlib>
#include <iostream>
#include <mutex>

#include "client/io/frd_file.h"
#include "client/library/client.h"

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument("usage: levee-example FILE SERVER...");
  std::mutex mutex;  // Callbacks run beside each other.
  bool all_answered = true;
  const auto print = [&](const levee::client::Result& result) {
    const std::lock_guard lock(mutex);
    if (const levee::client::CallError* error = result.call_error()) {
      std::cerr << "event " << result.id().event << ": " << error->what() << '\n';
      all_answered = false;
      return;
    }
    const std::span<const uint32_t> detids = result.table("digis").values<uint32_t>("detid");
    std::cout << "event " << result.id().event << ": " << NameOf(result.status()) << ", " << detids.size() << " digis\n";
    for (const levee::client::EventError& error : result.errors()) {
      std::cout << "  " << error.kind << " in FED " << error.fed << ", tower " << error.tower << '\n';
    }
  };

  levee::client::Client client({.servers = {argv + 2, argv + argc}});
  const levee::client::Submitter ecal = client.Open({.pipeline = "ecal", .tables = {"digis.detid"}});
  levee::FrdReader reader(argv[1]);
  while (const std::optional<levee::FrdEvent> event = reader.Next()) {
    ecal.Submit({.id = {event->id.run, event->id.lumi, event->id.event}, .bytes = event->bytes}, print);
  }
  client.Wait();
  if (!reader.faults().empty()) throw std::runtime_error("the file is damaged; levee submit says how");
  return all_answered ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
