#include "server/transport/kserve/repository.h"

#include <numeric>

#include "common/text/numbers.h"
#include "kernels/registry.h"
#include "server/base/host.h"
#include "server/transport/messages.h"

namespace levee::triton {
namespace {

using server::EngineState;

constexpr std::array<std::string_view, 6> kCallsByName{"ModelReady",
                                                       "ModelMetadata",
                                                       "ModelConfig",
                                                       "ModelStatistics",
                                                       "SystemSharedMemoryStatus",
                                                       "SystemSharedMemoryUnregister"};

Expected<void> Parse(const std::string& request, google::protobuf::MessageLite& message) {
  if (message.ParseFromString(request)) return {};
  return Refuse(Reason::kInvalid, "the message is not that call's request");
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

Expected<const inference::ModelConfig*> Models::Find(const std::string& name, const std::string& version) const {
  const uint32_t index = PipelineIndex(name);
  if (index == models_.size()) {
    std::string known;
    for (const inference::ModelConfig& model : models_) known.append(known.empty() ? "" : ", ").append(model.name());
    return Refuse(Reason::kNotFound, "Levee has no model {}; it has {}", Quoted(name), known);
  }
  if (!version.empty() && version != kModelVersion)
    return Refuse(Reason::kNotFound, "model {} has no version {}, only {}", name, Quoted(version), kModelVersion);
  return &models_[index];
}

Expected<std::optional<std::string>> Repository::Call(const server::Peer& caller, std::string_view method,
                                                      const std::string& request) {
  if (method == "ServerLive") return Flag(engine_.state() != EngineState::kFailed);
  if (method == "ServerReady") return Flag(engine_.state() == EngineState::kReady);
  if (method == "ServerMetadata") return ServerMetadata().SerializeAsString();
  if (method == "RepositoryIndex") return Index().SerializeAsString();
  if (method == "CudaSharedMemoryUnregister") return std::string();  // Clients clear both kinds, whichever they use.
  if (method == "SystemSharedMemoryRegister") {
    inference::Segment segment;
    LEVEE_RETURN_IF_REFUSED(Parse(request, segment));
    LEVEE_RETURN_IF_REFUSED(segments_.Register(caller, segment));
    return std::string();
  }
  if (std::ranges::count(kCallsByName, method) == 0) return std::nullopt;
  inference::Name given;
  LEVEE_RETURN_IF_REFUSED(Parse(request, given));
  return CallByName(caller, method, given);
}

Expected<std::optional<std::string>> Repository::CallByName(const server::Peer& caller, std::string_view method,
                                                            const inference::Name& given) {
  if (method == "SystemSharedMemoryUnregister") {
    segments_.Unregister(caller, given.name());
    return std::string();
  }
  if (method == "SystemSharedMemoryStatus") {
    const auto status = segments_.Status(caller, given.name());
    LEVEE_RETURN_IF_REFUSED(status);
    return status->SerializeAsString();
  }
  const Expected<const inference::ModelConfig*> model = models_.Find(given.name(), given.version());
  if (method == "ModelReady") return Flag(model && engine_.state() == EngineState::kReady);
  if (method == "ModelStatistics" && (model || given.name().empty())) return Statistics(given).SerializeAsString();
  LEVEE_RETURN_IF_REFUSED(model);
  if (method == "ModelMetadata") return MetadataOf(**model).SerializeAsString();
  inference::ModelConfigResponse response;
  *response.mutable_config() = **model;
  return response.SerializeAsString();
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
  const std::vector<server::PipelineCounts> pipelines = engine_.Status().pipelines;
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
    SetDuration(durations.mutable_compute_input(), counts.answered, counts.request_stages.copy_in_seconds);
    SetDuration(durations.mutable_compute_infer(), counts.answered, counts.request_stages.kernel_seconds);
    SetDuration(durations.mutable_compute_output(), counts.answered, counts.request_stages.copy_out_seconds);
  }
  return statistics;
}

}  // namespace levee::triton
