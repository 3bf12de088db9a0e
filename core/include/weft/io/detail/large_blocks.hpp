#pragma once

#include <array>
#include <cstddef>
#include <span>

#include <weft/ext/alarm.hpp>

namespace weft::io {

/// Large blocks that a loop has freed within the last second, for its next ones. `malloc` hands such memory
/// back to the kernel at once, and the page faults then cost more than receiving and sending the bytes. Only
/// the loop that made it may touch it.
///
/// After a spike it is the other way round: `malloc` keeps whatever lies below a live block. So when the
/// traffic in large blocks has fallen off, `malloc` is told to return its free pages.
class LargeBlocks : ext::Alarm {
 public:
  LargeBlocks() noexcept;
  ~LargeBlocks();

  /// At least `size` bytes. Any thread, with or without an object of this class.
  static std::span<char> allocate(std::size_t size);
  static void deallocate(std::span<char> block) noexcept;

  /// Counts a large block that has been freed in another way. Any thread.
  static void count_freed(std::size_t size) noexcept;

  /// Memory is short. For a second or two, what the calling loop frees goes straight back to the system. Any
  /// thread.
  static void note_shortage() noexcept;

 private:
  std::span<char> take(std::size_t index) noexcept;
  void free_oldest() noexcept { ::operator delete(take(0).data()); }
  void review() noexcept;
  void free_all() noexcept;

  std::array<std::span<char>, 32> spares_;  ///< The newest last.
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
  int short_for_ = 0;           ///< In reviews.
  std::size_t freed_ = 0;       ///< Since the last review.
  std::size_t most_freed_ = 0;  ///< Between two reviews, since pages were last returned.
};

}  // namespace weft::io
