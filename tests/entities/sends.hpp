// What the tests of failing sends share.
#pragma once

#include <weft/flow.hpp>

#include "entities/entities.hpp"

namespace weft::test {

inline std::vector<long> amounts_of(const entities::Ref<Account>& account) {
  return account.events({.follow = false})
      .map([](const auto& stored) { return std::get<Added>(stored.event).amount; })
      .to_vector();
}

/// Each append takes a millisecond, and fails while `full` is set.
inline Disk disk_that_fills(const bool& full) {
  return {.before_append = [&full](const auto& /*append*/) {
    sleep_for(1ms);
    if (full) throw entities::StoreError("full");
  }};
}

/// Each step may dawdle, and one in `odds` fails while `faulty` is set.
inline Disk disk_that_fails_at_random(const bool& faulty, std::size_t odds) {
  const auto trouble = [&faulty, odds] {
    dawdle();
    if (faulty && testing::random(odds) == 0) throw entities::StoreError("fault");
  };
  return {.before_append = [trouble](const auto& /*append*/) { trouble(); },
          .after_append = trouble,
          .on_load = [trouble](auto /*key*/, auto& /*history*/) { trouble(); }};
}

}  // namespace weft::test
