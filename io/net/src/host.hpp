#pragma once

#include <optional>
#include <string_view>

#include <weft/io/address.hpp>

namespace weft::io {

/// The address, if `host` is a numeric one in a usual form.
std::optional<Address> parse_numeric(std::string_view host, std::uint16_t port);

/// Whether it is "localhost" or a name below that, which RFC 6761 keeps for loopback.
bool is_localhost(std::string_view host) noexcept;

}  // namespace weft::io
