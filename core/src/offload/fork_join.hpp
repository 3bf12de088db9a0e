#pragma once

#include <cstddef>

namespace weft::detail {

using ForkedPart = void (*)(void* shared, std::size_t first, std::size_t end) noexcept;

/// Calls `part` for runs of indices that cover those under `count`, on this thread and on oneTBB's workers,
/// and waits for all. Meanwhile this thread runs no parts of other calls. Never on a fiber.
///
/// The thread sanitizer cannot see how the oneTBB library synchronizes, so this is compiled without it, and
/// the caller tells it about the fork and the join.
void fork_join(std::size_t count, ForkedPart part, void* shared);

}  // namespace weft::detail
