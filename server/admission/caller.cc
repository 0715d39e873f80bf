#include "server/admission/caller.h"

#include <algorithm>
#include "server/base/log.h"
#include "server/network/peer.h"

namespace levee::server {
namespace {

bool IsOnLoopback(std::string_view address) {
  return address.starts_with("ipv4:127.") || address.starts_with("ipv6:[::1]:") ||
         address.starts_with("ipv6:%5B::1%5D:");
}

bool IsTrustedAsLocal(const Caller& caller, const AdminRules& rules) {
  return rules.everyone || Peer::IsOnUnixSocket(caller.address) || (rules.loopback && IsOnLoopback(caller.address));
}

}  // namespace

CallerId IdOf(const Caller& caller) {
  const std::string& address = caller.address;
  const bool remote = address.starts_with("ipv") && !IsOnLoopback(address);
  return {address, remote ? address.substr(0, address.rfind(':')) : ""};
}

Clock::time_point DeadlineOf(const Caller& caller, uint64_t timeout_us) {
  if (timeout_us == 0 || std::cmp_greater_equal(timeout_us, kLongestDeadline.count())) return caller.deadline;
  return std::min(caller.deadline, Clock::now() + std::chrono::microseconds(static_cast<int64_t>(timeout_us)));
}

Expected<void> CheckMayUseSharedMemory(const Caller& caller, const AdminRules& rules) {
  if (IsTrustedAsLocal(caller, rules)) return {};
  return Refuse(Reason::kConflict,
                "shared memory is only for callers on a Unix socket (levee-server --listen unix:PATH) or, with "
                "--admin-loopback, on this host");
}

Expected<void> CheckMayAdminister(const Caller& caller, const AdminRules& rules, std::string_view call) {
  const auto& names = caller.certificate_names;
  if (IsTrustedAsLocal(caller, rules) || std::ranges::find_first_of(names, rules.certificate_names) != names.end())
    return {};
  Log(Level::kWarning, "admin_denied", {{"call", call}, {"caller", caller.address}});
  return Refuse(Reason::kDenied,
                "{} is allowed only over a Unix socket (levee-server --listen unix:PATH), to the client certificates "
                "that --admin names, or, with --admin-loopback, to callers on this host",
                call);
}

}  // namespace levee::server
