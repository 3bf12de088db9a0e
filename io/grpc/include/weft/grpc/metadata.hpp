#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include <weft/http/headers.hpp>

namespace weft::grpc {

/// Names and values that travel beside a call's messages, in their order. A name may repeat. If it ends in
/// "-bin" its value may hold any bytes, and otherwise printable ASCII. One thread at a time; nothing here
/// waits.
class Metadata {
 public:
  Metadata() = default;
  Metadata(std::initializer_list<http::Header> entries) {
    for (const auto& [name, value] : entries) add(name, value);
  }

  /// The fields that are not gRPC's or HTTP's own. Throws `Error` if a binary value is malformed.
  static Metadata from_headers(http::Headers headers);

  /// The name is put in lower case. Throws `std::invalid_argument` if it has other characters than letters,
  /// digits and "-_.", if it is gRPC's or HTTP's own, or if it does not allow the value.
  void add(std::string_view name, std::string_view value);

  /// The first value with this name, in any case.
  std::optional<std::string> find(std::string_view name) const;

  /// As they are sent, with binary values in base64.
  http::Fields to_headers() const;

  bool empty() const noexcept { return entries_.empty(); }
  auto begin() const noexcept { return entries_.begin(); }
  auto end() const noexcept { return entries_.end(); }

 private:
  http::Fields entries_;
};

}  // namespace weft::grpc
