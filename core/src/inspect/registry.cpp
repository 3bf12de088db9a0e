// The process's metrics, by name and labels.
#include <cmath>
#include <functional>
#include <map>
#include <mutex>
#include <stdexcept>

#include <weft/log.hpp>

#include "inspect/series.hpp"
#include "support/text.hpp"

namespace weft::detail {

using metrics::Family;
using metrics::Labels;
using Kind = Family::Kind;

namespace {

[[noreturn]] void refuse(std::string_view metric, const std::string& reason) {
  std::string text = "the metric ";
  append_quoted(text, metric);
  throw std::invalid_argument(text + ' ' + reason);
}

bool is_identifier(std::string_view name) noexcept {
  const auto is_allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || c == '_' || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
  };
  return !name.empty() && name.front() > '9' && std::ranges::all_of(name, is_allowed);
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
    std::string key = normalize(wanted, labels);
    std::unique_lock lock(mutex_);
    Entry& entry = entry_for(wanted);
    if (entry.family.kind != wanted.kind) refuse(wanted.name, "exists already, as another kind of metric");
    if (entry.family.bounds != wanted.bounds) refuse(wanted.name, "exists already, with other bounds");
    if (entry.series.size() < most_series || entry.series.contains(key))
      return &entry.series.try_emplace(key, entry.family, std::move(labels)).first->second;

    labels = {{"overflow", "true"}};
    key = normalize(wanted, labels);
    const auto [overflow, is_new] = entry.series.try_emplace(key, entry.family, std::move(labels));
    lock.unlock();  // The log handler may use metrics.
    if (is_new) {
      log(LogLevel::warning, "a metric has too many series, so further ones share the label overflow=true",
          {{"metric", wanted.name}});
    }
    return &overflow->second;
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
  /// For one name. Series are never freed, so labels that come from clients would else use up the memory.
  static constexpr std::size_t most_series = 10'000;

  struct Entry {
    Family family;
    std::map<std::string, Series> series;
  };

  Entry& entry_for(const Family& wanted) {
    if (const auto known = entries_.find(wanted.name); known != entries_.end()) return known->second;
    check_suffixes(wanted);
    return entries_.try_emplace(wanted.name, Entry{wanted, {}}).first->second;
  }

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

}  // namespace

Series* find_series(std::string_view name, std::string_view help, Kind kind, Labels labels,
                    std::vector<double> bounds) {
  return Registry::instance().find({std::string(name), as_utf8(help), kind, std::move(bounds)},
                                   std::move(labels));
}

}  // namespace weft::detail

std::vector<weft::metrics::Family> weft::metrics::collect() { return detail::Registry::instance().collect(); }
