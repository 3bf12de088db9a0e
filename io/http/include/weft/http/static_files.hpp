#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <weft/http/request.hpp>
#include <weft/http/response.hpp>
#include <weft/io/path.hpp>

namespace weft::http {

struct StaticOptions {
  /// The file that stands for its directory, or empty for none. Directories are never listed.
  std::string index = "index.html";
  /// By default browsers keep a file, and ask each time whether it has changed.
  std::string cache_control = "no-cache";
  /// Serves names that begin with a dot. ".well-known" is served in any case.
  bool dotfiles = false;
};

/// The regular files beneath a directory, with their types, ETags, conditional requests and ranges. It is a
/// handler for a route that ends in a wildcard. Any loops may use it at once.
class StaticFiles {
 public:
  /// Opens the directory as `fs::Root` does, and so waits. Throws `std::system_error`.
  explicit StaticFiles(const fs::Path& directory, StaticOptions options = {});

  /// `serve` for the route's wildcard, or for the whole path if it has none.
  Response operator()(const Request& request) const;

  /// Answers with the file `name`, which may come from the client. Throws `Error`, with 404, if it is absent,
  /// hidden or outside the directory. Waits; cancelling changes nothing.
  Response serve(const Request& request, std::string_view name) const;

 private:
  struct Cache;

  bool is_public(std::string_view name) const noexcept;
  Response serve_file(const Request& request, const std::string& name) const;

  fs::Root root_;
  StaticOptions options_;
  std::shared_ptr<const Cache> cache_;
};

}  // namespace weft::http
