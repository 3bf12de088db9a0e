// Reads this process's memory at addresses that may be bad, and while other threads write there.
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include <weft/io/ext/fd.hpp>

namespace weft::actor_detail {

class ProcessMemory {
 public:
  using Word = std::uintptr_t;

  ProcessMemory();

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

  ssize_t copy(const iovec& to, const iovec& from);
  std::size_t glibc_block_size(Word address);

  const pid_t process_ = getpid();
  io::Fd file_;
  Allocator allocator_ = Allocator::glibc;
};

}  // namespace weft::actor_detail
