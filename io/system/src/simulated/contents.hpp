#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/ext/simulation.hpp>

namespace weft::io::simulated {

/// A file's bytes as programs see them, and what a crash would do to them.
class Contents {
 public:
  const std::string& bytes() const noexcept { return bytes_; }

  void write(std::size_t offset, std::string_view data);
  void truncate();
  void sync() noexcept;

  /// As Linux does, forgets that the bytes still had to be written, so a later `sync` does not save them.
  void fail_sync();

  /// Returns what happened to the file, for the event log, or nothing if it is as it was.
  std::string crash(ext::Simulation& simulation);

 private:
  void change_from(std::size_t offset);
  void zero(std::size_t from, std::size_t to) noexcept;

  std::string bytes_;
  /// What is on the disk is the first `unchanged_` bytes, and then `overwritten_`.
  std::size_t unchanged_ = 0;
  std::string overwritten_;
  std::vector<std::pair<std::size_t, std::size_t>> never_written_;  ///< The ranges of failed syncs.
};

}  // namespace weft::io::simulated
