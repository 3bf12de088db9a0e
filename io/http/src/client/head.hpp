#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <weft/http/headers.hpp>

namespace weft::http::client {

/// Collects the head of the final response from the lines that libcurl passes on. Those come as the server
/// sent them, with interim responses before them and trailers after.
class Head {
 public:
  void add_line(std::string_view line);

  bool complete() const noexcept { return complete_; }

  /// How many bytes have come, those that were not kept too.
  std::size_t size() const noexcept { return size_; }

  int status() const noexcept { return status_; }
  int version() const noexcept { return version_; }
  Headers headers() const noexcept { return Headers(lines_); }

  /// Leaves out the fields that describe the body as it was sent.
  void forget_encoding();
  std::string take_lines() noexcept { return std::move(lines_); }

 private:
  void append(std::string_view text);

  std::string lines_;
  std::size_t size_ = 0;
  int status_ = 0;  ///< Zero before a status line.
  int version_ = 1;
  bool complete_ = false;
};

}  // namespace weft::http::client
