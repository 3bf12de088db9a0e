// Loops over data on every core. Each of these counts as an `offload` job, so it waits, any thread may call
// it, and calls nest. The function is called from several threads at once, as const and in the caller's
// context.
//
// If it throws, or the caller is cancelled, no more work is begun and the waits and checkpoints of calls
// under way throw `Cancelled`. Once those have ended, the first exception is thrown.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <concepts>
#include <cstddef>
#include <functional>
#include <iterator>
#include <optional>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/offload.hpp>
#include <weft/waiter.hpp>

namespace weft {

namespace detail {

/// A run of consecutive items, the `index`-th of its loop.
struct Block {
  std::size_t index;
  std::size_t first;
  std::size_t end;
};

/// Cuts items into blocks whose sizes differ by one at most.
class Blocks {
 public:
  explicit Blocks(std::size_t items) noexcept
      : size_(std::min(items, most)),
        shortest_(std::max<std::size_t>(items / most, 1)),
        longer_ones_(items - size_ * shortest_) {}

  std::size_t size() const noexcept { return size_; }
  Block operator[](std::size_t index) const noexcept {
    const std::size_t first = index * shortest_ + std::min(index, longer_ones_);
    return {index, first, first + shortest_ + (index < longer_ones_ ? 1 : 0)};
  }

 private:
  /// Enough to balance uneven items over many cores, and to notice cancellation between two.
  static constexpr std::size_t most = 1024;

