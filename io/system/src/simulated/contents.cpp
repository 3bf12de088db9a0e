#include "simulated/contents.hpp"

#include <algorithm>
#include <cstdint>

namespace weft::io::simulated {

void Contents::change_from(std::size_t offset) {
  if (offset >= unchanged_) return;
  overwritten_.insert(0, bytes_, offset, unchanged_ - offset);
  unchanged_ = offset;
}

void Contents::write(std::size_t offset, std::string_view data) {
  change_from(offset);
  if (offset > bytes_.size()) bytes_.resize(offset);
  bytes_.replace(offset, data.size(), data);
}

void Contents::truncate() {
  change_from(0);
  bytes_.clear();
  never_written_.clear();
}

void Contents::sync() noexcept {
  unchanged_ = bytes_.size();
  overwritten_.clear();
}

void Contents::fail_sync() { never_written_.emplace_back(unchanged_, bytes_.size()); }

void Contents::zero(std::size_t from, std::size_t to) noexcept {
  for (std::size_t at = from; at < std::min(to, bytes_.size()); ++at) bytes_[at] = '\0';
}

std::string Contents::crash(ext::Simulation& simulation) {
  enum class Fate : std::uint8_t { lost, kept, cut, torn };
  constexpr std::size_t sector = 512;
  if (unchanged_ == bytes_.size() && overwritten_.empty() && never_written_.empty()) return {};
  const std::string before = bytes_;
  const auto fate = simulation.chaos() ? static_cast<Fate>(simulation.choose(4)) : Fate::lost;
  if (fate == Fate::lost) {
    bytes_.replace(unchanged_, std::string::npos, overwritten_);
  } else if (fate == Fate::cut) {
    bytes_.resize(unchanged_ + simulation.choose(bytes_.size() - unchanged_ + 1));
  } else if (fate == Fate::torn) {
    for (std::size_t at = unchanged_ / sector * sector; at < bytes_.size(); at += sector) {
      if (simulation.choose(2) == 0) zero(std::max(at, unchanged_), at + sector);
    }
  }
  for (const auto& [from, to] : std::exchange(never_written_, {}))
    zero(from, fate == Fate::lost ? std::min(to, unchanged_) : to);
  sync();
  if (bytes_ == before) return {};
  if (fate == Fate::lost) return "is back at its last sync";
  if (fate != Fate::cut) return "is torn: some of it reads as zeros";
  return "is cut from " + std::to_string(before.size()) + " to " + std::to_string(bytes_.size()) + " bytes";
}

}  // namespace weft::io::simulated
