#pragma once

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <thread>
#include <utility>
#include <vector>

#include <weft/detail/local.hpp>
#include <weft/metrics.hpp>

namespace weft::detail {

/// A row of words for each CPU: the value, then a histogram's buckets. They publish nothing, so every access
/// is relaxed. A thread may move to another CPU at any moment, so they are still added to atomically.
class Series {
 public:
  using Kind = metrics::Family::Kind;
  using Word = std::atomic<std::uint64_t>;

  Series(const metrics::Family& family, metrics::Labels labels)
      : family_(family),
        labels_(std::move(labels)),
        rows_(family.kind == Kind::gauge ? 1 : std::bit_ceil(std::clamp(cpus(), 1U, most_rows))),
        lines_per_row_((family.bounds.size() + 1) / words_per_line + 1),
        lines_(rows_ * lines_per_row_) {}

  std::size_t own_row() const noexcept { return static_cast<std::size_t>(sched_getcpu()) & (rows_ - 1); }

  Word& word(std::size_t row, std::size_t index) noexcept {
    return lines_[row * lines_per_row_ + index / words_per_line].words[index % words_per_line];
  }

  std::uint64_t total(std::size_t index) noexcept {
    std::uint64_t sum = 0;
    for (std::size_t row = 0; row < rows_; ++row) sum += word(row, index).load(std::memory_order_relaxed);
    return sum;
  }

  void add_real(std::size_t row, double change) noexcept {
    Word& value = word(row, 0);
    std::uint64_t seen = value.load(std::memory_order_relaxed);
    while (!value.compare_exchange_weak(seen,
                                        std::bit_cast<std::uint64_t>(std::bit_cast<double>(seen) + change),
                                        std::memory_order_relaxed)) {
    }
  }

  double real_total() noexcept {
    double sum = 0;
    for (std::size_t row = 0; row < rows_; ++row)
      sum += std::bit_cast<double>(word(row, 0).load(std::memory_order_relaxed));
    return sum;
  }

  const std::vector<double>& bounds() const noexcept { return family_.bounds; }

  metrics::Sample sample() {
    metrics::Sample sample{labels_,
                           family_.kind == Kind::counter ? static_cast<double>(total(0)) : real_total()};
    if (family_.kind != Kind::histogram) return sample;
    for (std::size_t bucket = 0; bucket <= bounds().size(); ++bucket)
      sample.buckets.push_back(total(1 + bucket));
    return sample;
  }

 private:
  static constexpr unsigned most_rows = 64;
  static constexpr std::size_t words_per_line = cache_line / sizeof(Word);
  struct alignas(cache_line) Line {
    std::array<Word, words_per_line> words{};
  };

  static unsigned cpus() noexcept {
    static const unsigned count = std::thread::hardware_concurrency();
    return count;
  }

  const metrics::Family& family_;
  const metrics::Labels labels_;
  const std::size_t rows_;
  const std::size_t lines_per_row_;
  std::vector<Line> lines_;
};

/// The series with this name and these labels, made if need be. Throws `std::invalid_argument`. Any thread.
Series* find_series(std::string_view name, std::string_view help, metrics::Family::Kind kind,
                    metrics::Labels labels, std::vector<double> bounds = {});

}  // namespace weft::detail