  std::size_t size_;
  std::size_t shortest_;
  std::size_t longer_ones_;
};

/// How many `offload` jobs the loop's runtime runs at once.
std::size_t offload_threads(const ext::Loop& loop) noexcept;

struct ParallelJob;

/// `offload`, for a function that runs one parallel loop. Its argument is null unless the caller is on a
/// loop.
void run_parallel_job(ext::FunctionRef<void(ParallelJob*)> function);

/// Runs the blocks from `first` up to `end`, or at least one and until `pause` is set. Returns the next.
using BlockRunner =
    ext::FunctionRef<std::size_t(std::size_t first, std::size_t end, const std::atomic<bool>& pause)>;

/// Never on a loop.
void run_blocks(ParallelJob* job, std::size_t blocks, BlockRunner body);

template <class F>
void for_each_block(ParallelJob* job, std::size_t items, const F& body) {
  const Blocks all(items);
  run_blocks(job, all.size(),
             [&body, all](std::size_t index, std::size_t end, const std::atomic<bool>& pause) {
               const Blocks blocks = all;
               do {
                 body(blocks[index]);
               } while (++index != end && !pause.load(std::memory_order_relaxed));
               return index;
             });
}

template <class F>
void for_each_index(ParallelJob* job, std::size_t items, const F& body) {
  for_each_block(job, items, [&body](Block block) {
    for (std::size_t index = block.first; index != block.end; ++index) body(index);
  });
}

template <class Items>
concept Indexable = std::random_access_iterator<decltype(std::begin(std::declval<Items&>()))>;

template <class Items>
std::size_t count_of(Items& items) {
  static_assert(!std::is_same_v<Items, std::vector<bool>>,
                "weft: the items of a std::vector<bool> share words, so threads may only use it as const");
  return static_cast<std::size_t>(std::end(items) - std::begin(items));
}

template <class Items>
decltype(auto) item_at(Items& items, std::size_t index) {
  return std::begin(items)[static_cast<std::ptrdiff_t>(index)];
}

/// Whether a reduction only adds numbers, and so runs no users' code, whose time nobody can tell in advance.
template <class Items, class T, class Combine, class Transform,
          class Iterator = decltype(std::begin(std::declval<Items&>()))>
inline constexpr bool is_plain_sum =
    std::contiguous_iterator<Iterator> && std::is_arithmetic_v<std::iter_value_t<Iterator>> &&
    std::is_arithmetic_v<T> && std::is_same_v<Transform, std::identity> &&
    (std::is_same_v<Combine, std::plus<>> || std::is_same_v<Combine, std::plus<T>>);

/// So many additions take a fraction of a loop's slice.
inline constexpr std::size_t longest_sum_in_place = 16'384;

}  // namespace detail

/// Calls `function(i)` for each integer from `first` up to, but without, `end`. Throws `std::out_of_range` if
/// their common type cannot hold both.
template <std::integral First, std::integral End, class F>
void parallel_for(First first, End end, const F& function) {
  using Int = std::common_type_t<First, End>;
  if (!std::in_range<Int>(+first) || !std::in_range<Int>(+end)) {
    throw std::out_of_range("parallel_for was given a negative bound and an unsigned one");
  }
  const auto base = static_cast<std::size_t>(first);  // NOLINT(bugprone-signed-char-misuse): it wraps back
  const std::size_t count = std::cmp_less(+first, +end) ? static_cast<std::size_t>(end) - base : 0;
  if (count == 0) return checkpoint();
  detail::run_parallel_job([&](detail::ParallelJob* job) {
    detail::for_each_block(job, count, [base, &function](detail::Block block) {
      const auto last = static_cast<Int>(base + block.end);
      for (auto i = static_cast<Int>(base + block.first); i != last; ++i) function(Int{i});
    });
  });
}

/// Calls `function(item)` for each item, which it may change.
template <detail::Indexable Items, class F>
void parallel_for(Items&& items, const F& function) {
  parallel_for(std::size_t{0}, detail::count_of(items),
               [&](std::size_t i) { function(detail::item_at(items, i)); });
}

/// What `function(item)` returns for each item, in their order.
template <detail::Indexable Items, class F>
auto parallel_map(Items&& items, const F& function) {
  using T = std::remove_cvref_t<decltype(function(*std::begin(items)))>;
  const std::size_t count = detail::count_of(items);
  std::vector<T> results;
  detail::run_parallel_job([&](detail::ParallelJob* job) {
    if constexpr (std::is_trivial_v<T> && !std::is_same_v<T, bool>) {
      results.resize(count);
      detail::for_each_index(job, count,
                             [&](std::size_t i) { results[i] = function(detail::item_at(items, i)); });
    } else {
      std::vector<std::optional<T>> slots(count);
      detail::for_each_index(job, count,
                             [&](std::size_t i) { slots[i].emplace(function(detail::item_at(items, i))); });
      results.reserve(count);
      for (std::optional<T>& slot : slots) results.push_back(*std::move(slot));
    }
  });
  return results;
}

/// Combines `initial` and `transform(item)` of each item, as `std::transform_reduce` does. `combine(T, T)`
/// must be associative, but need not be commutative. The grouping depends only on the number of items, so a
/// sum of doubles is the same on every run and machine.
template <detail::Indexable Items, class T, class Combine = std::plus<>, class Transform = std::identity>
T parallel_reduce(Items&& items, T initial, const Combine& combine = {}, const Transform& transform = {}) {
  const std::size_t count = detail::count_of(items);
  const auto value_at = [&](std::size_t i) -> T { return transform(detail::item_at(items, i)); };
  const auto fold = [&](detail::Block block) {
    T part = value_at(block.first);
    for (std::size_t i = block.first + 1; i != block.end; ++i) part = combine(std::move(part), value_at(i));
    return part;
  };
  const detail::Blocks blocks(count);
  if constexpr (detail::is_plain_sum<Items, T, Combine, Transform>) {
    if (count <= detail::longest_sum_in_place) {
      checkpoint();
      T sum = initial;
      for (std::size_t index = 0; index != blocks.size(); ++index) sum = combine(sum, fold(blocks[index]));
      return sum;
    }
  }
  detail::run_parallel_job([&](detail::ParallelJob* job) {
    std::vector<std::optional<T>> parts(blocks.size());
    detail::for_each_block(job, count, [&](detail::Block block) { parts[block.index].emplace(fold(block)); });
    for (std::optional<T>& part : parts) initial = combine(std::move(initial), *std::move(part));
  });
  return initial;
}

namespace detail {

/// Quicksort, with the two sides in parallel. `splits` bounds what bad pivots can cost.
template <class Iterator, class Less>
void sort_between(Iterator first, Iterator end, const Less& less, unsigned splits) {
  constexpr std::ptrdiff_t least_to_split = 4096;
  constexpr std::ptrdiff_t samples = 31;
  const auto count = end - first;
  if (count < least_to_split || splits == 0) return std::sort(first, end, std::cref(less));

  for (std::ptrdiff_t i = 1; i < samples; ++i) std::iter_swap(first + i, first + i * (count / samples));
  std::sort(first, first + samples, std::cref(less));
  std::iter_swap(first, first + samples / 2);
  const Iterator pivot = std::partition(first + 1, end, [&](const auto& x) { return less(x, *first); }) - 1;
  if (pivot != first) std::iter_swap(first, pivot);
  // A short left side suggests many items that equal the pivot, and those need no more sorting.
  const Iterator right =
      pivot - first > count / 8
          ? pivot + 1
          : std::partition(pivot + 1, end, [&](const auto& x) { return !less(*pivot, x); });
  for_each_block(nullptr, 2, [&](Block side) {
    sort_between(side.index == 0 ? first : right, side.index == 0 ? pivot : end, less, splits - 1);
  });
}

}  // namespace detail

/// Sorts in place. Equal items may change their order. If it is cancelled, all the items are still there.
template <detail::Indexable Items, class Less = std::less<>>
void parallel_sort(Items&& items, const Less& less = {}) {
  const auto splits = static_cast<unsigned>(2 * std::bit_width(detail::count_of(items)));
  offload([&] { detail::sort_between(std::begin(items), std::end(items), less, splits); });
}

}  // namespace weft
