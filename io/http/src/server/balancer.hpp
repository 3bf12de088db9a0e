#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <weft/ext/function_ref.hpp>
#include <weft/ext/load.hpp>

namespace weft::http {

/// Chooses a loop for each new connection. It prefers a loop that is not stalled, then the less busy one,
/// then the one with fewer connections. One thread at a time.
///
/// A choice compares only two loops, however many there are: the next in rotation, and the less loaded of the
/// two that were compared last. Each `update` replaces the latter with the least loaded loop of all. Loops
/// with equal loads are thus taken in rotation.
///
/// A new connection takes a while to show in its loop's load. If the load alone decided, a whole burst would
/// go to the loop that was slightly less busy before the burst. So a less busy loop gets only a limited lead
/// in new connections. A connection stops counting as new at the rate at which the load comes to reflect it.
class Balancer {
 public:
  /// How many connections the loop with this index has.
  using Connections = ext::FunctionRef<std::size_t(std::size_t)>;

  explicit Balancer(std::size_t loops) : loops_(loops) {}

  /// Returns a loop's index. The caller must give that loop one more connection.
  std::size_t choose(Connections connections) noexcept;

  /// Takes the arguments of `ext::LoadObserver::on_load`, and returns the least loaded loop.
  std::size_t update(std::span<const ext::Load> loads, float weight, Connections connections) noexcept;

  /// Whether work that has to wait for `loop` would be clearly better off on `other`.
  bool is_far_behind(std::size_t loop, std::size_t other) const noexcept;

 private:
  struct LoopLoad {
    bool stalled = false;
    int level = 0;                  ///< How busy the loop is, in coarse steps.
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
