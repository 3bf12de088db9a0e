#include "poll/reactor.hpp"

#include <sys/epoll.h>

#include <chrono>

#include <weft/io/poller.hpp>

#include "poll/network_stack.hpp"

namespace weft::io {

Reactor::CoalescedCall::CoalescedCall(Reactor& its_reactor, void (Reactor::*its_action)() noexcept) noexcept
    : Runnable([](Runnable& self) noexcept {
        auto& call = static_cast<CoalescedCall&>(self);
        call.queued = false;
        (call.reactor.*call.action)();
      }),
      reactor(its_reactor),
      action(its_action) {}

void Reactor::CoalescedCall::request(ext::Queue queue) noexcept {
  if (!std::exchange(queued, true)) ext::schedule(*this, queue);
}

Reactor& Reactor::current() {
  return static_cast<Reactor&>(
      ext::use_poller([](PollerKind kind) { return network_stack().make_reactor(kind); }));
}

void Reactor::start(Descriptor& descriptor, Operation operation) noexcept {
  if (operation == Operation::receive && descriptor.has_input_) queue_receive(descriptor);
}

void Reactor::stop_receiving(Descriptor& descriptor) noexcept { descriptor.link<ReceiveQueued>().unlink(); }

void Reactor::note_edges(Descriptor& descriptor, std::uint32_t events) noexcept {
  constexpr std::uint32_t broken = EPOLLERR | EPOLLHUP;
  constexpr std::uint32_t exceptional = broken | EPOLLRDHUP | EPOLLPRI;
  if ((events & exceptional) != 0) descriptor.exceptional_ = true;
  if ((events & (EPOLLIN | exceptional)) != 0) {
    descriptor.has_input_ = true;
    if (descriptor.wanted_.has(Operation::receive)) queue_receive(descriptor);
    descriptor.deliver_readiness(Operation::readable);
  }
  if ((events & (EPOLLOUT | broken)) != 0) descriptor.deliver_readiness(Operation::writable);
}

void Reactor::attach(Descriptor& descriptor) {
  add(descriptor);
  open_.push_back(descriptor);
}

void Reactor::request_flush(Descriptor& descriptor) noexcept {
  if (descriptor.link<FlushQueued>().linked()) return;
  unflushed_.push_back(descriptor);
  flush_.request(ext::Queue::flush);
}

void Reactor::flush() noexcept {
  ext::List<Descriptor, FlushQueued> due;
  due.append(unflushed_);
  flushing_several_ = false;
  while (Descriptor* descriptor = due.pop_front()) {
    flushing_several_ = flushing_several_ || !due.empty();
    descriptor->on_flush();
  }
}

void Reactor::send(Descriptor& descriptor, std::span<iovec> pieces) noexcept {
  // A batch of one would save no system call, and its completion would cost the loop a turn.
  if (flushing_several_ && !descriptor.pipe_ && send_in_batch(descriptor, pieces)) return;
  descriptor.on_sent(descriptor.send_now(pieces));
}

void BudgetedStep::request() noexcept { Reactor::current().request(*this); }

void Reactor::request(BudgetedStep& step) noexcept {
  if (!step.linked()) steps_.push_back(step);
  run_steps_.request(ext::Queue::immediate);
}

void Reactor::run_steps() noexcept {
  constexpr std::chrono::microseconds budget(500);
  const TimePoint end = now() + budget;
  while (BudgetedStep* step = steps_.pop_front()) {
    step->run();
    if (now() >= end) break;
  }
  if (!steps_.empty()) run_steps_.request(ext::Queue::immediate);
}

void Reactor::close(Descriptor& descriptor) noexcept {
  descriptor.link<Open>().unlink();
  descriptor.link<FlushQueued>().unlink();
  descriptor.link<ReceiveQueued>().unlink();
  if (closing_++ == 0) ext::add_reference();
  remove(descriptor);
}

void Reactor::release(Descriptor& descriptor) noexcept {
  descriptor.on_release();
  descriptor.fd_ = {};
  released_.push_back(descriptor);
  announce_.request(ext::Queue::close);
  if (--closing_ == 0) ext::drop_reference();
}

void Reactor::announce_closed() noexcept {
  while (Descriptor* descriptor = released_.pop_front()) descriptor->on_closed();
}

void Reactor::close_all() noexcept {
  announce_.queued = true;  // The loop will run nothing more.
  while (!open_.empty()) open_.front().close();
  while (closing_ > 0) poll(never);
  announce_closed();
}

}  // namespace weft::io

weft::PollerKind weft::this_loop::poller() { return io::Reactor::current().kind(); }
