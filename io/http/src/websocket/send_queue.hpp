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

/// What a `Socket` points to: the frames on their way to the connection's loop, its home.
///
/// Every frame takes this one way, even from home, so a sender that moves between loops keeps its order. The
/// first frame in an empty channel posts the courier, which takes all that have gathered by the time it runs.
/// The connection does not end while the channel is open or the courier is under way, and the runtime not
/// before the connection, so a post always finds its loop.
class SendQueue final : public ext::Counted {
 public:
  enum class QueueState : std::uint8_t {
    open,
    closing,     ///< Nothing more is sent.
    overflowed,  ///< As `closing`, and the queue is not worth waiting for.
  };

  /// At home, which runs `flush_task`. Why it closes is written to `outcome`, which is home's from then on:
  /// once its own `close` has returned, or `set_unsent` has said true.
  SendQueue(ext::Runnable& flush_task, Close& outcome, std::size_t limit, Bytes subprotocol,
            std::shared_ptr<http::MemoryBudget> budget) noexcept;

  // Any thread; only `wait_for_room` waits.

  /// False unless it is open. Beyond its limit or the server's budget it closes instead.
  bool send(Opcode opcode, const Bytes& payload);

  /// Unless it has left `open` already, it does so with a close frame, or with none for `Close::lost`.
  void close(Close close, QueueState state = QueueState::closing);

  /// No more messages are to be handled.
  void stop_handling() noexcept { handling_stopped_.store(true, std::memory_order_relaxed); }
  bool is_handling_stopped() const noexcept { return handling_stopped_.load(std::memory_order_relaxed); }

  void wait_for_room();

  QueueState state() const noexcept { return state_.load(std::memory_order_relaxed); }
  bool is_open() const noexcept { return state() == QueueState::open; }
  std::size_t queued() const noexcept { return queued_.load(std::memory_order_relaxed); }
  /// Whether a producer should wait, if `allowance` bytes of the queue are not held against it.
  bool is_congested(std::size_t allowance = 0) const noexcept {
    return queued() > std::min(limit_, allowance + high_water) && is_open();
  }
  std::string_view subprotocol() const noexcept { return subprotocol_; }

  // Home only.

  /// For the courier: moves the frames to an empty outbox.
  void collect(io::OutputQueue& frames) noexcept;

  /// Says how much of what has been collected is still unsent. True if its last frame has been sent.
  bool set_unsent(std::size_t unsent) noexcept;

  bool is_flush_posted() noexcept;

 private:
  static constexpr std::size_t high_water = std::size_t{64} * 1024;

  bool enqueue(Opcode opcode, const Bytes& payload);
  bool refuse(int code, std::string reason);

  // Under `lock_`.
  bool charge_copies(std::size_t size) noexcept;
  void add(Opcode opcode, const Bytes& payload);
  void post_and_unlock(ext::SpinGuard& guard) noexcept;

  ext::SpinLock lock_;
  bool posted_ = false;                        ///< Under `lock_`.
  std::atomic<bool> handling_stopped_{false};  ///< Any thread. It publishes nothing, so it is relaxed.
  /// These two are written under `lock_`. They publish nothing, so they are relaxed.
  std::atomic<QueueState> state_{QueueState::open};
  std::atomic<std::size_t> queued_{0};
  io::OutputQueue frames_;  ///< Under `lock_`.
  ext::Notify room_;        ///< Under `lock_`.
  const std::shared_ptr<http::MemoryBudget> budget_;
  std::size_t copied_ =
      0;  ///< Under `lock_`. Of the queue beyond `high_water`, at most this much is not shared.
  http::MemoryCharge charge_;  ///< Under `lock_`. For those bytes.
  const std::size_t limit_;
  ext::Loop& home_;
  ext::Runnable& flush_task_;
  const Bytes subprotocol_;
  Close& outcome_;  ///< Under `lock_` while it is open.
};

}  // namespace weft::ws
