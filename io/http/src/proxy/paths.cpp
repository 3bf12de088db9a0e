#include "proxy/paths.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "message/field_value.hpp"
#include "server/handler_call.hpp"

namespace weft::http {
namespace {

// Each of these rewrites a segmented path as some servers do.

void decode_slashes(std::string& path) { std::ranges::replace(path, '\0', '/'); }

void turn_backslashes(std::string& path) { std::ranges::replace(path, '\\', '/'); }

void merge_slashes(std::string& path) {
  const auto rest = std::ranges::unique(path, [](char a, char b) { return a == '/' && b == '/'; });
  path.erase(rest.begin(), rest.end());
}

void drop_parameters(std::string& path) {
  std::size_t size = 0;
  bool in_parameters = false;
  for (const char c : path) {
    in_parameters = c == ';' || (in_parameters && c != '/');
    if (!in_parameters) path[size++] = c;
  }
  path.resize(size);
}

/// `path`, and what becomes of it by any of those steps in any order.
std::vector<std::string> readings_of(std::string_view path) {
  std::vector<std::string> readings{std::string(path)};
  if (path.starts_with("//")) {
    const std::size_t after_host = path.find('/', path.find_first_not_of('/'));
    readings.emplace_back(after_host == std::string_view::npos ? "/" : path.substr(after_host));
  }
  for (std::size_t done = 0; done < readings.size(); ++done) {
    for (const auto step : {decode_slashes, turn_backslashes, merge_slashes, drop_parameters}) {
      std::string reading = readings[done];
      step(reading);
      if (std::ranges::count(readings, reading) == 0) readings.push_back(std::move(reading));
    }
  }
  return readings;
}

bool has_dot_segment(std::string_view path) noexcept {
  while (!path.empty()) {
    if (const std::string_view segment = cut(path, '/'); segment == "." || segment == "..") return true;
  }
  return false;
}

/// For a decoded path: whether some server finds other segments in it.
bool has_doubtful_segments(std::string_view path) noexcept {
  char previous = '\0';
  return std::ranges::any_of(
      path, [&](char c) { return (std::exchange(previous, c) == '/' && c == '/') || c == ';' || c == '\\'; });
}

[[noreturn]] void refuse(const char* why) { throw Error(400, std::string("the path is ambiguous: ") + why); }

}  // namespace

void check_path(const Request& request, const HandlerOwner* call, bool strict) {
  const RouteTable* const routes = call != nullptr ? &call->server()->routes : nullptr;
  const std::string_view path = request.segmented_path();
  const auto check_route = [&](std::string_view reading) {
    if (routes != nullptr && !routes->agrees(request, reading))
      refuse("some servers read it as a path that has another route");
  };
  const bool is_doubtful = has_doubtful_segments(request.path());
  if (!is_doubtful && path == request.path()) [[likely]]
    return check_route(path);

  if (is_doubtful && strict && (routes == nullptr || !routes->goes_straight_to_proxy(request)))
    refuse(R"(it has "//", ";" or a backslash)");
  for (const std::string& reading : readings_of(path)) {
    if (has_dot_segment(reading)) refuse("some servers find a . or .. segment in it");
    check_route(reading);
  }
}

}  // namespace weft::http
