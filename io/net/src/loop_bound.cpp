#include <weft/io/ext/loop_bound.hpp>

#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/io/ext/runtime_handle.hpp>
#include <weft/io/handle.hpp>

namespace weft::io {

LoopBound::LoopBound()
    : runtime_(RuntimeHandle::of(ext::require_loop("opening a socket or a stream"))),
      creator_(ext::current_loop()) {}

LoopBound::~LoopBound() { closed_.set_value(); }

ext::Loop* LoopBound::bind() noexcept {
  ext::Loop* home = home_.load();
  if (home != nullptr) return home;
  ext::Loop* chosen = runtime_->is_current() ? ext::current_loop() : creator_;
  return home_.compare_exchange_strong(home, chosen) ? chosen : home;
}

void LoopBound::call(ext::FunctionRef<void()> operation) {
  // When the runtime cancels all of its tasks, that includes the task of a forwarded call. The operation has
  // then not happened, and the next round finds out whether the caller is cancelled too or the runtime has
  // stopped.
  for (;;) {
    checkpoint();
    ext::Loop* home = bind();
    if (home == ext::current_loop() && (runtime_->is_open() || runtime_->is_current())) [[likely]] {
      call_here(operation);
      return;
    }
    if (call_there(*home, operation)) return;
  }
}

void LoopBound::call_here(ext::FunctionRef<void()> operation) {
  // Another task may drop the handle while this one waits.
  const auto self = ext::Ref<LoopBound>::share(this);
  if (!called_) [[unlikely]] {
    if (Descriptor* polled = descriptor()) {
      polled->attach();
      retain();
    }
    called_ = true;
  }
  operation();
}

bool LoopBound::call_there(ext::Loop& home, ext::FunctionRef<void()> operation) {
  const auto self = ext::Ref<LoopBound>::share(this);
  return runtime_->call(home, [&] { call_here(operation); });
}

void LoopBound::dispatch(void (*action)(LoopBound&) noexcept) {
  ext::Loop* home = home_.load();
  if (home == nullptr) return;
  if (home == ext::current_loop() && runtime_->is_current()) {
    action(*this);
  } else {
    runtime_->post(*home, [self = ext::Ref<LoopBound>::share(this), action] { action(*self); });
  }
}

void LoopBound::drop() noexcept {
  if (!handles_.drop()) return;
  dispatch([](LoopBound& self) noexcept {
    if (self.called_) self.on_dropped();
  });
  release();
}

void LoopBound::set_referenced(bool referenced) {
  referenced_.store(referenced);
  dispatch([](LoopBound& self) noexcept { self.update_reference(); });
}

void LoopBound::update_reference() noexcept {
  const bool needed = waiting_ > 0 && referenced_.load();
  if (std::exchange(holds_reference_, needed) != needed)
    needed ? ext::add_reference() : ext::drop_reference();
}

LoopBound::Waiting::Waiting(LoopBound& object) noexcept : object_(object) {
  ++object_.waiting_;
  object_.update_reference();
}

LoopBound::Waiting::~Waiting() {
  --object_.waiting_;
  object_.update_reference();
}

void LoopBound::wait(ext::Notify& notify) {
  const Waiting waiting(*this);
  notify.wait(Awaited{"a socket or a stream"});
}

void LoopBound::close_and_join() {
  descriptor()->close();
  shield([&] { closed().wait(); });
}

void LoopBound::finish() noexcept {
  closed_.set_value();
  release();
}

void Handle::Drop::operator()(LoopBound* object) const noexcept { object->drop(); }

LoopBound& Handle::object() const {
  if (!object_) throw std::logic_error("the socket handle is empty");
  return *object_;
}

void Handle::unref() const { object().set_referenced(false); }
void Handle::ref() const { object().set_referenced(true); }
Future<> Handle::closed() const { return object().closed(); }

}  // namespace weft::io
