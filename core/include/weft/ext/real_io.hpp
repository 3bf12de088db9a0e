#pragma once

#include <string_view>

namespace weft::ext {

/// Call it before touching anything outside the process. In a simulation it throws `std::logic_error`, which
/// names the operation, such as "open", and its subject, such as a path. Any thread.
void require_real_io(std::string_view operation, std::string_view subject = {});

}  // namespace weft::ext
