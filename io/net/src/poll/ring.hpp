#pragma once

#include <liburing.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include <weft/io/ext/output_queue.hpp>

namespace weft::io {

/// The calling thread's io_uring, with the memory that the kernel reads requests from and receives
/// into.
class Ring {
 public:
  /// The group that a receive selects its buffer from.
  static constexpr int buffer_group = 0;
  static constexpr unsigned buffer_count = 256;

  /// Throws `std::system_error`. It needs Linux 6.1.
  Ring();
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() { io_uring_queue_exit(&ring_); }

  /// A request to fill in. It is submitted by the next `enter`, or earlier if the queue fills.
  io_uring_sqe* request() noexcept;

  /// A header for `request` that describes `pieces`, and lasts until it has been submitted.
  const msghdr* message_for(const io_uring_sqe* request, std::span<iovec> pieces) noexcept;

  /// Submits the requests and lets the kernel post its completions. Returns how many there are.
  unsigned enter(bool block) noexcept;

  struct Completion {
    std::uint64_t tag;
    int result;
    unsigned flags;
  };

  /// Takes one of the completions that `enter` has counted.
  Completion take() noexcept;

  /// The one that `take` would return after `ahead` others.
  Completion peek(unsigned ahead) const noexcept {
    const io_uring_cqe& entry = ring_.cq.cqes[(*ring_.cq.khead + ahead) & ring_.cq.ring_mask];
    return {entry.user_data, entry.res, entry.flags};
  }

  /// The buffer that a receive has filled, which is the caller's until `provide`.
  const char* buffer(unsigned id) const noexcept { return memory_->buffers[id].data(); }
  void provide(unsigned id) noexcept;

 private:
  static constexpr unsigned request_count = 256;
  static constexpr unsigned completion_count = 4096;
  /// The extra cache line keeps the buffers' first bytes out of each other's cache sets.
  static constexpr unsigned buffer_size = 16 * 1024 + 64;
  /// The kernel wants the table of buffers on a page, and no page is larger than this.
  static constexpr std::size_t page_alignment = std::size_t{64} * 1024;

  struct Message {
    msghdr header;
    Pieces pieces;
  };

  struct alignas(page_alignment) Memory {
    std::array<io_uring_buf, buffer_count> table;
    std::array<Message, request_count> messages;
    std::array<std::array<char, buffer_size>, buffer_count> buffers;
  };

  int submit_and_wait() noexcept;
  io_uring_buf_ring* table() noexcept { return reinterpret_cast<io_uring_buf_ring*>(memory_->table.data()); }

  /// Left uninitialized, so that only the pages that are used take memory.
  const std::unique_ptr<Memory> memory_ = std::make_unique_for_overwrite<Memory>();
  io_uring ring_{};
  unsigned wait_flags_ = IORING_ENTER_GETEVENTS;
  std::uint16_t provided_ = 0;  ///< The tail of the table.
};

}  // namespace weft::io
