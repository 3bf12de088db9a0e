#include "recaps.hpp"

namespace weft::cluster::detail {
namespace {

constexpr std::size_t records_in_recap = 15;
constexpr std::size_t least_snapshot_for_recaps = 4096;
constexpr std::size_t most_bytes_in_tails = std::size_t{32} << 20;

std::size_t memory_of(const std::string& key, const Recaps::Tail& tail) noexcept {
  return key.size() + tail.lines.capacity() + 128;
}

}  // namespace

std::optional<Recaps::Tail> Recaps::take(const std::string& key) {
  const auto node = tails_.extract(key);
  if (node.empty()) return std::nullopt;
  bytes_ -= memory_of(key, node.mapped());
  return std::move(node.mapped());
}

void Recaps::keep(const std::string& key, Tail tail) {
  if (tail.lines.size() > most_bytes_) return keep(key, {.after = tail.last, .last = tail.last});
  // Most of these are of entities that have been passivated.
  if (bytes_ > most_bytes_in_tails) {
    tails_.clear();
    bytes_ = 0;
  }
  bytes_ += memory_of(key, tails_.emplace(key, std::move(tail)).first->second);
}

void Recaps::start(const std::string& key, std::size_t snapshot_bytes, Tail tail) {
  take(key);
  if (snapshot_bytes > least_snapshot_for_recaps) keep(key, std::move(tail));
}

RecordBody Recaps::with_recap(const storage::Append& append, RecordBody body) const {
  if (tails_.empty() || body.snapshot) return body;
  const auto found = tails_.find(append.key);
  if (found == tails_.end() || found->second.last != append.previous ||
      found->second.records < records_in_recap)
    return body;
  body.previous = found->second.after;
  body.recap = found->second.lines;
  return body;
}

void Recaps::stored(const storage::Append& append, const RecordBody& body, storage::Offset offset) {
  if (body.snapshot) return start(append.key, body.snapshot->size(), {.after = offset, .last = offset});
  std::optional<Tail> tail = tails_.empty() ? std::nullopt : take(append.key);
  if (!tail) return;
  if (tail->last != append.previous || tail->records >= records_in_recap)
    return keep(append.key, {.after = offset, .last = offset});
  tail->last = offset;
  ++tail->records;
  tail->lines += body.lines;
  keep(append.key, std::move(*tail));
}

}  // namespace weft::cluster::detail
