#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <weft/ext/loop.hpp>
#include <weft/ext/notify.hpp>
#include <weft/ext/ref.hpp>
#include <weft/ext/spin_lock.hpp>

#include "websocket/frame.hpp"

namespace weft::ws {

/// What a `Socket` points to: the outgoing frames, on their way to the connection's loop, which is the
/// queue's home loop.
///
/// Every frame passes through this queue, even one from the home loop, so a sender that moves between loops
/// keeps its order. The first frame in an empty queue posts the flush task, which takes all the frames that
/// are queued by the time it runs. The connection does not end while the queue is open or the flush task is
/// posted, and the runtime does not end before the connection. So the home loop exists for every post.
class SendQueue final : public ext::Counted {
 public:
  enum class QueueState : std::uint8_t {
    open,
    closing,     ///< Nothing more is sent.
    overflowed,  ///< As `closing`, and the queue is not worth waiting for.
  };

  /// Home loop only. When the queue closes, it writes the reason to `outcome`. The home loop may use
  /// `outcome` once its own call of `close` has returned, or `set_unsent` has returned true.
  SendQueue(Role role, ext::Runnable& flush_task, Close& outcome, std::size_t limit,
            std::string_view subprotocol, std::shared_ptr<http::MemoryBudget> budget);

  /// Makes `send` compress messages, as `deflate_message` does. Call it before the queue is shared.
  void start_compressing(std::uint8_t window_bits) noexcept;

  // Any thread; only `wait_for_room` waits.

  /// False unless the frame was queued. If the queue is over its limit, or the server's budget has no room,
  /// the queue closes instead.
  bool send(Opcode opcode, const Bytes& payload);

  /// If the queue is open, closes it and adds a close frame. `Close::lost` adds no frame.
  void close(Close close, QueueState state = QueueState::closing);

  /// No more messages are to be handled.
  void stop_handling() noexcept { handling_stopped_.store(true, std::memory_order_relaxed); }
  bool is_handling_stopped() const noexcept { return handling_stopped_.load(std::memory_order_relaxed); }

  void wait_for_room();

  QueueState state() const noexcept { return state_.load(std::memory_order_relaxed); }
  bool is_open() const noexcept { return state() == QueueState::open; }
  std::size_t queued() const noexcept { return queued_.load(std::memory_order_relaxed); }
  /// Whether a producer should wait. `allowance` bytes of the queue do not count towards the 64 KiB.
  bool is_congested(std::size_t allowance = 0) const noexcept {
    return queued() > std::min(limit_, allowance + high_water) && is_open();
  }
  Role role() const noexcept { return role_; }
  http::MemoryBudget& budget() const noexcept { return *budget_; }
  std::string_view subprotocol() const noexcept {
    return subprotocol_ ? std::string_view(*subprotocol_) : "";
  }

  // Home loop only.

  /// For the flush task: moves the frames to `frames`, which is empty.
  void collect(io::OutputQueue& frames) noexcept;

  /// Records how much of what `collect` has taken is still unsent. True if the queue is closed and its last
  /// frame has been sent.
  bool set_unsent(std::size_t unsent) noexcept;

  bool is_flush_posted() noexcept;

 private:
  static constexpr std::size_t high_water = std::size_t{64} * 1024;

  bool send_compressed(Opcode opcode, const Bytes& payload);
  bool send_as_is(Opcode opcode, const Bytes& payload);
  /// For a client, `payload` is the whole frame, here and in `add`. So masking needs no lock.
  bool enqueue(Opcode opcode, const Bytes& payload);
  bool refuse(int code, std::string reason);

  // Under `lock_`.
  bool charge_copies(std::size_t size) noexcept;
  void add(Opcode opcode, const Bytes& payload);
  void post_and_unlock(ext::SpinGuard& guard) noexcept;

  const Role role_;
  ext::SpinLock lock_;
  bool posted_ = false;                              ///< Under `lock_`.
  std::atomic<bool> handling_stopped_{false};        ///< Any thread. It publishes nothing, so it is relaxed.
  std::atomic<QueueState> state_{QueueState::open};  ///< As `queued_`.
  std::uint8_t window_bits_ = 0;                     ///< Zero without compression.
  /// Below this size, a payload is neither masked, compressed nor charged.
  std::uint16_t direct_limit_ = role_ == Role::client ? 0 : io::OutputQueue::usual_block + 1;
  /// It is written under `lock_`. It publishes nothing, so it is relaxed.
  std::atomic<std::size_t> queued_{0};
  io::OutputQueue frames_;  ///< Under `lock_`.
  ext::Notify room_;        ///< Under `lock_`.
  const std::shared_ptr<http::MemoryBudget> budget_;
  std::size_t copied_ = 0;     ///< Under `lock_`. A bound on the copied bytes beyond `high_water`.
  http::MemoryCharge charge_;  ///< Under `lock_`. For those bytes.
  const std::size_t limit_;
  ext::Loop& home_;
  ext::Runnable& flush_task_;
  const std::unique_ptr<const std::string>
      subprotocol_;  ///< Null for none, which keeps most sockets smaller.
  Close& outcome_;   ///< Under `lock_` while it is open.
};

}  // namespace weft::ws
