#include "json/utf8.hpp"

#include <simdjson.h>

namespace weft::io {

bool is_utf8(std::string_view text) noexcept { return simdjson::validate_utf8(text.data(), text.size()); }

}  // namespace weft::io
