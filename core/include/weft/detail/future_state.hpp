#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <type_traits>
#include <utility>

#include <weft/detail/callback.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/ref.hpp>
#include <weft/ext/slot.hpp>
#include <weft/ext/spin_lock.hpp>

namespace weft {
/// A future that holds an exception is `finished`.
enum class FutureState : std::uint8_t { pending, cancelled, finished };
}  // namespace weft

namespace weft::detail {

/// Told once, when a future settles: on the settling thread and under the future's lock, so it does no more
/// than wake or post.
struct Listener : ext::Link<Listener> {
  using Function = void (*)(Listener&) noexcept;
  explicit Listener(Function function) noexcept : notify(function) {}
  Function notify;
};

/// All of a future that does not depend on its type. Any thread.
///
/// Whoever wins `claim` writes the result and then calls `publish`; a task is the only producer of its own
/// result and needs no claim. The result is read only after `state` has left `pending`.
class FutureCore : public ext::Counted {
 public:
  using Counted::Counted;
  ~FutureCore() override { lock_.await_release(); }

  /// Acquire, paired with the release in `publish`.
  FutureState state() const noexcept { return state_.load(std::memory_order_acquire); }
  bool done() const noexcept { return state() != FutureState::pending; }

  virtual bool cancel() noexcept;

  bool claim() noexcept { return !claimed_.exchange(true, std::memory_order_relaxed); }
  void publish(FutureState state) noexcept;
  void publish(std::exception_ptr error) noexcept;
  /// Publishes `error`, or else `state`, and gives up the caller's reference before a reader can see either.
  /// So the result is destroyed with the readers' last handle, and not some time later on this thread.
  void publish_and_release(FutureState state, std::exception_ptr&& error) noexcept;
  /// Fails with `BrokenPromise`, unless it is settled.
  void abandon() noexcept;

  /// False if the future has settled already.
  bool listen(Listener& listener) noexcept;
  /// False if the listener has been told. Either way it is not touched again.
  bool unlisten(Listener& listener) noexcept;

  /// The task that gives the result, or null.
  virtual const ext::Work* producer() const noexcept { return nullptr; }

  /// The caller keeps a reference meanwhile. Throws `std::logic_error` in the task that gives the result.
  void wait();
  void wait_shielded() noexcept;

  /// Throws what a settled future holds in place of a value.
  void check() {
    if (error_ || state() == FutureState::cancelled) [[unlikely]]
      throw_failure();
  }

  /// The exception of a settled future, or null. It now counts as read.
  std::exception_ptr error() noexcept;
  /// The same, but it stays unread.
  const std::exception_ptr& peek_error() const noexcept { return error_; }

 protected:
  /// For the most derived destructor, while `source` can still be asked for its label.
  void report_unread(const ext::Work* source) noexcept {
    if (error_) [[unlikely]]
      report_error_of(source);
  }
  [[noreturn]] static void throw_taken();

  std::atomic<bool> taken_{false};  ///< The value has been moved out. It guards no data, so it is relaxed.

 private:
  virtual bool given_by_caller() const noexcept { return false; }
  void announce(FutureState state) noexcept;
  [[noreturn]] void throw_failure();
  void report_error_of(const ext::Work* source) noexcept;

  ext::SpinLock lock_;
  std::atomic<FutureState> state_{FutureState::pending};
  std::atomic<bool> claimed_{false};     ///< Relaxed: only the winner writes, and `state_` publishes that.
  std::atomic<bool> error_read_{false};  ///< Read by the destructor alone, after the last release.
  std::exception_ptr error_;
  ext::List<Listener, Listener> listeners_;  ///< Under `lock_`.
};

/// `std::is_copy_constructible`, without its false yes for a container of move-only items. `Outer` are the
/// types that hold `T`, at which the search of a recursive type ends.
template <class T, class... Outer>
constexpr bool copyable() {
  constexpr bool is_view =
      std::is_trivially_copy_constructible_v<T> || requires { typename T::iterator_category; };
  constexpr bool look_inside = !is_view && !(std::is_same_v<T, Outer> || ...);
  if constexpr (!std::is_copy_constructible_v<T>) {
    return false;
  } else if constexpr (look_inside && requires { typename T::value_type; }) {
    return copyable<typename T::value_type, T, Outer...>();
  } else if constexpr (look_inside && requires { std::tuple_size<T>::value; }) {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return (copyable<std::tuple_element_t<Index, T>, T, Outer...>() && ...);
    }(std::make_index_sequence<std::tuple_size<T>::value>());
  } else {
    return true;
  }
}

template <class T>
class FutureValue : public FutureCore {
 public:
  using FutureCore::FutureCore;
  ~FutureValue() override { report_unread(nullptr); }

  T take() {
    check();
    if constexpr (!std::is_void_v<T>) {
      if (taken_.exchange(true, std::memory_order_relaxed)) throw_taken();
    }
    return slot.take();
  }

  T read() {
    if constexpr (copyable<T>()) {
      check();
      if (taken_.load(std::memory_order_relaxed)) throw_taken();
      return slot.value();
    } else {
      return take();
    }
  }

  /// For a holder that will not read again: no copy is made if it is the last.
  T consume() {
    if constexpr (!std::is_trivially_copyable_v<T>) {
      if (unique()) return take();
    }
    return read();
  }

  ext::Slot<T> slot;
};

/// The callback of `on_done`.
class DoneCallback : public Callback, Listener {
 public:
  DoneCallback(FutureCore& future, std::source_location origin) noexcept;

  /// Takes over the caller's reference.
  void start();

 private:
  friend class CancelLink;

  void apply_requests() noexcept override;
  void withdraw() noexcept override;

  ext::Ref<FutureCore> future_;
};

/// Drops a callback that has not begun when a future is cancelled. It lives in the callback's function.
class CancelLink : Listener {
 public:
  CancelLink() noexcept;
  /// Only before `start`.
  CancelLink(CancelLink&& /*other*/) noexcept : CancelLink() {}
  ~CancelLink();

  /// `future` is pending, and outlives this.
  void start(FutureCore& future, DoneCallback& callback) noexcept;

 private:
  FutureCore* future_ = nullptr;
  DoneCallback* callback_ = nullptr;
};

}  // namespace weft::detail
