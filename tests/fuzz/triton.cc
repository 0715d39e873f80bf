// A ModelInferRequest, from its bytes to its events in the input pool and the encoding of an answer without rows.
#include <google/protobuf/stubs/logging.h>

#include "server/transport/kserve/outputs.h"
#include "server/transport/kserve/repository.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/server_parts.h"

namespace levee::fuzz {
namespace {

void Infer(const inference::ModelInferRequest& head, const wire::FieldSplit& split) {
  static const ServerParts kServer;
  static const triton::Models kModels(kServer.config);
  static const triton::Segments kNoSegments;
  const auto open = [](const triton::Parameters& parameters) {
    return triton::WindowOf(parameters, [](const std::string& name, uint64_t offset, uint64_t bytes) {
      return kNoSegments.Open({}, name, offset, bytes);
    });
  };
  const inference::ModelConfig& model = kModels.Find(head.model_name(), head.model_version());
  triton::Inputs inputs(head, split.fields, open, kServer.config);
  const triton::Outputs outputs(head, model, open);
  inputs.spec().tables = outputs.Tables();
  std::vector<std::byte> pool;
  const server::RequestPtr request = kServer.Admit(inputs.spec(), pool);
  inputs.WriteTo(*request);
  request->CheckComplete();

  std::vector<server::Part> parts;
  parts.emplace_back(0);
  for (size_t event = 0; event < request->events.size(); ++event) parts[0].AddEvent({}, {});
  const auto reply = server::Assemble(*request, parts);
  std::string message;
  for (const triton::MessagePiece& piece : outputs.Encode(*reply))
    message.append(piece.text).append(AsText(piece.values));
  inference::ModelInferResponse response;
  Require(response.ParseFromString(message) && response.id() == head.id(), "the answer can be read");
  Require(response.outputs_size() == (head.outputs().empty() ? model.output_size() : head.outputs_size()) &&
              response.outputs_size() == response.raw_output_contents_size(),
          "each output that was asked for has its contents");
}

}  // namespace

void RunInput(std::string_view input) {
  const wire::Bytes whole = std::as_bytes(std::span(input));
  const std::array pieces{whole.first(whole.size() / 2), whole.subspan(whole.size() / 2)};
  const std::optional<wire::FieldSplit> split = wire::SplitField(pieces, triton::kRawInputsField);
  inference::ModelInferRequest head;
  google::protobuf::SetLogHandler(nullptr);
  if (!split || !head.ParseFromString(split->head)) return;
  try {
    Infer(head, *split);
  } catch (const server::Refusal& refusal) {
    Require(*refusal.what() != '\0', "a refusal says why");
  }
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
