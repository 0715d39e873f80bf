#include "server/worker/protocol.h"
#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace levee::server {

std::vector<int> WorkerDescriptors::Numbers() const {
  std::vector<int> numbers{conditions.get()};
  for (const Lane& lane : lanes) numbers.insert(numbers.end(), {lane.block.get(), lane.socket.get()});
  for (const Descriptor& pool : pools) numbers.push_back(pool.get());
  return numbers;
}

WorkerDescriptors WorkerDescriptors::From(std::vector<Descriptor> received, uint32_t lanes) {
  size_t taken = 0;
  const auto next = [&] { return std::move(received.at(taken++)); };
  WorkerDescriptors descriptors{next()};
  while (descriptors.lanes.size() < lanes) descriptors.lanes.push_back({next(), next()});
  while (taken < received.size()) descriptors.pools.push_back(next());
  return descriptors;
}

std::string PackOptions(const Options& options) {
  std::string packed;
  for (const auto& [name, value] : options) packed.append(name).append(1, '\0').append(value).append(1, '\0');
  return packed;
}

Options UnpackOptions(std::string_view packed) {
  const auto take = [&packed] {
    const std::string_view word = packed.substr(0, packed.find('\0'));
    packed.remove_prefix(std::min(word.size() + 1, packed.size()));
    return std::string(word);
  };
  Options options;
  while (!packed.empty()) {
    std::string& value = options[take()];
    value = take();
  }
  return options;
}

}  // namespace levee::server
