#pragma once

#include <cstdint>
#include <exception>
#include <type_traits>
#include <utility>

#include <weft/ext/list.hpp>
#include <weft/task.hpp>

namespace weft::detail {

/// The futures that one combinator waits for, whatever their types. It leaves nothing behind in any of them.
/// Only the caller of the combinator touches it.
class FutureSet {
 public:
  /// What ends the wait before all have settled. A cancelled future counts as a failure.
  enum class Until : std::uint8_t { all_settled, first_settled, first_value, first_failure };

  struct Race;

  struct Entry final : Listener, ext::Link<>, ext::Pooled {
    Entry(FutureCore& its_future, std::size_t its_index, bool is_owned) noexcept;

    template <class T>
    T result() const {
      return static_cast<FutureValue<T>&>(*future).consume();
    }

    const ext::Ref<FutureCore> future;
    const std::size_t index;
    const bool owned;      ///< A task that is cancelled and joined when the set is destroyed.
    Race* race = nullptr;  ///< Set while it listens. The settling thread reads it under the future's lock.
  };

  FutureSet() = default;

  /// Cancels all the tasks that it owns, and then joins them.
  ~FutureSet();

  /// Shares an lvalue, and takes over an rvalue.
  template <class Handle>
  void add(Handle&& handle) {
    using Plain = std::remove_cvref_t<Handle>;
    constexpr bool given = std::is_same_v<Handle, Plain>;
    constexpr bool owned = given && std::is_same_v<Plain, Task<typename Plain::Result>>;
    add_entry(handle.shared_state(), owned);
    if constexpr (owned) {
      handle.detach();
    } else if constexpr (given) {
      handle = {};
    }
  }

  /// Returns the entry that ended the wait, or null if all have settled and none did.
  const Entry* wait(Until until);

  /// Waits for every value, or throws the first failure.
  void all();
  /// The first with a value. Throws `AllFailed`.
  const Entry& any();
  /// The first to settle. Throws `std::invalid_argument` if there are none.
  const Entry& race();

  std::size_t size() const noexcept { return size_; }
  auto begin() noexcept { return entries_.begin(); }
  auto end() noexcept { return entries_.end(); }

 private:
  void add_entry(FutureCore& future, bool owned);

  ext::List<Entry> entries_;
  std::size_t size_ = 0;
};

/// What reading a settled future would throw, or null. It now counts as read.
std::exception_ptr failure_of(FutureCore& future) noexcept;

}  // namespace weft::detail
