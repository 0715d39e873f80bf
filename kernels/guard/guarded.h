#pragma once

namespace levee {

// kGuarded is false only in the build that measures what the guards cost (the preset `unguarded`), which has no server.
#ifdef LEVEE_UNGUARDED
inline constexpr bool kGuarded = false;
#else
inline constexpr bool kGuarded = true;
#endif

}  // namespace levee
