#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <tuple>
#include <unordered_map>

#include <weft/ext/simulation.hpp>
#include <weft/http/response.hpp>
#include <weft/io/fs.hpp>
#include <weft/time.hpp>

namespace weft::http {

/// The responses with whole files that one loop has made within the last second. Sending one again costs a
/// `stat`, in place of opening and reading the file. Only that loop may touch it.
class FileCache {
 public:
  struct CachedFile {
    fs::Status status;
    Response response;
  };

  /// Nothing unless the file is still the same. It waits as `fs::try_stat` does.
  std::optional<CachedFile> find(const std::string& name, const fs::Path& path) {
    if (const TimePoint present = now(); present >= expiry_) {
      entries_.clear();
      size_ = 0;
      expiry_ = present + std::chrono::seconds(1);
    }
    if (!entries_.contains(name)) return std::nullopt;
    const std::optional<fs::Status> status = fs::try_stat(path);
    const auto found = entries_.find(name);  // Other requests may have run meanwhile.
    if (!status || found == entries_.end() || version(*status) != version(found->second.status))
      return std::nullopt;
    return found->second;
  }

  void offer(const std::string& name, const fs::Status& status, const Response& response) {
    constexpr std::size_t overhead = 1024;
    const std::size_t size = name.size() + response.body().size() + overhead;
    // File systems keep coarse times, so a young file could change again and keep its own.
    const bool is_settled = status.modified < ext::wall_clock() - std::chrono::seconds(2);
    if (!is_settled || size_ + size > capacity) return;
    entries_.insert_or_assign(name, CachedFile{status, response});
    size_ += size;
  }

 private:
  static constexpr std::size_t capacity = std::size_t{4} << 20;

  using Version = std::tuple<std::uint64_t, std::uint64_t, std::uint64_t, std::int64_t, unsigned>;
  static Version version(const fs::Status& status) noexcept {
    return {status.device, status.inode, status.size, status.modified.time_since_epoch().count(),
            status.permissions};
  }

  std::unordered_map<std::string, CachedFile> entries_;
  std::size_t size_ = 0;
  TimePoint expiry_{};
};

}  // namespace weft::http
