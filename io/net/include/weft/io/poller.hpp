#pragma once

#include <string_view>

#include <weft/runtime.hpp>

namespace weft {

/// Its name, as `WEFT_POLLER` spells it.
constexpr std::string_view to_string(PollerKind kind) noexcept {
  return kind == PollerKind::epoll ? "epoll" : kind == PollerKind::io_uring ? "io_uring" : "automatic";
}

}  // namespace weft

namespace weft::this_loop {

/// The poller that this loop uses, which is never `automatic`. Throws `std::system_error` if one was chosen
/// that the kernel refuses, as the loop's first socket would. Never waits. Loops only.
PollerKind poller();

}  // namespace weft::this_loop
