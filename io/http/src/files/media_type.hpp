#pragma once

#include <string_view>

namespace weft::http {

/// The `Content-Type` that goes with the extension of `path`, in any case. Text is taken for UTF-8.
std::string_view media_type_of(std::string_view path) noexcept;

}  // namespace weft::http
