#include "server/local_server.h"

#include "server/conditions/files.h"
#include "server/config/config_file.h"
#include "server/transports.h"

namespace levee::server {
namespace {

Config ConfigOf(const LocalOptions& options) {
  // The caller is in this process, so it can neither vanish nor starve anyone else.
  constexpr uint32_t kDayMs = 86'400'000;
  Config config{.backend = ParseBackend(options.backend),
                .isolation = Isolation::kThread,
                .admins = {.everyone = true},
                .stall_timeout_ms = kDayMs};
  if (!options.config_file.empty()) ApplyConfigFile(options.config_file, config);
  ApplyConfigText("the configuration", options.config_text, config);
  return config;
}

std::map<std::string, ConditionsSource> ConditionsOf(const LocalOptions& options) {
  std::map<std::string, ConditionsSource> sets;
  if (!options.conditions_dir.empty()) sets.emplace(kDefaultConditions, ReadConditionsToLoad(options.conditions_dir));
  return sets;
}

}  // namespace

struct LocalServer::State {
  explicit State(const LocalOptions& options)
      : engine(ConfigOf(options), ConditionsOf(options)), transports(engine, {}, nullptr) {}
  ~State() { DrainAndStop(engine, transports); }

  Engine engine;
  Transports transports;
};

LocalServer::LocalServer(const LocalOptions& options) : state_(std::make_unique<State>(options)) {}

LocalServer::~LocalServer() = default;

std::shared_ptr<grpc::Channel> LocalServer::NewChannel() const { return state_->transports.NewInProcessChannel(); }

}  // namespace levee::server
