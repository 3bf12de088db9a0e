// The actors that several workloads use.
#pragma once

#include <utility>

#include <weft/weft.hpp>

#include "workloads.hpp"

// NOLINTBEGIN(google-global-names-in-headers): only the workloads include this
using weft::ActorOptions;
using weft::ActorRef;
using weft::spawn_actor;
// NOLINTEND(google-global-names-in-headers)

inline const ActorOptions holds_one{.capacity = 1};

/// Adds up `left` values, and settles a promise with their sum.
struct Sum {
  Value left;
  weft::Promise<Value> done;
  Value sum = 0;

  void handle(Value value) {
    sum += value;
    if (--left == 0) done.set_value(sum);
  }
};

/// Calls `start` with a `Sum` of `count` values, and waits for it.
template <class F>
Value sum_of(Value count, const ActorOptions& options, F start) {
  weft::Promise<Value> done;
  const auto sum = done.future();
  start(spawn_actor<Sum>(options, count, std::move(done)));
  return sum.get();
}

template <class F>
Value sum_of(Value count, F start) {
  return sum_of(count, {}, start);
}

struct Successor {
  static Value handle(Value value) { return value + 1; }
};

/// The same cheap sequence in every language. The state runs from 1 to 65,536.
inline Value draw(Value& state) { return state = state * 75 % 65537; }
