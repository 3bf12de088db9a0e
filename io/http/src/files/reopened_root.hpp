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

/// The directory that a path names now. An `fs::Root` keeps to the one that it opened, but a site is deployed
/// by making its folder anew or by turning a link to another. Any loops may use it at once.
class ReopenedRoot {
 public:
  /// Waits.
  explicit ReopenedRoot(fs::Path path) : path_(std::move(path)), start_(start_of(path_)) {}

  /// As of a second ago at most. Until the path has been opened again, that is `first`. It may wait.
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

  /// Nothing in the middle of a deployment, or if the path has come to start elsewhere.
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
