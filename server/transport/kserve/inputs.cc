#include "server/transport/kserve/inputs.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "common/text/numbers.h"
#include "kernels/registry.h"

namespace levee::triton {
namespace {

using server::Reason;
using server::Refusal;

constexpr uint64_t kMaxOptionsBytes = 4096;

[[noreturn]] void Refuse(const std::string& message) { throw Refusal(Reason::kInvalid, message); }

std::optional<uint64_t> NumberOf(const Parameters& parameters, const std::string& name) {
  const auto entry = parameters.find(name);
  if (entry == parameters.end()) return std::nullopt;
  const inference::InferParameter& value = entry->second;
  if (!value.has_int64_param() || value.int64_param() < 0)
    Refuse("the parameter " + name + " has to be an int64 of 0 or more");
  return value.int64_param();
}

// In any letter case, and of any pipeline: what the chosen one does not take is then refused, and not ignored.
bool IsLeveeOption(std::string_view name) {
  const auto is_name = [name](std::string_view own) { return EqualsIgnoringCase(own, name); };
  return std::ranges::any_of(std::array{"conditions", "conditions_hash", "event_bytes", "options", "tables"},
                             is_name) ||
         std::ranges::any_of(Pipelines(), [&](const Pipeline* pipeline) {
           return std::ranges::any_of(pipeline->schema().options, is_name, &OptionSchema::name);
         });
}

std::string TextOf(const inference::InferParameter& value) {
  if (value.has_int64_param()) return std::to_string(value.int64_param());
  if (value.has_uint64_param()) return std::to_string(value.uint64_param());
  if (value.has_bool_param()) return value.bool_param() ? "true" : "false";
  if (!value.has_double_param()) return value.string_param();
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value.double_param()).ptr};
}

Tensor TypedContentsOf(const inference::InferTensor& input) {
  std::vector<std::byte> bytes;
  for (const uint32_t value : input.contents().uint_contents()) {
    if (value > UINT8_MAX) Refuse("the UINT8 input " + input.name() + " holds the value " + std::to_string(value));
    bytes.push_back(static_cast<std::byte>(value));
  }
  return Tensor(std::move(bytes));
}

void CheckHeader(const inference::InferTensor& input, const std::string& model) {
  if (input.name() != kRawInput && input.name() != kOptionsInput)
    Refuse("model " + model + " has no input " + Quoted(input.name()) + "; it has raw and options");
  const std::string what = "input " + input.name() + " of model " + model;
  if (input.datatype() != "UINT8") Refuse(what + " has to be UINT8, not " + Quoted(input.datatype()));
  if (input.shape_size() != 1)
    Refuse(what + " has to have one dimension, and its shape has " + std::to_string(input.shape_size()));
}

}  // namespace

std::optional<Window> WindowOf(const Parameters& parameters,
                               const std::function<Window(const std::string&, uint64_t, uint64_t)>& open) {
  const auto name = parameters.find("shared_memory_region");
  if (name == parameters.end()) return std::nullopt;
  const std::optional<uint64_t> size = NumberOf(parameters, "shared_memory_byte_size");
  if (!size) Refuse("a tensor with the parameter shared_memory_region needs shared_memory_byte_size too");
  return open(name->second.string_param(), NumberOf(parameters, "shared_memory_offset").value_or(0), *size);
}

void Tensor::Read(std::span<std::byte> to) {
  if (window_) return window_->Read(std::exchange(read_, read_ + to.size()), to);
  while (!to.empty()) {
    wire::Bytes& piece = pieces_.at(piece_);
    const size_t size = std::min(to.size(), piece.size());
    std::copy_n(piece.data(), size, to.data());
    to = to.subspan(size);
    piece = piece.subspan(size);
    if (piece.empty()) ++piece_;
  }
}

