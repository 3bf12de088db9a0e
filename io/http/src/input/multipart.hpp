#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include <weft/http/form.hpp>

namespace weft::http {

/// Splits a `multipart/form-data` body, whose memory the fields share. It stops after `limit` of them.
/// Throws `Error`.
std::vector<FormField> parse_multipart(const Bytes& body, std::string_view boundary, std::size_t limit);

}  // namespace weft::http
