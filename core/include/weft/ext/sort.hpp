#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

namespace weft::ext {

/// A stable sort. Clang 19 warns of the one in libstdc++ 12.
template <class T, class Key>
std::vector<T> sorted_by(std::vector<T> items, Key key) {
  std::vector<std::pair<std::decay_t<std::invoke_result_t<Key&, T&>>, std::size_t>> order;
  order.reserve(items.size());
  for (T& item : items) order.emplace_back(std::invoke(key, item), order.size());
  std::ranges::sort(order);
  std::vector<T> sorted;
  sorted.reserve(items.size());
  for (const auto& place : order) sorted.push_back(std::move(items[place.second]));
  return sorted;
}

}  // namespace weft::ext
