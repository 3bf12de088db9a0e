#include <weft/metrics.hpp>

#include <cmath>

#include "inspect/series.hpp"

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

}  // namespace weft::metrics
