#include <stdexcept>
#include <string>
#include <utility>

#include <weft/cancel.hpp>
#include <weft/detail/generator_core.hpp>
#include <weft/errors.hpp>

namespace weft::detail {

void GeneratorCore::throw_misuse(const char* what) {
  throw std::logic_error(std::string("generator: ") + what);
}

bool GeneratorCore::prepare(bool has_input) {
  switch (state_) {
    case State::fresh:
      if (has_input) throw_misuse("no yield is waiting for a value yet; start it with next()");
      coroutine_.emplace(entry_, stack_size_);
      thread_ = &local;
      return true;
    case State::suspended:
      if (thread_ != &local) throw_misuse("it was started on another thread");
      return true;
    case State::running: throw_misuse("it is running already");
    case State::cancelled: throw std::runtime_error("generator: it was cancelled before its end");
    case State::returned:
    case State::threw: break;
  }
  return false;
}

void GeneratorCore::run() noexcept {
  stack_ = local.fiber;
  const ContextGuard context(context_);
  try {
    invoke();
    state_ = State::returned;
  } catch (const Cancelled&) {
    raised_ = std::current_exception();
    state_ = State::cancelled;
  } catch (...) {
    raised_ = std::current_exception();
    state_ = State::threw;
  }
}

void GeneratorCore::finish() {
  coroutine_.reset();
  const std::exception_ptr error = std::exchange(raised_, nullptr);
  const bool unwound = closing_ && state_ == State::cancelled;
  if (error && !unwound) std::rethrow_exception(error);
}

void* GeneratorCore::raise(std::exception_ptr error) {
  if (!error) throw std::invalid_argument("generator: raise was given a null exception_ptr");
  if (state_ == State::fresh) state_ = State::threw;
  if (!prepare(false)) std::rethrow_exception(error);
  raised_ = std::move(error);
  return resume();
}

void GeneratorCore::refuse_yield() const {
  if (local.fiber != stack_) throw_misuse("yield was called from another task or generator");
  throw Cancelled();
}

void GeneratorCore::require_result() const {
  if (state_ != State::returned) throw_misuse("it has no result, because its function has not returned");
}

void GeneratorCore::Drop::operator()(GeneratorCore* generator) const noexcept {
  try {
    if (generator->state_ == State::running) throw_misuse("it was destroyed while it was running");
    if (generator->suspended()) {
      CancelScope unwinding;
      unwinding.cancel();
      generator->closing_ = true;
      generator->raise(std::make_exception_ptr(Cancelled()));
    }
  } catch (...) {
    report_error("generator", std::current_exception());
  }
  // Frames that could not be unwound may still be referred to, so they are left as they are.
  if (!generator->coroutine_) delete generator;
}

}  // namespace weft::detail
