#include <weft/http/static_files.hpp>

#include <charconv>

#include <weft/ext/simulation.hpp>
#include <weft/flow.hpp>
#include <weft/http/router.hpp>
#include <weft/io/fs.hpp>
#include <weft/loop_local.hpp>

#include "files/file_cache.hpp"
#include "files/media_type.hpp"
#include "files/ranges.hpp"
#include "files/reopened_root.hpp"
#include "message/field_value.hpp"
#include "message/streamed_body.hpp"
#include "routing/pattern.hpp"

namespace weft::http {
namespace {

using std::errc;

/// Up to this size a file is read at once, and leaves in one write with its head.
constexpr std::size_t small_file = std::size_t{128} * 1024;

[[noreturn]] void not_found() { throw Error(404, "Not Found"); }

/// Whether a client can cause this error just by asking for a name. Other errors are the server's, and are
/// reported.
bool is_absence(const std::error_code& code) noexcept {
  return code == errc::no_such_file_or_directory || code == errc::not_a_directory ||
         code == errc::is_a_directory || code == errc::permission_denied || code == errc::filename_too_long ||
         code == errc::too_many_symbolic_link_levels || code == errc::no_such_device_or_address;
}

/// The inode tells two versions apart where a build gives all files one date.
std::string etag_of(const fs::Status& status) {
  std::array<char, 56> text{};
  char* end = text.data();
  const auto modified = static_cast<std::uint64_t>(status.modified.time_since_epoch().count());
  for (const std::uint64_t number : {modified, status.size, status.inode * 0x9e3779b97f4a7c15 >> 32}) {
    *end = '-';
    end = std::to_chars(end + 1, end + 17, number, 16).ptr;
  }
  text[0] = *end++ = '"';
  return {text.data(), end};
}

/// A date in the future is never sent.
std::time_t date_of(const fs::Status& status) noexcept {
  return std::chrono::system_clock::to_time_t(std::min(status.modified, ext::wall_clock()));
}

Response contents(const Request& request, const fs::File& file, const RangeSelection& part) {
  if (part.length <= small_file && request.method() != "HEAD") {
    Bytes bytes = file.read_at(part.offset, part.length);
    if (bytes.size() < part.length) throw Error(503, "the file is being changed");
    return {part.status, std::move(bytes)};
  }
  const FilePart source{file, part.offset, part.length};
  Response response(part.status, Response(source.chunks(), part.length));
  StreamedBody body = *StreamedBody::of(response);
  body.file = source;
  StreamedBody::attach(response, std::move(body));
  return response;
}

Response send(const Request& request, const fs::File& file, std::string_view name,
              const StaticOptions& options) {
  const fs::Status& status = file.status();
  if (status.kind != fs::Kind::file) not_found();
  const std::string etag = etag_of(status);
  const std::time_t modified = date_of(status);
  const RangeSelection part = select_part(request, {etag, modified, status.size});
  if (part.status == 412) throw Error(412, "Precondition Failed");
  if (part.status == 416) {
    return Response(416, "Range Not Satisfiable\n")
        .add_header("Content-Range", "bytes */" + std::to_string(status.size));
  }
  Response response = part.status == 304 ? Response(304) : contents(request, file, part);
  response.add_header("ETag", etag);
  if (!options.cache_control.empty()) response.add_header("Cache-Control", options.cache_control);
  if (part.status == 304) return response;
  response.add_header("Content-Type", media_type_of(name));
  DateText date;
  response.add_header("Last-Modified", format_date(modified, date));
  response.add_header("Accept-Ranges", "bytes");
  response.add_header("X-Content-Type-Options", "nosniff");
  if (part.status == 206) {
    response.add_header("Content-Range", "bytes " + std::to_string(part.offset) + '-' +
                                             std::to_string(part.offset + part.length - 1) + '/' +
                                             std::to_string(status.size));
  }
  return response;
}

/// Redirects to the path with a final slash, so that a page's relative links work. The location is relative
/// too, and so cannot name another host.
Response add_slash(const Request& request) {
  std::string_view query = request.target();
  const std::string_view path = cut(query, '?');
  std::string location = "./" + std::string(path.substr(path.rfind('/') + 1)) + '/';
  if (!query.empty()) location.append("?").append(query);
  return Response::redirect(location, 301);
}

}  // namespace

struct StaticFiles::Cache {
  explicit Cache(const fs::Path& directory) : root(directory) {}

  ReopenedRoot root;
  LoopLocal<FileCache> files;
};

StaticFiles::StaticFiles(const fs::Path& directory, StaticOptions options)
    : root_(directory), options_(std::move(options)), cache_(std::make_shared<Cache>(directory)) {
  Response().add_header("Cache-Control", options_.cache_control);  // A bad value throws now.
}

Response StaticFiles::operator()(const Request& request) const {
  const std::string_view last = request.route().substr(request.route().rfind('/') + 1);
  const std::string_view name =
      is_wildcard(last) ? request.param(parameter_name(last)) : request.path().substr(1);
  // No file's name has a slash, and this one has been routed as if it were none.
  if (request.segmented_path().find('\0', name.data() - request.path().data()) != std::string_view::npos)
    not_found();
  return serve(request, name);
}

/// A file has only one spelling, so that no other gets around a route that guards it.
bool StaticFiles::is_public(std::string_view name) const noexcept {
  if (name.find('\0') != std::string_view::npos) return false;
  while (!name.empty()) {
    const std::string_view segment = cut(name, '/');
    if (segment.empty() || segment == "." || segment == "..") return false;
    if (segment.starts_with('.') && !options_.dotfiles && segment != ".well-known") return false;
  }
  return true;
}

Response StaticFiles::serve(const Request& request, std::string_view name) const {
  const bool is_directory = name.empty() || name.ends_with('/');
  if (!is_public(name) || (is_directory && options_.index.empty())) not_found();
  const std::string file = std::string(name) + (is_directory ? options_.index : "");
  try {
    return serve_file(request, file);
  } catch (const std::system_error& error) {
    if (!is_absence(error.code())) throw;
    if (error.code() != errc::is_a_directory) not_found();
  }
  if (is_directory || options_.index.empty() || !request.path().ends_with(name)) not_found();
  return add_slash(request);
}

Response StaticFiles::serve_file(const Request& request, const std::string& name) const {
  const fs::Path path = cache_->root.current(root_) / name;
  if (std::optional<FileCache::CachedFile> recent = cache_->files->find(name, path)) {
    const Representation whole{*recent->response.header("ETag"), date_of(recent->status),
                               recent->status.size};
    if (select_part(request, whole).status == 200) return std::move(recent->response);
  }
  const fs::File file(path);
  Response response = send(request, file, name, options_);
  if (response.status() == 200 && !response.is_streamed())
    cache_->files->offer(name, file.status(), response);
  return response;
}

Router& Router::files(std::string_view prefix, const StaticFiles& files) {
  return group(prefix, [&](Router& group) {
    group.get("/{*file}", files);
    if (prefix.size() > 1) group.get("/", &add_slash);
  });
}

}  // namespace weft::http
