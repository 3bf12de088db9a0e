#include "actor/process_memory.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

// Weak, because a program may have a sanitizer although weft was built without.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] const char* __asan_locate_address(void* address, char* name, std::size_t name_size,
                                                void** block, std::size_t* size);
[[gnu::weak]] void __tsan_init();
[[gnu::weak]] int __sanitizer_get_ownership(const volatile void* address);
[[gnu::weak]] std::size_t __sanitizer_get_allocated_size(const volatile void* address);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace weft::actor_detail {

ProcessMemory::ProcessMemory() {
  const std::vector<Word> known(5);
  if (__asan_locate_address != nullptr) {
    allocator_ = Allocator::asan;
  } else if (__tsan_init != nullptr) {
    allocator_ = Allocator::tsan;
  } else if (block_size(reinterpret_cast<Word>(known.data())) - known.size() * sizeof(Word) > 16) {
    allocator_ = Allocator::other;
  }
}

// The copies would mislead the search of a later runtime.
ProcessMemory::~ProcessMemory() { explicit_bzero(pages_.data(), pages_.size() * sizeof(Page)); }

std::span<const ProcessMemory::Word> ProcessMemory::read(Word address, std::span<Word> words) {
  if (address % sizeof(Word) != 0) return {};
  std::size_t count = 0;
  while (count < words.size()) {
    const Word from = address + count * sizeof(Word);
    const Page& page = page_at(from - from % page_bytes);
    if (!page.is_readable) break;
    const std::span rest = std::span(page.words).subspan(from % page_bytes / sizeof(Word));
    const std::size_t taken = std::min(rest.size(), words.size() - count);
    std::ranges::copy(rest.first(taken), words.subspan(count).begin());
    count += taken;
  }
  return words.first(count);
}

const ProcessMemory::Page& ProcessMemory::page_at(Word address) {
  Page& page = pages_[address / page_bytes % pages_.size()];
  if (std::exchange(page.address, address) != address) {
    page.is_readable =
        copy({page.words.data(), page_bytes}, {reinterpret_cast<void*>(address), page_bytes}) ==
        static_cast<ssize_t>(page_bytes);
  }
  return page;
}

std::size_t ProcessMemory::block_size(Word address) {
  if (allocator_ == Allocator::other || address < page_bytes || address % sizeof(Word) != 0) return 0;
  if (allocator_ == Allocator::glibc) return glibc_block_size(address);
  void* block = reinterpret_cast<void*>(address);
  if (__sanitizer_get_ownership(block) == 0) return 0;
  if (allocator_ == Allocator::tsan) return __sanitizer_get_allocated_size(block);
  // That function would abort ASan if another thread had freed the block meanwhile.
  std::size_t size = 0;
  __asan_locate_address(block, nullptr, 0, &block, &size);
  return size;
}

/// The word before a block holds the distance to the next block, and three flags.
std::size_t ProcessMemory::glibc_block_size(Word address) {
  constexpr Word previous_is_in_use = 1;
  constexpr Word has_own_mapping = 2;
  constexpr Word alignment = 16;
  const auto distance_in = [](Word header) {
    const Word distance = header & ~Word{7};
    return distance % alignment == 0 && distance >= 2 * alignment && distance < Word{1} << 40 ? distance : 0;
  };
  if (address % alignment != 0) return 0;
  const Word header = read_word(address - sizeof(Word));
  const Word distance = distance_in(header);
  if (distance == 0) return 0;
  const std::size_t size = distance - sizeof(Word);
  if ((header & has_own_mapping) != 0)
    return (address - alignment + distance) % page_bytes == 0 && size > page_bytes ? size : 0;
  const Word next = read_word(address + size);
  return (next & (previous_is_in_use | has_own_mapping)) == previous_is_in_use && distance_in(next) != 0
             ? size
             : 0;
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
  Word word = 0;
  read(address, {&word, 1});
  return word;
}

}  // namespace weft::actor_detail
