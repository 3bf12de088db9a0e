// Reads this process's memory at addresses that may be bad, and while other threads write there.
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <vector>

#include <weft/io/ext/fd.hpp>

namespace weft::actor_detail {

class ProcessMemory {
 public:
  using Word = std::uintptr_t;

  ProcessMemory();

  /// As many of the words as could be read.
  std::vector<Word> read(Word address, std::size_t bytes);

  /// Whether `malloc` is glibc's or a sanitizer's. With any other, `block_size` is always zero.
  bool knows_blocks() const noexcept { return allocator_ != Allocator::other; }

  /// The size of the block from `malloc` that begins at `address`, or zero if none does.
  std::size_t block_size(Word address);

 private:
  enum class Allocator : std::uint8_t { glibc, sanitizer, other };

  ssize_t copy(const iovec& to, const iovec& from);
  Word read_word(Word address);

  const pid_t process_ = getpid();
  io::Fd file_;
  Allocator allocator_ = Allocator::glibc;
};

}  // namespace weft::actor_detail
