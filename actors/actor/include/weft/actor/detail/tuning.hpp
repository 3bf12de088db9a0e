// The tuned numbers of actors. `weft/detail/tuning.hpp` says how to read the figures.
#pragma once

#include <cstddef>

namespace weft::detail::tuning {

/// How often an ask tries again for an actor that is running on another loop, before it is queued. On far
/// cores, with retries and without: store/2 takes 67 and 84, store-hot/2 75 and 114, askers/2 29 and 87.
inline constexpr int ask_retries = 7;

/// A sender yields after `bytes_between_yields` of messages that each have `large_message` bytes or more.
/// They are then handled while they are in the cache: heap64k/1 takes 620 against 1,600.
inline constexpr std::size_t large_message = 256;
inline constexpr std::size_t bytes_between_yields = std::size_t{64} * 1024;

}  // namespace weft::detail::tuning
