#include "server/transport/kserve/inputs.h"

#include <algorithm>
#include <charconv>
#include <set>

#include <fmt/core.h>
#include "common/text/numbers.h"
#include "kernels/registry.h"

namespace levee::triton {
namespace {

constexpr uint64_t kMaxOptionsInputBytes = 4096;

// Returns nothing if the parameter is absent.
Expected<std::optional<uint64_t>> NumberOf(const Parameters& parameters, const std::string& name) {
  const auto entry = parameters.find(name);
  if (entry == parameters.end()) return std::nullopt;
  const inference::InferParameter& value = entry->second;
  if (!value.has_int64_param() || value.int64_param() < 0)
    return Refuse(Reason::kInvalid, "the parameter {} has to be an int64 of 0 or more", name);
  return std::optional<uint64_t>(value.int64_param());
}

// Matches the options of every pipeline, in any letter case, so that one that the chosen pipeline does not take is
// refused instead of ignored.
bool IsLeveeOption(std::string_view name) {
  const auto is_name = [name](std::string_view own) { return EqualsIgnoringCase(own, name); };
  return std::ranges::any_of(
             std::array{"conditions", "conditions_hash", "event_bytes", "lumi", "options", "run", "tables"}, is_name) ||
         std::ranges::any_of(Pipelines(), [&](const Pipeline* pipeline) {
           return std::ranges::any_of(pipeline->schema().options, is_name, &OptionSchema::name);
         });
}

std::string TextOf(const inference::InferParameter& value) {
  if (value.has_int64_param()) return std::to_string(value.int64_param());
  if (value.has_uint64_param()) return std::to_string(value.uint64_param());
  if (value.has_bool_param()) return value.bool_param() ? "true" : "false";
  return value.has_double_param() ? fmt::format("{}", value.double_param()) : value.string_param();
}

Expected<Tensor> TypedContentsOf(const inference::InferTensor& input) {
  std::vector<std::byte> bytes;
  for (const uint32_t value : input.contents().uint_contents()) {
    if (value > UINT8_MAX)
      return Refuse(Reason::kInvalid, "the UINT8 input {} holds the value {}", input.name(), value);
    bytes.push_back(static_cast<std::byte>(value));
  }
  return Tensor(std::move(bytes));
}

Expected<void> CheckHeader(const inference::InferTensor& input, const std::string& model) {
  if (input.name() != kRawInput && input.name() != kOptionsInput)
    return Refuse(Reason::kInvalid, "model {} has no input {}; it has raw and options", model, Quoted(input.name()));
  const std::string what = "input " + input.name() + " of model " + model;
  if (input.datatype() != "UINT8")
    return Refuse(Reason::kInvalid, "{} has to be UINT8, not {}", what, Quoted(input.datatype()));
  if (input.shape_size() != 1)
    return Refuse(Reason::kInvalid, "{} has to have one dimension, and its shape has {}", what, input.shape_size());
  return {};
}

}  // namespace

Expected<std::optional<Window>> WindowOf(const Parameters& parameters, const WindowOpener& open) {
  const auto name = parameters.find("shared_memory_region");
  if (name == parameters.end()) return std::nullopt;
  const Expected<std::optional<uint64_t>> size = NumberOf(parameters, "shared_memory_byte_size");
  const Expected<std::optional<uint64_t>> offset = NumberOf(parameters, "shared_memory_offset");
  LEVEE_RETURN_IF_REFUSED(size);
  LEVEE_RETURN_IF_REFUSED(offset);
  if (!size->has_value())
    return Refuse(Reason::kInvalid,
                  "a tensor with the parameter shared_memory_region needs shared_memory_byte_size too");
  Expected<Window> window = open(name->second.string_param(), offset->value_or(0), **size);
  LEVEE_RETURN_IF_REFUSED(window);
  return std::optional(std::move(*window));
}

Expected<void> Tensor::Read(std::span<std::byte> to) {
  if (window_) return window_->Read(std::exchange(read_, read_ + to.size()), to);
  while (!to.empty()) {
    wire::Bytes& piece = pieces_.at(piece_);
    const size_t size = std::min(to.size(), piece.size());
    std::copy_n(piece.data(), size, to.data());
    to = to.subspan(size);
    piece = piece.subspan(size);
    if (piece.empty()) ++piece_;
  }
  return {};
}

Expected<void> Inputs::Parse(const inference::ModelInferRequest& head, std::span<const wire::Field> raw_contents,
                             const WindowOpener& open, const server::Config& config) {
  spec_.pipeline = head.model_name();
  std::set<std::string> seen;
  size_t next_raw = 0;
  for (const inference::InferTensor& input : head.inputs()) {
    LEVEE_RETURN_IF_REFUSED(CheckHeader(input, head.model_name()));
    if (!seen.insert(input.name()).second)
      return Refuse(Reason::kInvalid, "the request has the input {} twice", input.name());
    Expected<std::optional<Window>> window = WindowOf(input.parameters(), open);
    LEVEE_RETURN_IF_REFUSED(window);
    Tensor tensor;
    if (window->has_value()) {
      tensor = Tensor(std::move(**window));
    } else if (raw_contents.empty()) {
      Expected<Tensor> typed = TypedContentsOf(input);
      LEVEE_RETURN_IF_REFUSED(typed);
      tensor = std::move(*typed);
    } else if (next_raw < raw_contents.size()) {
      tensor = Tensor(raw_contents[next_raw++]);
    }
    if (std::cmp_not_equal(input.shape(0), tensor.size())) {
      return Refuse(Reason::kInvalid, "input {} of model {} has the shape [{}], but {} bytes", input.name(),
                    head.model_name(), input.shape(0), tensor.size());
    }
    if (input.name() == kOptionsInput) {
      LEVEE_RETURN_IF_REFUSED(ReadOptions(tensor));
    } else {
      raw_ = std::move(tensor);
    }
  }
  if (!seen.contains(kRawInput)) return Refuse(Reason::kInvalid, "model {} needs the input raw", head.model_name());
  if (next_raw < raw_contents.size())
    return Refuse(Reason::kInvalid, "the request has more raw_input_contents than inputs that take them");
  // Clients put parameters of their own there too, so only Levee's names are taken.
  for (const auto& [name, value] : head.parameters()) {
    if (IsLeveeOption(name)) LEVEE_RETURN_IF_REFUSED(SetOption(name, TextOf(value)));
  }
  return CutIntoEvents(config);
}

Expected<void> Inputs::ReadOptions(Tensor& tensor) {
  if (tensor.size() > kMaxOptionsInputBytes)
    return server::TooLarge("the input options", tensor.size(), "bytes", kMaxOptionsInputBytes, "shorten it");
  std::string text(tensor.size(), '\0');
  LEVEE_RETURN_IF_REFUSED(tensor.Read(std::as_writable_bytes(std::span(text))));
  // Zero bytes are what a buffer of fixed size is padded with.
  constexpr std::string_view kSeparators(";\n\r\0", 4);
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(kSeparators, start), text.size());
    const std::string_view item = Trim(std::string_view{text}.substr(start, end - start));
    if (item.empty()) continue;
    const size_t mark = item.find('=');
    if (mark == std::string_view::npos)
      return Refuse(Reason::kInvalid,
                    "the input options holds {}; it takes NAME=VALUE, with ; or a new line between them", Quoted(item));
    const std::string name(Trim(item.substr(0, mark)));

