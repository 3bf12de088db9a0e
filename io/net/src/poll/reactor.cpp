#include "poll/reactor.hpp"

#include <sys/eventfd.h>
#include <sys/timerfd.h>

#include <chrono>

#include <weft/io/poller.hpp>

namespace weft::io {
namespace {

std::unique_ptr<ext::Poller> make_reactor(PollerKind kind) {
  if (kind == PollerKind::epoll) return make_epoll();
  try {
    return make_uring();
  } catch (const std::system_error&) {
    if (kind == PollerKind::io_uring) throw;
    return make_epoll();
  }
}

}  // namespace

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

Reactor::Reactor(std::size_t small_receive)
    : small_receive_(small_receive),
      wake_fd_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")),
      timer_(checked(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK), "timerfd_create")) {}

Reactor& Reactor::current() { return static_cast<Reactor&>(ext::use_poller(&make_reactor)); }

void Reactor::poll(TimePoint deadline) noexcept {
  const bool block = deadline != at_once;
  // A timer that is set too early only ends a poll early. So the timer is moved only to an earlier
  // time, and a server whose deadlines keep moving later rarely makes this system call.
  if (block && deadline < timer_deadline_) set_timer(deadline);
  collect(block);
}

void Reactor::set_timer(TimePoint deadline) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(deadline);
  itimerspec setting{};
  setting.it_value = {seconds.time_since_epoch().count(),
                      std::chrono::nanoseconds(deadline - seconds).count()};
  timerfd_settime(timer(), TFD_TIMER_ABSTIME, &setting, nullptr);
  timer_deadline_ = deadline;
}

void Reactor::wake() noexcept { eventfd_write(wake_fd(), 1); }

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
  const auto end = std::chrono::steady_clock::now() + budget;
  while (BudgetedStep* step = steps_.pop_front()) {
    step->run();
    if (std::chrono::steady_clock::now() >= end) break;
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
  while (closing_ > 0) collect(true);
  announce_closed();
}

}  // namespace weft::io

weft::PollerKind weft::this_loop::poller() { return io::Reactor::current().kind(); }
