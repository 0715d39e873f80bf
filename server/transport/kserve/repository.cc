#include "server/transport/kserve/repository.h"

#include <numeric>

#include "common/text/numbers.h"
#include "kernels/registry.h"
#include "server/base/host.h"
#include "server/transport/messages.h"

namespace levee::triton {
namespace {

using server::EngineState;
using server::Reason;
using server::Refusal;

template <class Message>
Message Parsed(const std::string& request) {
  Message message;
  if (!message.ParseFromString(request)) throw Refusal(Reason::kInvalid, "the message is not that call's request");
  return message;
}

std::string Flag(bool value) {
  inference::Flag flag;
  flag.set_value(value);
  return flag.SerializeAsString();
}

inference::ServerMetadataResponse ServerMetadata() {
  inference::ServerMetadataResponse metadata;
  metadata.set_name("levee");
  metadata.set_version(std::string(server::Version()));
  for (const char* extension : {"model_repository", "model_configuration", "statistics", "system_shared_memory"})
    metadata.add_extensions(extension);
  return metadata;
}

void SetDuration(inference::ModelStatisticsResponse::Duration* duration, uint64_t count, double seconds) {
  duration->set_count(count);
  duration->set_ns(static_cast<uint64_t>(seconds * 1e9));
}

}  // namespace

Models::Models(const server::Config& config) {
  const v1::DescribeResponse description = server::Describe(config);
  for (const v1::PipelineInfo& pipeline : description.pipelines()) models_.push_back(ModelOf(pipeline, description));
}

const inference::ModelConfig& Models::Find(const std::string& name, const std::string& version) const {
  const uint32_t index = server::PipelineIndex(name);
  if (index == models_.size()) {
    std::string known;
    for (const inference::ModelConfig& model : models_) known.append(known.empty() ? "" : ", ").append(model.name());
    throw Refusal(Reason::kNotFound, "Levee has no model " + Quoted(name) + "; it has " + known);
  }
  if (!version.empty() && version != kModelVersion)
    throw Refusal(Reason::kNotFound,
                  "model " + name + " has no version " + Quoted(version) + ", only " + kModelVersion);
  return models_[index];
}

std::optional<std::string> Repository::Call(const server::Peer& caller, std::string_view method,
                                            const std::string& request) {
  const auto name = [&request] { return Parsed<inference::Name>(request); };
  const auto model = [&](const inference::Name& given) -> auto& { return models_.Find(given.name(), given.version()); };
  const bool ready = engine_.state() == EngineState::kReady;
  if (method == "ServerLive") return Flag(engine_.state() != EngineState::kFailed);
  if (method == "ServerReady") return Flag(ready);
  if (method == "ServerMetadata") return ServerMetadata().SerializeAsString();
  if (method == "RepositoryIndex") return Index().SerializeAsString();
  if (method == "ModelReady") {
    const inference::Name given = name();
    const bool exists = server::PipelineIndex(given.name()) < models_.all().size();
    return Flag(ready && exists && (given.version().empty() || given.version() == kModelVersion));
  }
  if (method == "ModelMetadata") return MetadataOf(model(name())).SerializeAsString();
  if (method == "ModelConfig") {
    inference::ModelConfigResponse response;
    *response.mutable_config() = model(name());
    return response.SerializeAsString();
  }
  if (method == "ModelStatistics") return Statistics(name()).SerializeAsString();
  if (method == "SystemSharedMemoryStatus") return segments_.Status(caller, name().name()).SerializeAsString();
  if (method == "SystemSharedMemoryRegister") {
    segments_.Register(caller, Parsed<inference::Segment>(request));
  } else if (method == "SystemSharedMemoryUnregister") {
    segments_.Unregister(caller, name().name());
  } else if (method != "CudaSharedMemoryUnregister") {  // Clients clear both kinds, whichever they use.
    return std::nullopt;
  }
  return "";
}

inference::RepositoryIndexResponse Repository::Index() const {
  inference::RepositoryIndexResponse index;
  for (const inference::ModelConfig& model : models_.all()) {
    auto& added = *index.add_models();
    added.set_name(model.name());
    added.set_version(kModelVersion);
    added.set_state(engine_.state() == EngineState::kReady ? "READY" : "UNAVAILABLE");
  }
  return index;
}

inference::ModelStatisticsResponse Repository::Statistics(const inference::Name& wanted) const {
  if (!wanted.name().empty()) models_.Find(wanted.name(), wanted.version());
  const std::vector<server::PipelineCounts> pipelines = engine_.Read().pipelines;
  inference::ModelStatisticsResponse statistics;
  for (size_t index = 0; const inference::ModelConfig& model : models_.all()) {
    const server::PipelineCounts& counts = pipelines[index++];
    if (!wanted.name().empty() && wanted.name() != model.name()) continue;
    auto& added = *statistics.add_model_stats();
    added.set_name(model.name());
    added.set_version(kModelVersion);
    added.set_inference_count(std::reduce(counts.events.begin(), counts.events.end()));
    added.set_execution_count(counts.batches);
    auto& durations = *added.mutable_inference_stats();
    SetDuration(durations.mutable_success(), counts.answered, counts.request_seconds.sum);
    SetDuration(durations.mutable_fail(), std::reduce(counts.refused.begin(), counts.refused.end()), 0);
    SetDuration(durations.mutable_queue(), counts.answered, counts.queue_seconds.sum);
    SetDuration(durations.mutable_compute_input(), counts.answered, counts.copy_in_seconds.sum);
    SetDuration(durations.mutable_compute_infer(), counts.answered, counts.kernel_seconds.sum);
    SetDuration(durations.mutable_compute_output(), counts.answered, counts.copy_out_seconds.sum);
  }
  return statistics;
}

}  // namespace levee::triton
