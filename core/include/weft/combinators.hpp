// Waiting for several futures or tasks, given as a range or as arguments of mixed types.
//
// A task that is given up (a temporary, `std::move(task)`, or an item of such a container) is cancelled and
// joined before the call ends, however it ends. Everything else is left as it is, also when the caller is
// cancelled. In a tuple or a variant, `void` becomes `std::monostate`. All of these wait, and any thread may
// call them.
#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <weft/detail/future_set.hpp>
#include <weft/task.hpp>

namespace weft {

/// No future that `any` was given has a value.
struct AllFailed : std::runtime_error {
  explicit AllFailed(std::vector<std::exception_ptr> failures);
  std::vector<std::exception_ptr> errors;  ///< In the order of the futures.
};

namespace detail {

template <class Handle>
using ResultOf = typename std::remove_cvref_t<Handle>::Result;

template <class H>
concept Handle = std::is_base_of_v<FutureHandle<ResultOf<H>>, std::remove_cvref_t<H>>;

template <class R>
concept HandleRange = std::ranges::input_range<R> && Handle<std::ranges::range_reference_t<R>>;

template <class R>
using RangeResult = ResultOf<std::ranges::range_reference_t<R>>;

template <class T>
using Value = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

template <class T>
Value<T> value_of(const FutureSet::Entry& entry) {
  if constexpr (std::is_void_v<T>) {
    entry.future->check();
    return {};
  } else {
    return entry.result<T>();
  }
}

}  // namespace detail

/// How one future ended. If it was cancelled, its error is `FutureCancelled`.
template <class T = void>
class Settled {
 public:
  explicit Settled(const detail::FutureSet::Entry& entry) : error_(detail::failure_of(*entry.future)) {
    if (!error_) value_.emplace(detail::value_of<T>(entry));
  }

  bool has_value() const noexcept { return !error_; }

  /// Null if it has a value.
  const std::exception_ptr& error() const noexcept { return error_; }

  /// Throws the error, if there is one.
  const detail::Value<T>& value() const {
    if (error_) std::rethrow_exception(error_);
    return *value_;  // NOLINT(bugprone-unchecked-optional-access): set when there is no error
  }
  detail::Value<T>& value() { return const_cast<detail::Value<T>&>(std::as_const(*this).value()); }

 private:
  std::exception_ptr error_;
  std::optional<detail::Value<T>> value_;
};

namespace detail {

/// A gathering of a range, with the shapes in which its results are returned.
template <class R>
struct RangeOf : FutureSet {
  using T = RangeResult<R>;

  explicit RangeOf(R&& handles) {
    constexpr bool given = !std::is_lvalue_reference_v<R> && !std::ranges::view<R>;
    for (auto&& handle : handles) {
      if constexpr (given) {
        add(std::move(handle));  // NOLINT(bugprone-move-forwarding-reference): the whole range is an rvalue
      } else {
        add(std::forward<decltype(handle)>(handle));
      }
    }
  }

  template <class Read>
  auto each(Read read) {
    std::vector<std::invoke_result_t<Read, const Entry&>> results;
    results.reserve(size());
    for (const Entry& entry : *this) results.push_back(read(entry));
    return results;
  }

  auto values() {
    if constexpr (!std::is_void_v<T>) return each(value_of<T>);
  }
  auto outcomes() {
    return each([](const Entry& entry) { return Settled<T>(entry); });
  }
  static T one(const Entry& entry) { return entry.result<T>(); }
};

/// The same for arguments.
template <class... Ts>
struct ArgumentsOf : FutureSet {
  using First = std::tuple_element_t<0, std::tuple<Ts...>>;
  using Variant = std::variant<Value<Ts>...>;

  template <class... Hs>
  explicit ArgumentsOf(Hs&&... handles) {
    (add(std::forward<Hs>(handles)), ...);
  }

  // A braced list is evaluated from left to right.
  auto values() {
    auto next = begin();
    return std::tuple<Value<Ts>...>{value_of<Ts>(step(next))...};
  }
  auto outcomes() {
    auto next = begin();
    return std::tuple<Settled<Ts>...>{Settled<Ts>(step(next))...};
  }
  static auto one(const Entry& entry) {
    if constexpr ((std::is_same_v<Ts, First> && ...)) {
      return entry.result<First>();
    } else {
      return alternative<0>(entry);
    }
  }

 private:
  static const Entry& step(auto& next) noexcept {
    const Entry& entry = *next;
    ++next;
    return entry;
  }

  template <std::size_t Index>
  static Variant alternative(const Entry& entry) {
    if constexpr (Index + 1 < sizeof...(Ts)) {
      if (entry.index != Index) return alternative<Index + 1>(entry);
    }
    return Variant(std::in_place_index<Index>,
                   value_of<std::tuple_element_t<Index, std::tuple<Ts...>>>(entry));
  }
};

template <HandleRange R>
RangeOf<R> gather(R&& handles) {
  return RangeOf<R>(std::forward<R>(handles));
}

template <Handle... Hs>
ArgumentsOf<ResultOf<Hs>...> gather(Hs&&... handles) {
  return ArgumentsOf<ResultOf<Hs>...>(std::forward<Hs>(handles)...);
}

}  // namespace detail

/// One range of futures or tasks, or one or more futures and tasks.
template <class... Inputs>
concept Futures = sizeof...(Inputs) > 0 && ((detail::Handle<Inputs> && ...) ||
                                            (sizeof...(Inputs) == 1 && (detail::HandleRange<Inputs> && ...)));

/// Every value, in order: a vector for a range (nothing if they are `void`), and a tuple for arguments.
/// Throws the first failure without waiting for the rest.
template <class... Inputs>
  requires Futures<Inputs...>
auto all(Inputs&&... inputs) {
  auto futures = detail::gather(std::forward<Inputs>(inputs)...);
  futures.all();
  return futures.values();
}

/// A `Settled` for each, in a vector or a tuple, once all have settled.
template <class... Inputs>
  requires Futures<Inputs...>
[[nodiscard]] auto all_settled(Inputs&&... inputs) {
  auto futures = detail::gather(std::forward<Inputs>(inputs)...);
  futures.wait(detail::FutureSet::Until::all_settled);
  return futures.outcomes();
}

/// The first value, in a variant if the types differ. Failures before it are passed over. Throws `AllFailed`.
template <class... Inputs>
  requires Futures<Inputs...>
auto any(Inputs&&... inputs) {
  auto futures = detail::gather(std::forward<Inputs>(inputs)...);
  return futures.one(futures.any());
}

/// The value or exception of the first to settle, in a variant if the types differ. Of those that have
/// settled before the call, the leftmost wins. Throws `std::invalid_argument` for an empty range.
template <class... Inputs>
  requires Futures<Inputs...>
auto race(Inputs&&... inputs) {
  auto futures = detail::gather(std::forward<Inputs>(inputs)...);
  return futures.one(futures.race());
}

/// As `race`, but returns the winner's position and leaves its result unread.
template <class... Inputs>
  requires Futures<Inputs...>
std::size_t first_settled(Inputs&&... inputs) {
  return detail::gather(std::forward<Inputs>(inputs)...).race().index;
}

}  // namespace weft
