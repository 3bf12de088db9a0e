// The free functions by which other layers reach a loop.
#include <stdexcept>
#include <string>

#include <weft/runtime.hpp>

#include "loop/loop.hpp"
#include "loop/scheduler.hpp"

namespace weft::ext {

using detail::local;

Loop& require_loop(const char* operation) {
  if (local.loop == nullptr) [[unlikely]] {
    throw std::logic_error(
        std::string(operation) +
        " was called on a thread that is no loop: call it inside weft::run or Runtime::submit");
  }
  return *local.loop;
}

Loop& loop_at(std::size_t index) {
  const auto& loops = require_loop("spawn_on").scheduler().loops();
  if (index >= loops.size()) {
    throw std::out_of_range("there is no loop " + std::to_string(index) + ": the runtime has " +
                            std::to_string(loops.size()));
  }
  return *loops[index];
}

std::size_t index_of(const Loop& loop) noexcept { return loop.index(); }
std::size_t loop_count(const Loop& loop) noexcept { return loop.scheduler().options().loops; }

void schedule(Runnable& work, Queue queue) noexcept { local.loop->schedule(work, queue); }

void post(Loop& loop, Runnable& work) noexcept {
  if (&loop == local.loop) return loop.make_ready(work);
  loop.inbox().post(work);
}

bool thief_is_waiting() noexcept { return local.loop->thief_is_waiting(); }

std::size_t thread_number() noexcept {
  return local.loop != nullptr ? local.loop->index() : detail::plain_thread_number();
}

void require_stack() {
  if (!local.loop->prepare_to_park(false)) detail::throw_no_stack();
}

void add_reference() noexcept { local.loop->add_references(1); }
void drop_reference() noexcept { local.loop->add_references(-1); }

Poller& use_poller(std::unique_ptr<Poller> (*make)(PollerKind)) {
  return require_loop("I/O").use_poller(make);
}

void Alarm::arm(TimePoint deadline) noexcept {
  if (!unlink() && referenced_) add_reference();
  deadline_ = deadline;
  local.loop->arm(*this);
}

bool Alarm::remove() noexcept {
  if (referenced_) drop_reference();
  return unlink();
}

void Alarm::set_referenced(bool referenced) noexcept {
  if (std::exchange(referenced_, referenced) != referenced && armed()) {
    local.loop->add_references(referenced ? 1 : -1);
  }
}

}  // namespace weft::ext

bool weft::detail::renew_budget() noexcept {
  return local.loop != nullptr && local.loop->renew_budget(tuning::budget_reserve);
}

namespace weft::this_loop {

std::size_t index() { return ext::require_loop("this_loop::index").index(); }
std::size_t count() { return ext::loop_count(ext::require_loop("this_loop::count")); }

}  // namespace weft::this_loop