    LEVEE_RETURN_IF_REFUSED(SetOption(name, std::string(Trim(item.substr(mark + 1)))));
  }
  return {};
}

Expected<void> Inputs::SetOption(const std::string& name, const std::string& value) {
  if (!given_.insert(name).second) return Refuse(Reason::kInvalid, "the request has the option {} twice", Quoted(name));
  if (name == "conditions") {
    spec_.conditions = value;
  } else if (name == "conditions_hash") {
    spec_.conditions_hash = value;
  } else if (name == "run" || name == "lumi") {
    uint32_t& number = name == "run" ? spec_.moment.run : spec_.moment.lumi;
    const auto [end, fault] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (fault != std::errc() || *end != '\0')
      return Refuse(Reason::kInvalid, "the option {} is {}; it has to be a whole number of 32 bits", name,
                    Quoted(value));
  } else if (name == "event_bytes") {
    const auto [end, fault] = std::from_chars(value.data(), value.data() + value.size(), event_bytes_.emplace());
    if (fault != std::errc() || *end != '\0' || event_bytes_ == 0)
      return Refuse(Reason::kInvalid, "the option event_bytes is {}; it has to be a whole number above 0",
                    Quoted(value));
  } else {
    spec_.options[name] = value;
  }
  return {};
}

Expected<void> Inputs::CutIntoEvents(const server::Config& config) {
  if (spec_.moment.run == 0 && spec_.moment.lumi != 0)
    return Refuse(Reason::kInvalid, "the option lumi needs run beside it");
  if (event_bytes_ && raw_.size() % *event_bytes_ != 0) {
    return Refuse(Reason::kInvalid, "the input raw has {} bytes, which is no multiple of event_bytes, {}", raw_.size(),
                  *event_bytes_);
  }
  const uint64_t events = event_bytes_ ? raw_.size() / *event_bytes_ : 1;
  if (events > config.max_request_events)
    return server::TooLarge("the request", events, "events", config.max_request_events, "split it");
  event_sizes_.assign(events, event_bytes_.value_or(raw_.size()));
  spec_.event_sizes = event_sizes_;
  return {};
}

}  // namespace levee::triton
