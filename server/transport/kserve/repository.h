// The repository lists the models of a server, and serves every call of the protocol but ModelInfer.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/engine/engine.h"
#include "server/transport/kserve/model.h"
#include "server/transport/kserve/segments.h"

namespace levee::triton {

inline constexpr std::string_view kMethodPrefix = "/inference.GRPCInferenceService/";

class Models {
 public:
  explicit Models(const server::Config& config);

  // Returns the models in the order of the registry.
  const std::vector<inference::ModelConfig>& all() const { return models_; }
  // An empty version means the only one.
  Expected<const inference::ModelConfig*> Find(const std::string& name, const std::string& version) const;

 private:
  std::vector<inference::ModelConfig> models_;
};

// Any thread may use this class.
class Repository {
 public:
  explicit Repository(const server::Engine& engine) : engine_(engine), models_(engine.config()) {}

  // Returns the serialised answer, or nothing if there is no such method.
  Expected<std::optional<std::string>> Call(const server::Peer& caller, std::string_view method,
                                            const std::string& request);

  const Models& models() const { return models_; }
  const Segments& segments() const { return segments_; }

 private:
  // Serves the calls whose request is a name, and for a model its version.
  Expected<std::optional<std::string>> CallByName(const server::Peer& caller, std::string_view method,
                                                  const inference::Name& given);
  inference::RepositoryIndexResponse Index() const;
  inference::ModelStatisticsResponse Statistics(const inference::Name& wanted) const;

  const server::Engine& engine_;
  const Models models_;
  Segments segments_;
};

}  // namespace levee::triton
