#include "server/balancer.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace weft::http {
namespace {

/// Loops that are less busy than this are equals: a request seldom has to wait on either.
constexpr float equal_below = 0.5F;

/// The level of a loop that never sleeps.
constexpr int top_level = 16;

/// The lead in new connections that a loop gets for each level by which it is less busy.
constexpr float connections_per_level = 4;

}  // namespace

bool Balancer::is_less_loaded(Candidate one, Candidate other) const noexcept {
  if (loops_[one.index].stalled != loops_[other.index].stalled) return loops_[other.index].stalled;
  const auto growth = [this](Candidate candidate) {
    return std::max(static_cast<float>(candidate.connections) - loops_[candidate.index].average_connections,
                    0.0F);
  };
  if (const int gap = loops_[other.index].level - loops_[one.index].level; gap != 0) {
    const float lead = gap > 0 ? growth(one) - growth(other) : growth(other) - growth(one);
    if (lead < connections_per_level * static_cast<float>(std::abs(gap))) return gap > 0;
  }
  return one.connections < other.connections;
}

std::size_t Balancer::choose(Connections connections) noexcept {
  Candidate chosen{next_, connections(next_)};
  Candidate other{least_loaded_, connections(least_loaded_)};
  if (++next_ == loops_.size()) next_ = 0;
  if (is_less_loaded(other, chosen)) std::swap(chosen, other);
  ++chosen.connections;
  least_loaded_ = is_less_loaded(chosen, other) ? chosen.index : other.index;
  return chosen.index;
}

std::size_t Balancer::update(std::span<const ext::Load> loads, float weight,
                             Connections connections) noexcept {
  Candidate least_loaded{};
  for (std::size_t index = 0; index < loops_.size(); ++index) {
    const Candidate candidate{index, connections(index)};
    LoopLoad& loop = loops_[index];
    loop.stalled = loads[index].stalled;
    loop.level =
        static_cast<int>(std::max(loads[index].busy - equal_below, 0.0F) / (1 - equal_below) * top_level);
    loop.average_connections +=
        weight * (static_cast<float>(candidate.connections) - loop.average_connections);
    if (index == 0 || is_less_loaded(candidate, least_loaded)) least_loaded = candidate;
  }
  return least_loaded_ = least_loaded.index;
}

bool Balancer::is_far_behind(std::size_t loop, std::size_t other) const noexcept {
  if (loops_[other].stalled) return false;
  return loops_[loop].stalled || loops_[loop].level - loops_[other].level >= top_level / 2;
}

}  // namespace weft::http
