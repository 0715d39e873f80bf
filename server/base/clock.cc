#include "server/base/clock.h"

namespace levee::server {

Clock::time_point Clock::now() noexcept { return std::chrono::steady_clock::now(); }

}  // namespace levee::server
