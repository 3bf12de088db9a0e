#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/load.hpp>

namespace weft::http {

/// Chooses a loop for each new connection: one that is not stalled, then the less busy, then the one with
/// fewer connections. One thread at a time.
///
/// A choice compares two loops, however many there are: the next in rotation, and the lighter of the last
/// two. Each update replaces the latter with the lightest of all. Loops with equal loads are thus taken in
/// turn.
///
/// A new connection takes a while to show in its loop's load. If the load alone decided, a whole burst would
/// go to the loop that was slightly less busy before it. So being less busy earns a loop only so many more
/// new connections than the other, and those stop being new as fast as the load comes to reflect them.
class Balancer {
 public:
  /// How many connections the loop with this index has.
  using Connections = ext::FunctionRef<std::size_t(std::size_t)>;

  explicit Balancer(std::size_t loops) : loops_(loops) {}

  /// The caller gives that loop one more connection.
  std::size_t choose(Connections connections) noexcept;

  /// Takes what an `ext::LoadObserver` is told, and returns the lightest loop.
  std::size_t update(std::span<const ext::Load> loads, float weight, Connections connections) noexcept;

  /// Whether work that has to wait for `loop` would be clearly better off on `other`.
  bool is_far_behind(std::size_t loop, std::size_t other) const noexcept;

 private:
  struct LoopLoad {
    bool stalled = false;
    int level = 0;                  ///< How busy it is.
    float average_connections = 0;  ///< The moving average of its connections.
  };

  struct Candidate {
    std::size_t index;
    std::size_t connections;
  };

  bool is_less_loaded(Candidate one, Candidate other) const noexcept;

  std::vector<LoopLoad> loops_;
  std::size_t next_ = 0;
  std::size_t least_loaded_ = 0;
};

}  // namespace weft::http
