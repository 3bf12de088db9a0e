#include "actor/process_memory.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

// Weak, because a program may have a sanitizer although weft was built without.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] int __sanitizer_get_ownership(const volatile void* address);
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_allocated_size(const volatile void* address);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace weft::actor_detail {

ProcessMemory::ProcessMemory() {
  const std::vector<Word> known(5);
  if (__sanitizer_get_ownership != nullptr) {
    allocator_ = Allocator::sanitizer;
  } else if (block_size(reinterpret_cast<Word>(known.data())) - known.size() * sizeof(Word) > 16) {
    allocator_ = Allocator::other;
  }
}

std::vector<ProcessMemory::Word> ProcessMemory::read(Word address, std::size_t bytes) {
  std::vector<Word> words(bytes / sizeof(Word));
  const iovec to{words.data(), words.size() * sizeof(Word)};
  const iovec from{reinterpret_cast<void*>(address), to.iov_len};
  words.resize(std::max<ssize_t>(copy(to, from), 0) / sizeof(Word));
  return words;
}

std::size_t ProcessMemory::block_size(Word address) {
  constexpr Word first_page_end = 4096;
  if (allocator_ == Allocator::other || address < first_page_end || address % sizeof(Word) != 0) return 0;
  if (allocator_ == Allocator::sanitizer) {
    const auto* const block = reinterpret_cast<const void*>(address);
    return __sanitizer_get_ownership(block) != 0 ? __sanitizer_get_allocated_size(block) : 0;
  }
  // The word before a block holds the distance to the next block, and these flags.
  constexpr Word previous_is_in_use = 1;
  constexpr Word has_own_mapping = 2;
  constexpr Word alignment = 16;
  if (address % alignment != 0) return 0;
  const Word header = read_word(address - sizeof(Word));
  const Word distance = header & ~Word{7};
  if (distance < 2 * alignment || distance % alignment != 0) return 0;
  const std::size_t size = distance - sizeof(Word);
  return (header & has_own_mapping) != 0 || (read_word(address + size) & previous_is_in_use) != 0 ? size : 0;
}

/// The kernel makes the copy. Emulators lack `process_vm_readv`, and sandboxes may forbid it. There the bytes
/// go through a file, which is the second choice because it needs a descriptor and Valgrind objects to it.
ssize_t ProcessMemory::copy(const iovec& to, const iovec& from) {
  if (!file_) {
    const ssize_t copied = process_vm_readv(process_, &to, 1, &from, 1, 0);
    if (copied >= 0 || errno == EFAULT) return copied;
    file_ = io::Fd(memfd_create("weft-references", MFD_CLOEXEC));
  }
  // Not through libc, where the sanitizers would check the address.
  const ssize_t written = syscall(SYS_pwrite64, file_.get(), from.iov_base, from.iov_len, off_t{0});
  return written > 0 ? pread(file_.get(), to.iov_base, static_cast<std::size_t>(written), 0) : written;
}

ProcessMemory::Word ProcessMemory::read_word(Word address) {
  const std::vector<Word> words = read(address, sizeof(Word));
  return words.empty() ? 0 : words.front();
}

}  // namespace weft::actor_detail
