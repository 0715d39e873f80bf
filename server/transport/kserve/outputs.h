// An answer of the engine, as the tensors that a ModelInferRequest asked for.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/response/reply.h"
#include "server/transport/kserve/inputs.h"

namespace levee::triton {

// A serialised ModelInferResponse: each `text`, and after it the `values`, which point into the reply.
struct MessagePiece {
  std::string text;
  wire::Bytes values;
};

class Outputs {
 public:
  // A request that names no output gets all.
  Expected<void> Parse(const inference::ModelInferRequest& head, const inference::ModelConfig& model,
                       const WindowOpener& open);

  // For RequestSpec::tables.
  std::vector<std::string> Tables() const;
  // Also writes the outputs that go to shared memory.
  Expected<std::vector<MessagePiece>> Encode(const server::Reply& reply) const;

 private:
  struct Wanted {
    std::string_view name;  // It points into the model.
    std::optional<Window> window;
    Parameters parameters;  // They name the window, and go back to the caller.
  };

  const inference::ModelConfig* model_ = nullptr;
  std::string id_;
  std::vector<Wanted> wanted_;
};

}  // namespace levee::triton
