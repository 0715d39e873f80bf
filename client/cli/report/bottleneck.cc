#include "client/cli/report/bottleneck.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace levee::client {
namespace {

// A part that is busy for this share of the time has work waiting for it most of the time.
constexpr double kSaturatedShare = 0.75;

// What a server did in one second of the run, on average. A time is thus a number of busy cores or lanes.
struct ServerRates {
  double front_end = 0;
  double copies = 0;
  double kernels = 0;
  double bytes_in = 0;
  double bytes_out = 0;
  uint32_t lanes = 0;
  bool on_gpu = false;
};

ServerRates RatesOf(const ClientUsage& client, const v1::StatusResponse& before, const v1::StatusResponse& after) {
  ServerRates rates;
  for (const auto& [status, sign] : {std::pair(&after, 1.0), std::pair(&before, -1.0)}) {
    const double weight = sign / client.seconds;
    rates.front_end += weight * status->cpu_seconds();
    for (const v1::PipelineStatus& pipeline : status->pipelines()) {
      rates.copies += weight * (pipeline.copy_in_seconds() + pipeline.copy_out_seconds());
      rates.kernels += weight * pipeline.kernel_seconds();
      rates.bytes_in += weight * static_cast<double>(pipeline.input_bytes());
      rates.bytes_out += weight * static_cast<double>(pipeline.output_bytes());
    }
  }
  for (const v1::WorkerStatus& worker : after.workers()) {
    if (worker.state() != "ready") continue;
    rates.lanes += worker.lanes();
    rates.on_gpu |= worker.backend() != "cpu";
  }
  return rates;
}

struct Suspect {
  double busy_share;
  Bottleneck bottleneck;
  const char* verdict;
};

Suspect LanesOf(const ClientUsage& client, const ServerRates& server) {
  // A request takes one lane, so a few large events cannot keep all of them busy.
  const double share = (server.copies + server.kernels) / std::min<double>(server.lanes, client.max_requests);
  if (!server.on_gpu)
    return {share, Bottleneck::kServerCpu, "the server's CPU, which runs the kernels. Use a GPU, or more cores"};
  if (server.copies > server.kernels)
    return {share, Bottleneck::kBus, "the bus to the GPU. Ask for fewer tables or columns"};
  return {share, Bottleneck::kGpu, "the GPU. Add one, or ask for cheaper tables"};
}

Suspect BusiestOf(const ClientUsage& client, const ServerRates& server, const v1::StatusResponse& status) {
  const double client_cores = client.cpu_seconds / client.seconds;
  std::vector<Suspect> suspects{LanesOf(client, server),
                                {client.submit_cpu_seconds / client.seconds, Bottleneck::kClient,
                                 "the client's one thread that submits. Submit from several threads or processes"}};
  // Inside one process, the CPU time of the client cannot be told from that of the server.
  if (client.server != ServerPlace::kThisProcess) {
    const double server_cores = server.front_end + (server.on_gpu ? 0 : server.kernels + server.copies);
    const double neighbour = client.server == ServerPlace::kRemote ? 0 : client_cores;
    const Suspect client_cpu{client_cores / client.cores, Bottleneck::kClient,
                             "the client's CPU. Give it more cores, or call from more hosts"};
    const double host_share = (server_cores + neighbour) / status.cores();
    suspects.push_back(client_cpu);
    suspects.push_back({server.front_end / status.polling_threads(), Bottleneck::kServerCpu,
                        "the server's CPU, which moves the bytes. Give it more cores, or ask for fewer columns"});
    // Cores that the two share count against the one that takes more of them.
    suspects.push_back(neighbour > server_cores
                           ? Suspect{host_share, Bottleneck::kClient, client_cpu.verdict}
                           : Suspect{host_share, Bottleneck::kServerCpu, "the server's CPU. Give it more cores"});
  }
  return std::ranges::max(suspects, {}, &Suspect::busy_share);
}

std::string WhyUnknown(const v1::StatusResponse& before, const v1::StatusResponse& after, const ServerRates& server) {
  if (after.cores() == 0 || after.polling_threads() == 0) return "this server is too old to report its load";
  if (before.instance() != after.instance()) return "the server was restarted, or its address stands for several";
  if (server.lanes == 0) return "the server has no worker that is ready";
  if (server.bytes_out <= 0) return "this server got none of the events";
  return {};
}

}  // namespace

Diagnosis Diagnose(const ClientUsage& client, const v1::StatusResponse& before, const v1::StatusResponse& after) {
  const ServerRates server = RatesOf(client, before, after);
  if (const std::string why = WhyUnknown(before, after, server); !why.empty()) {
    return {Bottleneck::kUnknown, {{"Bound by", "not known: " + why}}};
  }
  std::vector<std::vector<std::string>> rows;
  const double client_cores = client.cpu_seconds / client.seconds;
  const double submitting = client.submit_cpu_seconds / client.seconds;
  if (client.server == ServerPlace::kThisProcess) {
    rows.push_back({"CPU", fmt::format("{:.2f} of {} cores busy, {:.2f} in the thread that submits", client_cores,
                                       client.cores, submitting)});
  } else {
    rows.push_back({"Client CPU", fmt::format("{:.2f} of {} cores busy, {:.2f} in the thread that submits",
                                              client_cores, client.cores, submitting)});
    rows.push_back(
        {"Network", fmt::format("{:.2f} Gbit/s in, {:.2f} Gbit/s out, {:.2f} ms for an empty call",
                                8e-9 * server.bytes_in, 8e-9 * server.bytes_out, 1e3 * client.round_trip_seconds)});
    rows.push_back({"Server CPU", fmt::format("{:.2f} of {} cores busy in the front end, which has {} polling threads",
                                              server.front_end, after.cores(), after.polling_threads())});
  }
  rows.push_back({server.on_gpu ? "GPU and bus" : "CPU back end",
                  fmt::format("{:.2f} of {} lanes busy: {:.2f} in kernels, {:.2f} in copies",
                              server.kernels + server.copies, server.lanes, server.kernels, server.copies)});

  const Suspect busiest = BusiestOf(client, server, after);
  if (busiest.busy_share >= kSaturatedShare) {
    rows.push_back(
        {"Bound by", fmt::format("{} ({:.0f}% busy)", busiest.verdict, 100 * std::min(busiest.busy_share, 1.0))});
    return {busiest.bottleneck, std::move(rows)};
  }
  const bool has_network = client.server == ServerPlace::kRemote || client.server == ServerPlace::kLoopback;
  const char* verdict = has_network ? "the network or its connections. If the link has room, raise --connections"
                                    : "the client, which keeps too little in flight. Raise --batch-kib";
  rows.push_back(
      {"Bound by", fmt::format("{} (nothing else is over {:.0f}% busy)", verdict, 100 * busiest.busy_share)});
  return {has_network ? Bottleneck::kNetwork : Bottleneck::kClient, std::move(rows)};
}

}  // namespace levee::client
