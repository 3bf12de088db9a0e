// What the cases of bench-features share. Each runs as NAME/SIZE/LOOPS, at 1, 10 and 100 times its usual
// size.
#pragma once

#include <initializer_list>

#include <weft/ext/function_ref.hpp>

namespace benchmark {
class State;
}

namespace features {

using Work = weft::ext::FunctionRef<void()>;

/// One run of a case, inside a runtime of its own.
class Bench {
 public:
  explicit Bench(benchmark::State& state);

  /// Whether to do another round of that many operations.
  bool round(long operations);
  /// Calls `work`. Only the time of these calls counts.
  void timed(Work work);
  /// Calls `work(loop)` in a task on each loop, and waits for all.
  void on_each_loop(weft::ext::FunctionRef<void(int)> work) const;

  /// Times rounds in which the loops share the calls `operation(0)` to `operation(count - 1)`, and returns
  /// how many calls it made.
  long repeat(int count, const auto& operation) {
    long calls = 0;
    for (; round(count); calls += count) timed([&] { share(count, operation); });
    return calls;
  }

  /// One such round, which is not timed.
  void share(int count, const auto& operation) const {
    on_each_loop([&](int loop) {
      for (int i = count * loop / loops, end = count * (loop + 1) / loops; i < end; ++i) operation(i);
    });
  }

  const int size;
  const int loops;

 private:
  benchmark::State& state_;
};

/// Fails the case unless its answer is `right`.
void require(bool right);

struct Case {
  const char* name;
  void (*run)(Bench&);
  int usual_size;  ///< Zero if it has none.
  int most_loops = 1;
};

/// A static one registers its cases.
struct Cases {
  Cases(std::initializer_list<Case> cases) noexcept;
};

}  // namespace features
