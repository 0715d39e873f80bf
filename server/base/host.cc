#include "server/base/host.h"

#include <link.h>
#include <openssl/evp.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>
#include <memory>
#include <random>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include "common/invalid_input.h"
#include "server/base/control_group.h"

namespace levee::server {
namespace {

std::string Hex(std::span<const unsigned char> bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

// The first object that dl_iterate_phdr visits is the program itself.
int FindBuildId(dl_phdr_info* program, size_t /*size*/, void* id) {
  const auto padded = [](size_t bytes) { return (bytes + 3) / 4 * 4; };
  for (const ElfW(Phdr) & segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* notes = reinterpret_cast<const unsigned char*>(program->dlpi_addr + segment.p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
      at += sizeof(*note) + padded(note->n_namesz);
      if (note->n_type == NT_GNU_BUILD_ID) *static_cast<std::string*>(id) = Hex({notes + at, note->n_descsz});
      at += padded(note->n_descsz);
    }
  }
  return 1;
}

}  // namespace

std::string_view Version() { return LEVEE_VERSION; }

std::string BuildName() {
  std::string id = "unknown";
  dl_iterate_phdr(FindBuildId, &id);
  return std::string(Version()) + ", compiler " __VERSION__ ", build id " + id.substr(0, 16);
}

uint32_t HostCores() {
  cpu_set_t cores;
  const uint32_t allowed = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return std::clamp(ReadGroupLimits().cores.value_or(allowed), 1U, allowed);
}

uint64_t HostMemoryBytes() {
  const uint64_t physical = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return std::min(physical, ReadGroupLimits().memory_bytes.value_or(physical));
}

uint64_t ResidentBytes(int pid) {
  const std::string process = fmt::format("/proc/{}", pid);
  std::ifstream maps(process + "/smaps_rollup");
  if (!maps) maps.open(process + "/smaps");  // Sandboxed kernels lack the summary.
  constexpr std::string_view kField = "Pss:";
  uint64_t kib = 0;
  for (std::string line; std::getline(maps, line);) {
    if (line.starts_with(kField)) kib += std::strtoull(line.c_str() + kField.size(), nullptr, 10);
  }
  return kib << 10;
}

std::string ReadWholeFile(const std::filesystem::path& path, uint64_t max_bytes) {
  std::ifstream file(path, std::ios::binary);
  std::string contents;
  std::array<char, 1 << 16> chunk{};
  while (file.read(chunk.data(), chunk.size()).gcount() > 0) {
    contents.append(chunk.data(), file.gcount());
    if (contents.size() > max_bytes) {
      throw InvalidInput(fmt::format("{} is larger than the limit of {} bytes", path.string(), max_bytes));
    }
  }
  if (!file.eof()) throw InvalidInput("cannot read " + path.string() + ": " + std::strerror(errno));
  return contents;
}

std::string Sha256(std::span<const std::string_view> parts) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  bool good = context != nullptr && EVP_DigestInit_ex(context.get(), EVP_sha256(), nullptr) == 1;
  for (const std::string_view part : parts)
    good = good && EVP_DigestUpdate(context.get(), part.data(), part.size()) == 1;
  std::array<unsigned char, 32> digest{};
  if (!good || EVP_DigestFinal_ex(context.get(), digest.data(), nullptr) != 1) {
    throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }
  return Hex(digest);
}

std::string NewKey() {
  std::random_device random;
  return fmt::format("{}-{}-{}-{}", random(), random(), random(), random());
}

}  // namespace levee::server
