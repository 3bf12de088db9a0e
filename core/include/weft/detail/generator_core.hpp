#pragma once

#include <cstddef>
#include <exception>
#include <optional>

#include <weft/context.hpp>
#include <weft/ext/coroutine.hpp>
#include <weft/ext/pool.hpp>

namespace weft::detail {

/// All of a generator that does not depend on its types. Values cross as pointers into the frame of the side
/// that is suspended. From its start to its end, only the thread that started it may touch it.
class GeneratorCore : public ext::Pooled {
 public:
  explicit GeneratorCore(std::size_t stack_size) noexcept : stack_size_(stack_size) {}
  GeneratorCore(const GeneratorCore&) = delete;
  GeneratorCore& operator=(const GeneratorCore&) = delete;
  virtual ~GeneratorCore() = default;

  /// Unwinds the body if it is suspended, and deletes the generator.
  struct Drop {
    void operator()(GeneratorCore* generator) const noexcept;
  };

  /// Runs the body to its next yield, and returns what it yields, or null at its end. `input` becomes the
  /// result of the yield that it is suspended in.
  void* advance(void* input) {
    if (state_ != State::suspended || thread_ != &local) [[unlikely]] {
      if (!prepare(input != nullptr)) return nullptr;
    }
    passed_ = input;
    return resume();
  }

  /// As `advance`, but that yield throws `error`.
  void* raise(std::exception_ptr error);

  /// From the body.
  void* yield(void* output) {
    if (closing_ || local.fiber != stack_) [[unlikely]]
      refuse_yield();
    passed_ = output;
    state_ = State::suspended;
    coroutine_->suspend();
    if (raised_) [[unlikely]]
      std::rethrow_exception(std::exchange(raised_, nullptr));
    return passed_;
  }

  bool suspended() const noexcept { return state_ == State::suspended; }
  bool done() const noexcept { return state_ > State::running; }

  /// Throws unless the body has returned.
  void require_result() const;

  [[noreturn]] static void throw_misuse(const char* what);

 private:
  enum class State : std::uint8_t { fresh, suspended, running, returned, threw, cancelled };

  struct Entry {
    void operator()() const noexcept { generator.run(); }
    GeneratorCore& generator;
  };

  virtual void invoke() = 0;

  void* resume() {
    state_ = State::running;
    coroutine_->resume();
    if (state_ == State::suspended) [[likely]]
      return passed_;
    finish();
    return nullptr;
  }

  bool prepare(bool has_input);
  void run() noexcept;
  void finish();
  [[noreturn]] void refuse_yield() const;

  void* passed_ = nullptr;
  std::exception_ptr raised_;  ///< On its way into the body, or out of it.
  const Local* thread_ = nullptr;
  const Fiber* stack_ = nullptr;
  State state_ = State::fresh;
  bool closing_ = false;
  const std::size_t stack_size_;
  Context context_ = Context::current();
  Entry entry_{*this};
  std::optional<ext::Coroutine> coroutine_;  ///< From the body's start to its end.
};

}  // namespace weft::detail