Inputs::Inputs(const inference::ModelInferRequest& head, std::span<const wire::Field> raw_contents,
               const WindowOpener& open, const server::Config& config)
    : spec_{.pipeline = head.model_name()} {
  std::set<std::string> seen;
  size_t next_raw = 0;
  for (const inference::InferTensor& input : head.inputs()) {
    CheckHeader(input, head.model_name());
    if (!seen.insert(input.name()).second) Refuse("the request has the input " + input.name() + " twice");
    Tensor tensor;
    if (std::optional<Window> window = open(input.parameters())) {
      tensor = Tensor(std::move(*window));
    } else if (raw_contents.empty()) {
      tensor = TypedContentsOf(input);
    } else if (next_raw < raw_contents.size()) {
      tensor = Tensor(raw_contents[next_raw++]);
    }
    if (std::cmp_not_equal(input.shape(0), tensor.size())) {
      Refuse("input " + input.name() + " of model " + head.model_name() + " has the shape [" +
             std::to_string(input.shape(0)) + "], but " + std::to_string(tensor.size()) + " bytes");
    }
    if (input.name() == kOptionsInput) {
      ReadOptions(tensor);
    } else {
      raw_ = std::move(tensor);
    }
  }
  if (!seen.contains(kRawInput)) Refuse("model " + head.model_name() + " needs the input raw");
  if (next_raw < raw_contents.size()) Refuse("the request has more raw_input_contents than inputs that take them");
  ReadParameters(head.parameters());
  CutIntoEvents(config);
}

void Inputs::ReadOptions(Tensor& tensor) {
  if (tensor.size() > kMaxOptionsBytes)
    throw server::TooLarge("the input options", tensor.size(), "bytes", kMaxOptionsBytes, "shorten it");
  std::string text(tensor.size(), '\0');
  tensor.Read(std::as_writable_bytes(std::span(text)));
  // Zero bytes are what a buffer of fixed size is padded with.
  constexpr std::string_view kSeparators(";\n\r\0", 4);
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(kSeparators, start), text.size());
    const std::string_view item = Trim(std::string_view{text}.substr(start, end - start));
    if (item.empty()) continue;
    const size_t mark = item.find('=');
    if (mark == std::string_view::npos)
      Refuse("the input options holds " + Quoted(item) + "; it takes NAME=VALUE, with ; or a new line between them");
    const std::string name(Trim(item.substr(0, mark)));

    SetOption(name, std::string(Trim(item.substr(mark + 1))));
  }
}

// Clients put parameters of their own there too, so only Levee's names are taken.
void Inputs::ReadParameters(const Parameters& parameters) {
  for (const auto& [name, value] : parameters) {
    if (IsLeveeOption(name)) SetOption(name, TextOf(value));
  }
}

void Inputs::SetOption(const std::string& name, const std::string& value) {
  if (!given_.insert(name).second) Refuse("the request has the option " + Quoted(name) + " twice");
  if (name == "conditions") {
    spec_.conditions = value;
  } else if (name == "conditions_hash") {
    spec_.conditions_hash = value;
  } else if (name == "event_bytes") {
    const auto [end, fault] = std::from_chars(value.data(), value.data() + value.size(), event_bytes_.emplace());
    if (fault != std::errc() || *end != '\0' || event_bytes_ == 0)
      Refuse("the option event_bytes is " + Quoted(value) + "; it has to be a whole number above 0");
  } else {
    spec_.options[name] = value;
  }
}

void Inputs::CutIntoEvents(const server::Config& config) {
  if (event_bytes_ && raw_.size() % *event_bytes_ != 0) {
    Refuse("the input raw has " + std::to_string(raw_.size()) + " bytes, which is no multiple of event_bytes, " +
           std::to_string(*event_bytes_));
  }
  const uint64_t events = event_bytes_ ? raw_.size() / *event_bytes_ : 1;
  if (events > config.max_request_events)
    throw server::TooLarge("the request", events, "events", config.max_request_events, "split it");
  event_sizes_.assign(events, event_bytes_.value_or(raw_.size()));
  spec_.event_sizes = event_sizes_;
}

void Inputs::WriteTo(server::Request& request) {
  request.Fill([this](std::span<std::byte> event) { raw_.Read(event); });
  request.NameEventsByContents();
}

}  // namespace levee::triton
