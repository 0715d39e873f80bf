#include "server/base/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

namespace levee::server {

SharedMemory::SharedMemory(const char* label, size_t bytes)
    : descriptor_(memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  bytes = std::max<size_t>(bytes, 1);  // An empty file cannot be mapped.
  if (!descriptor_.valid() || ftruncate(descriptor(), static_cast<off_t>(bytes)) != 0 ||
      fcntl(descriptor(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    ThrowErrno("cannot make " + std::to_string(bytes) + " bytes of shared memory");
  }
  Map(bytes, Access::kWrite);
}

SharedMemory::SharedMemory(Descriptor descriptor, Access access) : descriptor_(std::move(descriptor)) {
  struct stat file {};
  if (fstat(descriptor_.get(), &file) != 0) ThrowErrno("cannot find the size of shared memory");
  Map(file.st_size, access);
}

SharedMemory::SharedMemory(SharedMemory&& other) noexcept
    : descriptor_(std::move(other.descriptor_)), bytes_(std::exchange(other.bytes_, {})) {}

SharedMemory::~SharedMemory() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void SharedMemory::Map(size_t bytes, Access access) {
  const int protection = access == Access::kWrite ? PROT_READ | PROT_WRITE : PROT_READ;
  void* memory = mmap(nullptr, bytes, protection, MAP_SHARED, descriptor(), 0);
  if (memory == MAP_FAILED) ThrowErrno("cannot map " + std::to_string(bytes) + " bytes of shared memory");
  bytes_ = {static_cast<std::byte*>(memory), bytes};
}

void SharedMemory::Touch() const {
  const size_t page = sysconf(_SC_PAGESIZE);
  const volatile std::byte* memory = bytes_.data();
  for (size_t at = 0; at < bytes_.size(); at += page) {
    [[maybe_unused]] const std::byte first = memory[at];
  }
}

}  // namespace levee::server
