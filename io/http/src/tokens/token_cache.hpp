#pragma once

#include <algorithm>
#include <cstddef>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "tokens/jwt.hpp"

namespace weft::http::tokens {

/// Tokens that have been verified with one key set. The least recently used go first. One thread at a time.
class TokenCache {
 public:
  explicit TokenCache(std::size_t max_bytes) noexcept : max_bytes_(max_bytes) {}

  /// Null if the token is not here.
  std::shared_ptr<const Payload> find(std::string_view token) {
    const auto found = index_.find(token);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->payload;
  }

  void add(std::string_view token, std::shared_ptr<const Payload> payload) {
    if (cost(token) > max_bytes_) return;
    Entries added;
    added.emplace_back(std::string(token), std::move(payload));
    if (!index_.emplace(added.front().token, added.begin()).second) return;
    entries_.splice(entries_.begin(), added);
    for (bytes_ += cost(token); bytes_ > max_bytes_; entries_.pop_back()) {
      bytes_ -= cost(entries_.back().token);
      index_.erase(entries_.back().token);
    }
  }

  void clear() noexcept {
    index_.clear();
    entries_.clear();
    bytes_ = 0;
  }

 private:
  struct Entry {
    Entry(std::string its_token, std::shared_ptr<const Payload> its_payload) noexcept
        : token(std::move(its_token)), payload(std::move(its_payload)) {}

    std::string token;
    std::shared_ptr<const Payload> payload;
  };
  using Entries = std::list<Entry>;

  /// A token ends with its signature, which is random and which only valid tokens bring here. So nobody can
  /// crowd a bucket, and the table compares the texts, in variable time, only for a caller who knows that
  /// end.
  struct HashOfEnd {
    // Not `noexcept`, so that the table keeps each hash and compares that first.
    std::size_t operator()(std::string_view token) const {
      return std::hash<std::string_view>()(
          token.substr(token.size() - std::min<std::size_t>(token.size(), 48)));
    }
  };

  /// The text, the parsed claims and the nodes.
  static std::size_t cost(std::string_view token) noexcept { return 3 * token.size() + 512; }

  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  Entries entries_;  ///< The most recently used first.
  std::unordered_map<std::string_view, Entries::iterator, HashOfEnd> index_;
};

}  // namespace weft::http::tokens
