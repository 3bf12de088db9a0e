#include "websocket/send_queue.hpp"

#include <string>
#include <utility>

#include "websocket/deflate.hpp"

namespace weft::ws {

SendQueue::SendQueue(Role role, ext::Runnable& flush_task, Close& outcome, std::size_t limit,
                     std::string_view subprotocol, std::shared_ptr<http::MemoryBudget> budget)
    : role_(role),
      budget_(std::move(budget)),
      charge_(*budget_),
      limit_(limit),
      home_(*ext::current_loop()),
      flush_task_(flush_task),
      subprotocol_(subprotocol.empty() ? nullptr : std::make_unique<std::string>(subprotocol)),
      outcome_(outcome) {}

void SendQueue::start_compressing(std::uint8_t window_bits) noexcept {
  window_bits_ = window_bits;
  direct_limit_ = std::min<std::uint16_t>(direct_limit_, least_deflated);
}

bool SendQueue::send(Opcode opcode, const Bytes& payload) {
  if (payload.size() < direct_limit_) [[likely]]
    return enqueue(opcode, payload);
  const bool compresses = window_bits_ != 0 && payload.size() >= least_deflated;
  return compresses ? send_compressed(opcode, payload) : send_as_is(opcode, payload);
}

[[gnu::noinline]] bool SendQueue::send_compressed(Opcode opcode, const Bytes& payload) {
  const std::optional<Bytes> packed = is_open() ? deflate_message(payload, window_bits_) : std::nullopt;
  if (!packed) return send_as_is(opcode, payload);
  return send_as_is(opcode == Opcode::text ? Opcode::compressed_text : Opcode::compressed_binary, *packed);
}

[[gnu::noinline]] bool SendQueue::send_as_is(Opcode opcode, const Bytes& payload) {
  if (role_ == Role::client) return enqueue(opcode, masked_frame(opcode, payload));
  const bool is_shared = payload.size() > io::OutputQueue::usual_block;
  if (!is_shared || (payload.size() <= http::MemoryBudget::small && queued() <= high_water)) [[likely]]
    return enqueue(opcode, payload);
  const std::optional<Bytes> held = budget_->try_charge(payload);
  return held ? enqueue(opcode, *held) : refuse(Close::try_again_later, no_room);
}

bool SendQueue::enqueue(Opcode opcode, const Bytes& payload) {
  ext::SpinGuard guard(lock_);
  if (!is_open()) return false;
  // A server's control frames need no limit: no ping is read, and so answered, while the queue is over it.
  if (queued() > std::min(limit_, high_water) && (!is_control(opcode) || role_ == Role::client))
      [[unlikely]] {
    if (queued() > limit_) {
      guard.unlock();
      return refuse(
          Close::policy_violation,
          peer_of(role_).append(" is too slow: more than " + std::to_string(limit_) + " bytes are queued"));
    }
    if (payload.size() <= io::OutputQueue::usual_block &&
        !charge_copies(copied_ + frame_size(payload.size()))) {
      guard.unlock();
      return refuse(Close::try_again_later, no_room);
    }
  }
  add(opcode, payload);
  post_and_unlock(guard);
  return true;
}

bool SendQueue::refuse(int code, std::string reason) {
  close({.code = code, .reason = std::move(reason)}, QueueState::overflowed);
  return false;
}

/// Charges for the small payloads that were copied into the queue. It does so in large steps, because any
/// thread may charge a large amount, and few messages then change the charge.
bool SendQueue::charge_copies(std::size_t size) noexcept {
  constexpr std::size_t step = 2 * http::MemoryBudget::small;
  const std::size_t amount = size / step * step;
  if (amount > charge_.amount() && budget_->is_full()) return false;
  charge_.resize(amount);
  copied_ = size;
  return true;
}

void SendQueue::close(Close close, QueueState state) {
  Bytes payload = close.code == Close::lost ? Bytes() : close_payload(close);
  if (role_ == Role::client) payload = masked_frame(Opcode::close, payload);
  ext::SpinGuard guard(lock_);
  if (!is_open()) return;
  if (close.code != Close::lost) add(Opcode::close, payload);
  outcome_ = std::move(close);
  state_.store(state, std::memory_order_relaxed);
  post_and_unlock(guard);
}

void SendQueue::add(Opcode opcode, const Bytes& payload) {
  const std::size_t others = queued() - frames_.size();
  role_ == Role::client ? frames_.share(payload) : write_frame(frames_, opcode, payload);
  queued_.store(others + frames_.size(), std::memory_order_relaxed);
}

void SendQueue::post_and_unlock(ext::SpinGuard& guard) noexcept {
  if (std::exchange(posted_, true)) return guard.unlock();
  guard.unlock();
  ext::post(home_, flush_task_);
}

void SendQueue::wait_for_room() {
  checkpoint();
  const ext::SpinGuard guard(lock_);
  while (is_congested()) room_.wait(lock_, {"room in a WebSocket's queue"});
}

void SendQueue::collect(io::OutputQueue& frames) noexcept {
  ext::SpinGuard guard(lock_);
  posted_ = false;
  frames.splice(frames_);
}

bool SendQueue::set_unsent(std::size_t unsent) noexcept {
  ext::WakeList woken;
  const ext::SpinGuard guard(lock_);
  queued_.store(unsent + frames_.size(), std::memory_order_relaxed);
  if (copied_ > 0) charge_copies(std::min(copied_, queued() - std::min(queued(), high_water)));
  if (room_.has_waiters() && !is_congested()) room_.notify_all(woken);
  return !is_open() && queued() == 0;
}

bool SendQueue::is_flush_posted() noexcept {
  const ext::SpinGuard guard(lock_);
  return posted_;
}

}  // namespace weft::ws
