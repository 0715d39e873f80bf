// This file turns an answer of the engine into the tensors that a ModelInferRequest asked for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/response/reply.h"
#include "server/transport/kserve/inputs.h"

namespace levee::triton {

// A serialised ModelInferResponse is a list of pieces. Each has its `text`, and then `values` that point into the
// reply.
struct MessagePiece {
  std::string text;
  wire::Bytes values;
};

class Outputs {
 public:
  // A request that names no output gets the tables of "all".
  Expected<void> Parse(const inference::ModelInferRequest& head, const inference::ModelConfig& model,
                       const WindowOpener& open);

  // Returns the names for RequestSpec::tables.
  std::vector<std::string> Tables() const;
  // Serialises the response, and writes the outputs that go to shared memory.
  Expected<std::vector<MessagePiece>> Encode(const server::Reply& reply) const;

 private:
  struct Wanted {
    std::string_view name;  // The name points into the model.
    std::optional<Window> window;
    Parameters parameters;  // The parameters name the window, and go back to the caller.
  };

  const inference::ModelConfig* model_ = nullptr;
  std::string id_;
  std::vector<Wanted> wanted_;
};

}  // namespace levee::triton
