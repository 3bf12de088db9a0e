#pragma once

#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "routing/pattern.hpp"

namespace weft::http {

/// Values by pattern, with a node for each segment. A look-up costs one hash for each segment of the path,
/// however many patterns there are. Any number of threads may search it at once.
template <class Value>
class PathTree {
 public:
  /// `pattern` is well formed.
  void insert(std::string_view pattern, const Value& value) {
    PathTree* node = this;
    while (!pattern.empty()) {
      const std::string_view segment = take_segment(pattern);
      if (is_wildcard(segment)) return node->wildcards_.push_back(&value);
      if (is_parameter(segment) && !node->parameter_) node->parameter_ = std::make_unique<PathTree>();
      node = is_parameter(segment) ? node->parameter_.get() : &node->literal(segment);
    }
    node->values_.push_back(&value);
  }

  /// Offers `choose` the values of each shape that matches `path`, until it picks one. From the left, a
  /// literal segment comes before a parameter, and a parameter before a wildcard.
  template <class F>
  const Value* search(std::string_view path, const F& choose) const {  // NOLINT(misc-no-recursion)
    if (path.empty()) return choose(values_);
    const std::string_view segment = take_segment(path);
    if (!literals_.empty()) {
      if (const PathTree* child = literals_[slot_of(segment)].get()) {
        if (const Value* found = child->search(path, choose)) return found;
      }
    }
    if (parameter_ && !segment.empty()) {
      if (const Value* found = parameter_->search(path, choose)) return found;
    }
    return choose(wildcards_);
  }

 private:
  /// The slot that has `segment`, or else the empty one where it belongs.
  std::size_t slot_of(std::string_view segment) const noexcept {
    std::uint64_t hash = 0;
    for (const char c : segment) hash = (hash + static_cast<unsigned char>(c)) * 0x9e3779b97f4a7c15;
    for (std::size_t probe = hash >> 32;; ++probe) {
      const std::size_t slot = probe & (literals_.size() - 1);
      if (!literals_[slot] || literals_[slot]->segment_ == segment) return slot;
    }
  }

  PathTree& literal(std::string_view segment) {
    if (const std::size_t slots = std::bit_ceil(4 * (literal_count_ + 1)); slots > literals_.size()) {
      for (auto& child : std::exchange(literals_, Slots(slots))) {
        if (!child) continue;
        const std::size_t slot = slot_of(child->segment_);
        literals_[slot] = std::move(child);
      }
    }
    std::unique_ptr<PathTree>& child = literals_[slot_of(segment)];
    if (!child) {
      child = std::make_unique<PathTree>();
      child->segment_ = segment;
      ++literal_count_;
    }
    return *child;
  }

  using Slots = std::vector<std::unique_ptr<PathTree>>;

  std::string segment_;  ///< If this is a literal child.
  Slots literals_;       ///< Open addressing, at most a quarter full.
  std::size_t literal_count_ = 0;
  std::unique_ptr<PathTree> parameter_;
  std::vector<const Value*> values_;     ///< Of the patterns that end here.
  std::vector<const Value*> wildcards_;  ///< Of those that go on with a wildcard.
};

}  // namespace weft::http
