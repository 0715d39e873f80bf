// This file turns the tensors of a ModelInferRequest into a request to the engine.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <set>
#include "proto/wire/split_message.h"
#include "server/admission/request_spec.h"
#include "server/transport/kserve/model.h"
#include "server/transport/kserve/segments.h"

namespace levee::triton {

inline constexpr uint32_t kRawInputsField = 7;

using Parameters = google::protobuf::Map<std::string, inference::InferParameter>;
// Finds a range of a registered region by its name, offset and size.
using WindowOpener = std::function<Expected<Window>(const std::string&, uint64_t, uint64_t)>;
// Returns the shared memory that a tensor's parameters name, if any.
Expected<std::optional<Window>> WindowOf(const Parameters& parameters, const WindowOpener& open);

// A Tensor reads the bytes of one input, wherever they lie.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(const wire::Field& raw) : size_(raw.size), pieces_(raw.pieces) {}
  explicit Tensor(Window window) : size_(window.size()), window_(std::move(window)) {}
  explicit Tensor(std::vector<std::byte> own) : size_(own.size()), own_(std::move(own)), pieces_{own_} {}
  Tensor(Tensor&&) = default;
  Tensor& operator=(Tensor&&) = default;

  uint64_t size() const { return size_; }
  // Takes the next bytes, of which there have to be enough.
  Expected<void> Read(std::span<std::byte> to);

 private:
  uint64_t size_ = 0;
  std::vector<std::byte> own_;
  std::vector<wire::Bytes> pieces_;
  std::optional<Window> window_;
  size_t piece_ = 0;
  uint64_t read_ = 0;
};

class Inputs {
 public:
  Inputs() = default;
  Inputs(const Inputs&) = delete;

  // `raw_contents` are the entries of the field raw_input_contents, and must outlive this object.
  Expected<void> Parse(const inference::ModelInferRequest& head, std::span<const wire::Field> raw_contents,
                       const WindowOpener& open, const server::Config& config);

  // The spec points into this object, and has no tables or timeout yet.
  server::RequestSpec& spec() { return spec_; }
  // Copies the request's next event.
  Expected<void> ReadNext(std::span<std::byte> event) { return raw_.Read(event); }

 private:
  Expected<void> ReadOptions(Tensor& tensor);
  Expected<void> SetOption(const std::string& name, const std::string& value);
  Expected<void> CutIntoEvents(const server::Config& config);

  Tensor raw_;
  std::set<std::string> given_;  // The names of the options so far are kept, to refuse one that comes twice.
  std::optional<uint64_t> event_bytes_;
  std::vector<uint64_t> event_sizes_;
  server::RequestSpec spec_;
};

}  // namespace levee::triton
