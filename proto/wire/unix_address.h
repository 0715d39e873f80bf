// These functions take addresses of the form unix:PATH.
#pragma once

#include <string>
#include <string_view>

namespace levee::wire {

inline constexpr std::string_view kUnixPrefix = "unix:";

inline std::string PathOf(std::string_view address) {
  address.remove_prefix(kUnixPrefix.size());
  return std::string(address.substr(address.starts_with("///") ? 2 : 0));
}

// Returns the path of the socket on which the server at this address lends regions of shared memory.
inline std::string RegionSocketOf(std::string_view address) { return PathOf(address) + ".memory"; }

}  // namespace levee::wire
