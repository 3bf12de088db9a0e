#include "statement_cache.hpp"

#include <algorithm>
#include <utility>

namespace weft::postgres::detail {

StatementCache::Entry* StatementCache::find(std::string_view sql) noexcept {
  if (latest_ == nullptr || latest_->first != sql) {
    const auto found = entries_.find(sql);
    if (found == entries_.end()) return nullptr;
    latest_ = &*found;
    latest_->second.last_use = ++uses_;
  }
  return &latest_->second;
}

StatementCache::Entry& StatementCache::find_or_add(std::string_view sql) {
  if (Entry* known = find(sql)) return *known;
  entries_.emplace(sql, Entry());
  bytes_ += sql.size();
  return *find(sql);
}

void StatementCache::invalidate(Entry& entry) {
  if (!entry.name.empty()) unused_names_.push_back(std::exchange(entry.name, {}));
  entry.types.reset();
}

void StatementCache::trim() {
  if (entries_.size() <= capacity_ && bytes_ <= most_bytes) return;
  std::vector<Entries::iterator> by_age;
  by_age.reserve(entries_.size());
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) by_age.push_back(entry);
  std::ranges::sort(by_age, {}, [](const Entries::iterator& entry) { return entry->second.last_use; });
  // An eighth more than need be, so that sorting and deallocating are rare.
  for (const Entries::iterator& oldest : by_age) {
    if (entries_.size() <= capacity_ - capacity_ / 8 && bytes_ <= most_bytes) break;
    invalidate(oldest->second);
    bytes_ -= oldest->first.size();
    entries_.erase(oldest);
  }
  latest_ = nullptr;
}

}  // namespace weft::postgres::detail
