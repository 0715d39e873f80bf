// A request from its bytes on the wire to its place in the input pool, checked against Protobuf's own parser.
#include <google/protobuf/stubs/logging.h>

#include "proto/wire/split_message.h"
#include "server/transport/messages.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/server_parts.h"

namespace levee::fuzz {
namespace {

server::Expected<void> Admit(const ServerParts& server, const v1::ProcessRequest& head, const wire::SplitResult& split,
                             std::string_view data) {
  server::RequestSpec spec = server::SpecOf(head);
  if (!head.more()) spec.data_bytes = split.data_size;
  std::vector<std::byte> pool;
  const auto request = server.Admit(spec, pool);
  LEVEE_RETURN_IF_REFUSED(request);
  for (const wire::Bytes piece : split.data) LEVEE_RETURN_IF_REFUSED((*request)->Write(piece));
  const auto complete = (*request)->Finish();
  LEVEE_RETURN_IF_REFUSED(complete);
  const server::WorkItem& item = *complete->item;
  std::string placed;
  for (uint32_t event = 0; event < item.events.size(); ++event) placed += AsText(item.BytesOf(event));
  Require(placed == data, "the events in the pool are the data that was sent");
  return {};
}

}  // namespace

// The first byte says how long the pieces are in which the message arrives.
void RunInput(std::string_view input) {
  static const ServerParts kServer;
  google::protobuf::SetLogHandler(nullptr);
  if (input.empty()) return;
  const size_t piece_bytes = 1 + static_cast<uint8_t>(input[0]);
  const std::string_view message = input.substr(1);
  std::vector<std::string> owned;
  for (size_t at = 0; at < message.size(); at += piece_bytes) owned.emplace_back(message.substr(at, piece_bytes));
  std::vector<wire::Bytes> pieces;
  for (const std::string& piece : owned) pieces.push_back(std::as_bytes(std::span(piece)));

  const std::optional<wire::SplitResult> split = wire::SplitMessage(pieces);
  v1::ProcessRequest head;
  if (!split || !head.ParseFromString(split->head)) return;
  std::string data;
  for (const wire::Bytes piece : split->data) data += AsText(piece);
  Require(data.size() == split->data_size && head.data().empty(), "the data is taken out whole");
  // Protobuf refuses some overlong tags and lengths, which do no harm here.
  if (v1::ProcessRequest whole; whole.ParseFromArray(message.data(), static_cast<int>(message.size()))) {
    Require(whole.data() == data && whole.pipeline() == head.pipeline() && whole.id() == head.id() &&
                std::ranges::equal(whole.event_sizes(), head.event_sizes()),
            "Protobuf reads the same");
  }
  RequireExplained(Admit(kServer, head, *split, data));
}

std::vector<std::string> Seeds() {
  v1::ProcessRequest request;
  request.set_pipeline("reduce");
  (*request.mutable_options())["dtype"] = "int32";
  request.add_tables("sums.min");
  for (const uint64_t size : {4, 0, 20}) {
    request.add_event_sizes(size);
    request.add_events(size);
  }
  request.set_data(std::string(24, 'x'));
  std::vector<std::string> seeds{"\2" + request.SerializeAsString()};
  request.set_pipeline("ecal");
  request.clear_options();
  request.set_tables(0, "all");
  request.set_conditions("default");
  request.set_more(true);
  seeds.push_back("\xFF" + request.SerializeAsString());
  return seeds;
}

}  // namespace levee::fuzz
