// The reader of the server's configuration, and the checks that follow it.
#include "server/config/config_file.h"
#include "tests/fuzz/fuzz.h"

namespace levee::fuzz {

void RunInput(std::string_view input) {
  server::Config config;
  server::ApplyConfigText("config", std::string(input), config);
  server::Checked(std::move(config));
}

std::vector<std::string> Seeds() {
  return {
      "lanes: 2 input_pool_mib: 512 lane_arena_mib: 900\nbatch_timeout_ms: 5000\n"
      "pipelines { name: \"tpc\" buffers { name: \"pages\" capacity: 2500 reserve: 4000 } }"};
}

}  // namespace levee::fuzz
