#include "net/resident.hpp"

#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/io/handle.hpp>

#include "net/gate.hpp"

namespace weft::io {

Resident::Resident()
    : gate_(Gate::of(ext::require_loop("opening a socket or a stream"))), origin_(ext::current_loop()) {}

Resident::~Resident() { closed_.set_value(); }

ext::Loop* Resident::settle() noexcept {
  ext::Loop* home = home_.load();
  if (home != nullptr) return home;
  ext::Loop* chosen = gate_->inside() ? ext::current_loop() : origin_;
  return home_.compare_exchange_strong(home, chosen) ? chosen : home;
}

void Resident::call(ext::FunctionRef<void()> operation) {
  // The runtime cancels the task that carries a call when it cancels all of them. The operation has then not
  // happened, and the next attempt finds out what that means for the caller.
  for (;;) {
    checkpoint();
    ext::Loop* home = settle();
    if (home == ext::current_loop() && (gate_->open() || gate_->inside())) [[likely]] {
      call_here(operation);
      return;
    }
    if (call_there(*home, operation)) return;
  }
}

void Resident::call_here(ext::FunctionRef<void()> operation) {
  // Another task may drop the handle while this one waits.
  const auto self = ext::Ref<Resident>::share(this);
  if (!called_) [[unlikely]] {
    if (Descriptor* polled = descriptor()) {
      polled->attach();
      retain();
    }
    called_ = true;
  }
  operation();
}

bool Resident::call_there(ext::Loop& home, ext::FunctionRef<void()> operation) {
  const auto self = ext::Ref<Resident>::share(this);
  return gate_->call(home, [&] { call_here(operation); });
}

void Resident::visit(void (*action)(Resident&) noexcept) {
  ext::Loop* home = home_.load();
  if (home == nullptr) return;
  if (home == ext::current_loop() && gate_->inside()) {
    action(*this);
  } else {
    gate_->post(*home, [self = ext::Ref<Resident>::share(this), action] { action(*self); });
  }
}

void Resident::drop() noexcept {
  if (!handles_.drop()) return;
  visit([](Resident& self) noexcept {
    if (self.called_) self.on_dropped();
  });
  release();
}

void Resident::set_referenced(bool referenced) {
  referenced_.store(referenced);
  visit([](Resident& self) noexcept { self.update_reference(); });
}

void Resident::update_reference() noexcept {
  const bool needed = sleepers_ > 0 && referenced_.load();
  if (std::exchange(holds_reference_, needed) != needed)
    needed ? ext::add_reference() : ext::drop_reference();
}

void Resident::sleep(Sleepers& sleepers) {
  struct Presence {
    explicit Presence(Resident& its_resident) noexcept : resident(its_resident) { change(+1); }
    Presence(const Presence&) = delete;
    Presence& operator=(const Presence&) = delete;
    ~Presence() { change(-1); }
    void change(int by) const noexcept {
      resident.sleepers_ += by;
      resident.update_reference();
    }
    Resident& resident;
  };
  const Presence presence(*this);
  Sleeper sleeper;
  sleepers.push_back(sleeper);
  sleeper.waiter.park([&] { return sleeper.unlink(); });
}

void Resident::wake_all(Sleepers& sleepers) noexcept {
  while (Sleeper* sleeper = sleepers.pop_front()) sleeper->waiter.wake();
}

void Resident::close_and_join() {
  descriptor()->close();
  shield([&] { closed().wait(); });
}

void Resident::finish() noexcept {
  closed_.set_value();
  release();
}

void Handle::Drop::operator()(Resident* resident) const noexcept { resident->drop(); }

Resident& Handle::resident() const {
  if (!resident_) throw std::logic_error("the socket handle is empty");
  return *resident_;
}

void Handle::unref() const { resident().set_referenced(false); }
void Handle::ref() const { resident().set_referenced(true); }
Future<> Handle::closed() const { return resident().closed(); }

}  // namespace weft::io
