#include <weft/metrics.hpp>

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <functional>
#include <map>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

#include <weft/detail/local.hpp>

#include "support/text.hpp"

namespace weft::detail {

using metrics::Family;
using metrics::Labels;
using Kind = Family::Kind;

/// A row of words for each CPU: the value, then a histogram's buckets. They publish nothing, so every access
/// is relaxed. A thread may move to another CPU at any moment, so they are still added to atomically.
class Series {
 public:
  using Word = std::atomic<std::uint64_t>;

  Series(const Family& family, Labels labels)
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

  const Family& family_;
  const Labels labels_;
  const std::size_t rows_;
  const std::size_t lines_per_row_;
  std::vector<Line> lines_;
};

namespace {

[[noreturn]] void refuse(std::string_view metric, const std::string& reason) {
  std::string text = "the metric ";
  append_quoted(text, metric);
  throw std::invalid_argument(text + ' ' + reason);
}

bool is_identifier(std::string_view name) noexcept {
  constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
  return !name.empty() && name.find_first_not_of(allowed) == std::string_view::npos && name.front() > '9';
}

void check(const Family& family) {
  if (!is_identifier(family.name))
    refuse(family.name, "needs a name of letters, digits and _ that does not begin with a digit");
  const std::vector<double>& bounds = family.bounds;
  if (!std::ranges::all_of(bounds, [](double bound) { return std::isfinite(bound); }) ||
      std::ranges::adjacent_find(bounds, std::greater_equal<>()) != bounds.end()) {
    refuse(family.name, "needs bounds that are finite and rise");
  }
}

/// Puts the labels in the one form by which their series is known, and returns that as a key.
std::string normalize(const Family& family, Labels& labels) {
  std::ranges::sort(labels, {}, &metrics::Label::name);
  std::string key;
  std::string_view previous;
  for (auto& [name, value] : labels) {
    if (!is_identifier(name) || name.starts_with("__") || (name == "le" && family.kind == Kind::histogram))
      refuse(family.name, "cannot have a label called \"" + name + '"');
    if (std::exchange(previous, name) == name) refuse(family.name, "has two labels called " + name);
    value = as_utf8(value);
    if (!value.empty()) append_quoted(key += name, value);  // To Prometheus, an empty label is none.
  }
  return key;
}

class Registry {
 public:
  /// It is never destroyed, so that static objects may count from their destructors.
  static Registry& instance() {
    static Registry& registry = *new Registry;
    return registry;
  }

  Series* find(const Family& wanted, Labels labels) {
    check(wanted);
    const std::string key = normalize(wanted, labels);
    const std::lock_guard lock(mutex_);
    check_suffixes(wanted);
    Entry& entry = entries_.try_emplace(wanted.name, Entry{wanted, {}}).first->second;
    if (entry.family.kind != wanted.kind) refuse(wanted.name, "exists already, as another kind of metric");
    if (entry.family.bounds != wanted.bounds) refuse(wanted.name, "exists already, with other bounds");
    return &entry.series.try_emplace(key, entry.family, std::move(labels)).first->second;
  }

  std::vector<Family> collect() {
    std::vector<Family> families;
    const std::lock_guard lock(mutex_);
    for (auto& [name, entry] : entries_) {
      Family& family = families.emplace_back(entry.family);
      for (auto& [key, series] : entry.series) family.samples.push_back(series.sample());
    }
    return families;
  }

 private:
  struct Entry {
    Family family;
    std::map<std::string, Series> series;
  };

  /// A histogram is written under three more names.
  void check_suffixes(const Family& wanted) const {
    const std::string& name = wanted.name;
    for (const std::string suffix : {"_bucket", "_sum", "_count"}) {
      if (wanted.kind == Kind::histogram && entries_.contains(name + suffix))
        refuse(name, "would clash with " + (name + suffix));
      if (!name.ends_with(suffix)) continue;
      const auto stem = entries_.find(name.substr(0, name.size() - suffix.size()));
      if (stem != entries_.end() && stem->second.family.kind == Kind::histogram)
        refuse(name, "would clash with the histogram " + stem->first);
    }
  }

  std::mutex mutex_;
  std::map<std::string, Entry> entries_;  ///< Under `mutex_`. Nothing is ever removed.
};

Series* find_series(std::string_view name, std::string_view help, Kind kind, Labels labels,
                    std::vector<double> bounds = {}) {
  return Registry::instance().find({std::string(name), as_utf8(help), kind, std::move(bounds)},
                                   std::move(labels));
}

}  // namespace
}  // namespace weft::detail

namespace weft::metrics {

Counter::Counter(std::string_view name, std::string_view help, Labels labels)
    : series_(detail::find_series(name, help, Family::Kind::counter, std::move(labels))) {}

void Counter::add(std::uint64_t amount) const noexcept {
  series_->word(series_->own_row(), 0).fetch_add(amount, std::memory_order_relaxed);
}

std::uint64_t Counter::value() const noexcept { return series_->total(0); }

Gauge::Gauge(std::string_view name, std::string_view help, Labels labels)
    : series_(detail::find_series(name, help, Family::Kind::gauge, std::move(labels))) {}

void Gauge::set(double value) const noexcept {
  series_->word(0, 0).store(std::bit_cast<std::uint64_t>(value), std::memory_order_relaxed);
}

void Gauge::add(double change) const noexcept { series_->add_real(0, change); }
double Gauge::value() const noexcept { return series_->real_total(); }

std::vector<double> latency_bounds() {
  return {1e-5,  2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01,
          0.025, 0.05,   0.1,  0.25, 0.5,    1,    2.5,  5,      10};
}

Histogram::Histogram(std::string_view name, std::string_view help, std::vector<double> bounds, Labels labels)
    : series_(
          detail::find_series(name, help, Family::Kind::histogram, std::move(labels), std::move(bounds))) {}

void Histogram::observe(double value, std::uint64_t times) const noexcept {
  if (std::isnan(value) || times == 0) return;
  const std::vector<double>& bounds = series_->bounds();
  const std::size_t bucket = std::ranges::lower_bound(bounds, value) - bounds.begin();
  const std::size_t row = series_->own_row();
  series_->word(row, 1 + bucket).fetch_add(times, std::memory_order_relaxed);
  series_->add_real(row, value * static_cast<double>(times));
}

std::vector<Family> collect() { return detail::Registry::instance().collect(); }

}  // namespace weft::metrics
