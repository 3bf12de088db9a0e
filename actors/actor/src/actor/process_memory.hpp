// Reads this process's memory at addresses that may be bad, and while other threads write there. It keeps
// copies of the pages that it has read last, since a system call for each small block would be most of a
// search.
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <weft/io/ext/fd.hpp>

namespace weft::actor_detail {

class ProcessMemory {
 public:
  using Word = std::uintptr_t;

  ProcessMemory();
  ProcessMemory(const ProcessMemory&) = delete;
  ProcessMemory& operator=(const ProcessMemory&) = delete;
  ~ProcessMemory();

  /// Fills as much of `words` as can be read, and returns that part.
  std::span<const Word> read(Word address, std::span<Word> words);
  /// Zero if it cannot be read.
  Word read_word(Word address);

  /// Whether `malloc` is glibc's, ASan's or TSan's. With any other, `block_size` is always zero.
  bool knows_blocks() const noexcept { return allocator_ != Allocator::other; }

  /// The size of the block from `malloc` that begins at `address`, or zero if none does.
  std::size_t block_size(Word address);

 private:
  enum class Allocator : std::uint8_t { glibc, asan, tsan, other };

  static constexpr std::size_t page_bytes = 4096;

  struct Page {
    Word address = 0;
    bool is_readable = false;
    std::array<Word, page_bytes / sizeof(Word)> words;
  };

  const Page& page_at(Word address);
  ssize_t copy(const iovec& to, const iovec& from);
  std::size_t glibc_block_size(Word address);

  const pid_t process_ = getpid();
  io::Fd file_;
  std::vector<Page> pages_ = std::vector<Page>(31);  ///< By address.
  Allocator allocator_ = Allocator::glibc;
};

}  // namespace weft::actor_detail
