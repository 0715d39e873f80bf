#include "server/base/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <fmt/core.h>
#include <algorithm>
#include <csignal>

namespace levee::server {
namespace {

Descriptor MakeSealed(const char* label, size_t bytes) {
  Descriptor block(memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING));
  bytes = std::max<size_t>(bytes, 1);  // An empty file cannot be mapped.
  if (!block.valid() || ftruncate(block.get(), static_cast<off_t>(bytes)) != 0 ||
      fchmod(block.get(), S_IRUSR | S_IWUSR) != 0 ||
      fcntl(block.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    ThrowErrno(fmt::format("cannot make {} bytes of shared memory{}", bytes,
                           errno == EFBIG ? ", which counts as a file under ulimit -f" : ""));
  }
  return block;
}

Descriptor Reopen(const Descriptor& block) {
  Descriptor again(open((fmt::format("/proc/self/fd/{}", block.get())).c_str(), O_RDWR | O_CLOEXEC));
  if (!again.valid()) ThrowErrno("cannot open shared memory again");
  return again;
}

size_t FileSize(const Descriptor& block) {
  struct stat file {};
  if (fstat(block.get(), &file) != 0) ThrowErrno("cannot find the size of shared memory");
  return file.st_size;
}

std::byte* Map(std::byte* at, size_t bytes, int protection, int flags, int descriptor) {
  void* memory = mmap(at, bytes, protection, flags, descriptor, 0);
  if (memory == MAP_FAILED) ThrowErrno(fmt::format("cannot map {} bytes of shared memory", bytes));
  return static_cast<std::byte*>(memory);
}

}  // namespace

SharedMemory::SharedMemory(const char* label, size_t bytes) : SharedMemory(MakeSealed(label, bytes), Access::kWrite) {}

// The kernel does not count the descriptor that memfd_create gives among a file's openings, which a lease goes by.
SharedMemory SharedMemory::ForLending(const char* label, size_t bytes) {
  return {Reopen(MakeSealed(label, bytes)), Access::kWrite};
}

SharedMemory::SharedMemory(Descriptor descriptor, Access access, std::span<const Descriptor> more)
    : descriptor_(std::move(descriptor)) {
  size_t total = FileSize(descriptor_);
  for (const Descriptor& block : more) total += FileSize(block);
  bytes_ = {Map(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1), total};
  std::byte* next = bytes_.data();
  const auto append = [&next](const Descriptor& block, int protection) {
    next = Map(next, FileSize(block), protection, MAP_SHARED | MAP_FIXED, block.get()) + FileSize(block);
  };
  append(descriptor_, access == Access::kWrite ? PROT_READ | PROT_WRITE : PROT_READ);
  for (const Descriptor& block : more) append(block, PROT_READ | PROT_WRITE);
}

SharedMemory::SharedMemory(SharedMemory&& other) noexcept
    : descriptor_(std::move(other.descriptor_)), bytes_(std::exchange(other.bytes_, {})) {}

SharedMemory::~SharedMemory() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void SharedMemory::Touch() const {
  const size_t page = sysconf(_SC_PAGESIZE);
  const volatile std::byte* memory = bytes_.data();
  for (size_t at = 0; at < bytes_.size(); at += page) {
    [[maybe_unused]] const std::byte first = memory[at];
  }
}

Descriptor SharedMemory::Duplicate() const {
  Descriptor copy(fcntl(descriptor(), F_DUPFD_CLOEXEC, 0));
  if (!copy.valid()) ThrowErrno("cannot duplicate the descriptor of shared memory");
  return copy;
}

Descriptor SharedMemory::OpenAgain() const { return Reopen(descriptor_); }

// A write lease is granted only on a file that has no other opening. One that comes while the lease is held sends a
// signal, and SIGURG is one that does nothing.
bool SharedMemory::IsOpenOnlyHere() const {
  return fcntl(descriptor(), F_SETSIG, SIGURG) == 0 && fcntl(descriptor(), F_SETLEASE, F_WRLCK) == 0 &&
         fcntl(descriptor(), F_SETLEASE, F_UNLCK) == 0;
}

}  // namespace levee::server
