#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <system_error>
#include <utility>

#include <weft/io/fs.hpp>
#include <weft/loop_local.hpp>
#include <weft/time.hpp>

namespace weft::http {

/// The directory that a path names at present. An `fs::Root` keeps to the directory that it opened, but a
/// site is often deployed by replacing its folder or a link to it. Any loops may use it at once.
class ReopenedRoot {
 public:
  /// Waits.
  explicit ReopenedRoot(fs::Path path) : path_(std::move(path)), start_(start_of(path_)) {}

  /// The directory as it was at most a second ago, or `first` until the path has been reopened. It may wait.
  fs::Root current(const fs::Root& first) const {
    Opened& opened = *opened_;
    if (const TimePoint present = now(); present >= opened.expiry) {
      if (std::optional<fs::Root> root = open()) opened.root = std::move(root);
      opened.expiry = present + std::chrono::seconds(1);
    }
    return opened.root.value_or(first);
  }

 private:
  using Identity = std::pair<std::uint64_t, std::uint64_t>;

  struct Opened {
    std::optional<fs::Root> root;
    TimePoint expiry{};
  };

  /// The working directory, if `path` depends on it.
  static Identity start_of(const fs::Path& path) {
    if (path.text().starts_with('/')) return {};
    const fs::Status status = fs::stat(".");
    return {status.device, status.inode};
  }

  /// Returns nothing if the path is missing, as during a deployment, or is relative and the working directory
  /// has changed.
  std::optional<fs::Root> open() const {
    try {
      fs::Root root(path_);
      if (start_of(path_) != start_) return std::nullopt;
      return root;
    } catch (const std::system_error&) {
      return std::nullopt;
    }
  }

  const fs::Path path_;
  const Identity start_;
  const LoopLocal<Opened> opened_{[] { return Opened{std::nullopt, TimePoint()}; }};
};

}  // namespace weft::http
