#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace weft::detail {

/// The loops that may be asleep, one bit for each. Any thread.
///
/// A loop adds itself when it falls asleep, and stays in the set when it wakes. Only a search that finds it
/// awake takes it out. So a loop that sleeps and wakes all day only reads these words.
///
/// A loop marks its inbox and then adds itself, and a search takes it out and then looks at its inbox again.
/// All four are sequentially consistent, so no sleeper is left out of the set.
class SleeperSet {
 public:
  explicit SleeperSet(std::size_t loops) : words_((loops + word_bits - 1) / word_bits) {}

  void add(std::size_t loop) noexcept {
    std::atomic<std::uint64_t>& word = words_[loop / word_bits];
    const std::uint64_t bit = std::uint64_t{1} << loop % word_bits;
    if ((word.load() & bit) == 0) word.fetch_or(bit);
  }

  /// Calls `sleeps(loop)` for the loops in the set, beginning after `near`, until that is true.
  bool any_of(std::size_t near, auto sleeps) noexcept {
    const int start = static_cast<int>((near + 1) % word_bits);
    for (std::size_t step = 0; step < words_.size(); ++step) {
      const std::size_t index = (near / word_bits + step) % words_.size();
      for (std::uint64_t seen = words_[index].load(); seen != 0;) {
        const std::size_t position = (std::countr_zero(std::rotr(seen, start)) + start) % word_bits;
        const std::uint64_t bit = std::uint64_t{1} << position;
        seen &= ~bit;
        const std::size_t loop = index * word_bits + position;
        if (sleeps(loop)) return true;
        words_[index].fetch_and(~bit);
        if (sleeps(loop)) return add(loop), true;
      }
    }
    return false;
  }

 private:
  static constexpr std::size_t word_bits = 64;

  std::vector<std::atomic<std::uint64_t>> words_;
};

}  // namespace weft::detail
