#pragma once

#include <cstddef>
#include <deque>
#include <iterator>
#include <source_location>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/errors.hpp>
#include <weft/ext/slot.hpp>
#include <weft/scope.hpp>

namespace weft {

namespace detail {

/// Keeps an item for a task: by reference if it outlives its iterator, and else by value.
template <class Iterator>
struct MappedItem {
  using Reference = std::iter_reference_t<Iterator>;
  static constexpr bool stays = std::forward_iterator<Iterator> && std::is_lvalue_reference_v<Reference>;
  using Type = std::conditional_t<stays, Reference, std::remove_cvref_t<Reference>>;

  Type&& get() { return static_cast<Type&&>(item); }
  Type item;
};

}  // namespace detail

/// Calls `function(item)` for each item, in tasks on this loop, at most `limit` at a time. Waits for them,
/// and returns a vector of the results in the order of the items, or nothing if they are `void`. Items are
/// read only as there is room, so they may come from a generator. Failure and cancellation are those of
/// `scope`. Loops only.
template <class Range, class F>
auto map_concurrent(Range&& items, std::size_t limit, F function,
                    std::source_location origin = std::source_location::current()) {
  using Item = detail::MappedItem<decltype(std::begin(items))>;
  using Result = std::remove_cvref_t<std::invoke_result_t<F&, typename Item::Type>>;
  constexpr bool collects = !std::is_void_v<Result>;

  std::deque<ext::Slot<Result>> slots;
  std::size_t unfinished = 0;
  scope([&](Scope& tasks) {
    tasks.wait_for_room(limit);
    for (auto&& item : items) {
      auto* slot = collects ? &slots.emplace_back() : nullptr;
      ++unfinished;
      auto call = [&, slot, kept = Item{std::forward<decltype(item)>(item)}]() mutable {
        if constexpr (collects) {
          slot->fill([&]() -> Result { return function(kept.get()); });
        } else {
          static_cast<void>(slot);
          function(kept.get());
        }
        --unfinished;
      };
      tasks.spawn(std::move(call), origin);
      tasks.wait_for_room(limit);
    }
  });
  // The tasks alone were cancelled, as at the end of a request whose code is shielded.
  if (unfinished != 0) throw FutureCancelled();

  if constexpr (collects) {
    std::vector<Result> results;
    results.reserve(slots.size());
    for (ext::Slot<Result>& slot : slots) results.push_back(slot.take());
    return results;
  }
}

}  // namespace weft
