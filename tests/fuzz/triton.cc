// A ModelInferRequest, from its bytes to its events in the input pool and the encoding of an answer without rows.
#include <google/protobuf/stubs/logging.h>

#include "server/transport/kserve/outputs.h"
#include "server/transport/kserve/repository.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/server_parts.h"

namespace levee::fuzz {
namespace {

server::Expected<void> Infer(const inference::ModelInferRequest& head, const wire::FieldSplit& split) {
  static const ServerParts kServer;
  static const triton::Models kModels(kServer.config);
  static const triton::Segments kNoSegments;
  const auto open = [](const std::string& name, uint64_t offset, uint64_t bytes) {
    return kNoSegments.Open(server::Peer(""), name, offset, bytes);
  };
  const auto found = kModels.Find(head.model_name(), head.model_version());
  LEVEE_RETURN_IF_REFUSED(found);
  const inference::ModelConfig& model = **found;
  triton::Inputs inputs;
  triton::Outputs outputs;
  LEVEE_RETURN_IF_REFUSED(inputs.Parse(head, split.fields, open, kServer.config));
  LEVEE_RETURN_IF_REFUSED(outputs.Parse(head, model, open));
  inputs.spec().tables = outputs.Tables();

  std::vector<std::byte> pool;
  const auto request = kServer.Admit(inputs.spec(), pool);
  LEVEE_RETURN_IF_REFUSED(request);
  LEVEE_RETURN_IF_REFUSED((*request)->Fill([&](std::span<std::byte> event) { return inputs.ReadNext(event); }));
  const server::WorkItemPtr item = (*request)->Finish().value().item;

  std::array results{server::EventResults(0, item->job.use)};
  for (size_t event = 0; event < item->events.size(); ++event) results[0].AddEvent({}, {});
  const auto reply = server::Assemble(*item, results).value();
  const std::vector<triton::MessagePiece> pieces = outputs.Encode(*reply).value();
  std::string message;
  for (const triton::MessagePiece& piece : pieces) message.append(piece.text).append(AsText(piece.values));
  inference::ModelInferResponse response;
  Require(response.ParseFromString(message) && response.id() == head.id(), "the answer can be read");
  const int count = response.outputs_size();
  // A request that names no output gets all but those that come only by name.
  Require(head.outputs().empty() ? count > 0 && count <= model.output_size() : count == head.outputs_size(),
          "the answer has the outputs that were asked for");
  Require(count == response.raw_output_contents_size(), "each output has its contents");
  return {};
}

}  // namespace

void RunInput(std::string_view input) {
  const wire::Bytes whole = std::as_bytes(std::span(input));
  const std::array pieces{whole.first(whole.size() / 2), whole.subspan(whole.size() / 2)};
  const std::optional<wire::FieldSplit> split = wire::SplitField(pieces, triton::kRawInputsField);
  inference::ModelInferRequest head;
  google::protobuf::SetLogHandler(nullptr);
  if (!split || !head.ParseFromString(split->head)) return;
  RequireExplained(Infer(head, *split));
}

std::vector<std::string> Seeds() {
  inference::ModelInferRequest request;
  const auto add_input = [&request](const char* name, const std::string& bytes) {
    inference::InferTensor& input = *request.add_inputs();
    input.set_name(name);
    input.set_datatype("UINT8");
    input.add_shape(std::ssize(bytes));
    request.add_raw_input_contents(bytes);
  };
  request.set_model_name("ecal");
  add_input(triton::kRawInput, std::string(32, '\6'));
  std::vector<std::string> seeds{request.SerializeAsString()};
  request.set_model_name("reduce");
  add_input(triton::kOptionsInput, "dtype=int32; event_bytes=8\nconditions=default");
  for (const char* name : {"sums.event_offsets", "errors.kind", triton::kHashOutput})
    request.add_outputs()->set_name(name);
  seeds.push_back(request.SerializeAsString());
  return seeds;
}

}  // namespace levee::fuzz
