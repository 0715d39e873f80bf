// This file has the functions of frd_file.h that make and change single events.
#include <isa-l/crc.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <fmt/core.h>
#include "client/io/frd_file.h"
#include "common/invalid_input.h"
#include "kernels/ecal/frd.h"

namespace levee {
namespace {

using ecal::FrdEventHeader;

// The event must hold a whole header.
FrdEventHeader HeaderOf(std::span<const std::byte> event) {
  FrdEventHeader header{};
  std::memcpy(&header, event.data(), sizeof header);
  return header;
}

}  // namespace

uint32_t Crc32c(std::span<const std::byte> bytes) {
  uint32_t crc = UINT32_MAX;
  // ISA-L takes an int for the size, and a pointer that is not const although it only reads.
  while (!bytes.empty()) {
    const size_t step = std::min<size_t>(bytes.size(), 1U << 30);
    crc = crc32_iscsi(reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data())), static_cast<int>(step),
                      crc);
    bytes = bytes.subspan(step);
  }
  return ~crc;
}

std::vector<std::byte> MakeFrdEvent(const FrdId& id, std::span<const std::byte> payload) {
  if (payload.size() > kMaxFrdEventBytes - kFrdEventHeaderBytes) {
    throw InvalidInput(fmt::format("an FRD event has at most {} bytes, and this one needs {}", kMaxFrdEventBytes,
                                   kFrdEventHeaderBytes + payload.size()));
  }
  const FrdEventHeader header{
      .version = 6, .flags = 1, .run = id.run, .lumi = id.lumi, .event = static_cast<uint32_t>(id.event)};
  std::vector<std::byte> event(kFrdEventHeaderBytes + payload.size());
  std::memcpy(event.data(), &header, sizeof header);
  std::copy(payload.begin(), payload.end(), event.begin() + kFrdEventHeaderBytes);
  SealFrdEvent(event);
  return event;
}

void SealFrdEvent(std::span<std::byte> event) {
  if (event.size() < kFrdEventHeaderBytes) return;
  auto header = HeaderOf(event);
  header.payload_bytes = static_cast<uint32_t>(event.size() - kFrdEventHeaderBytes);
  header.crc32c = Crc32c(event.subspan(kFrdEventHeaderBytes));
  std::memcpy(event.data(), &header, sizeof header);
}

bool KeepEcalFragments(std::vector<std::byte>& event) {
  if (event.size() < kFrdEventHeaderBytes) return false;
  const auto header = HeaderOf(event);
  const auto payload = std::span(event).subspan(kFrdEventHeaderBytes);
  if (!header.known_version() || header.payload_bytes != payload.size() || payload.size() % ecal::kWordBytes != 0) {
    return false;
  }
  std::array<uint32_t, ecal::kFedIdLimit / 32> seen{};
  std::vector<std::span<std::byte>> kept;
  bool others = false;
  ErrorRecord fault;
  const auto sort = [&](uint32_t fed, size_t first, size_t words) {
    const bool wanted = ecal::IsEcalFed(fed) || fed == ecal::kTcdsFed;
    others |= !wanted;
    if (wanted) kept.push_back(payload.subspan(first * ecal::kWordBytes, words * ecal::kWordBytes));
  };
  const auto words = Span<const std::byte>(payload.data(), payload.size()).As<const uint64_t>();
  if (!ecal::FindFragments(words, {seen.data(), seen.size()}, fault, sort) || !others) return false;
  if (Crc32c(payload) != header.crc32c) return false;

  // The result is a new vector, so that events waiting to be sent do not hold on to the memory of the whole event.
  std::vector<std::byte> stripped(event.begin(), event.begin() + kFrdEventHeaderBytes);
  std::for_each(kept.rbegin(), kept.rend(),
                [&](auto bytes) { stripped.insert(stripped.end(), bytes.begin(), bytes.end()); });
  SealFrdEvent(stripped);
  event = std::move(stripped);
  return true;
}

}  // namespace levee
