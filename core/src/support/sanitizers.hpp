#pragma once

#include <weft/ext/sanitizers.hpp>

#if __has_attribute(disable_sanitizer_instrumentation)
#define WEFT_UNSANITIZED __attribute__((disable_sanitizer_instrumentation))
#else
#define WEFT_UNSANITIZED __attribute__((no_sanitize("address", "thread")))
#endif

#if WEFT_ASAN
#include <sanitizer/asan_interface.h>
#endif
#if WEFT_TSAN
#include <sanitizer/tsan_interface.h>
#endif

namespace weft::detail {

// For an ordering that the thread sanitizer cannot see: what comes before a release of `name` also comes
// before what follows an acquire of it.
inline void sanitizer_release([[maybe_unused]] void* name) noexcept {
#if WEFT_TSAN
  __tsan_release(name);
#endif
}
inline void sanitizer_acquire([[maybe_unused]] void* name) noexcept {
#if WEFT_TSAN
  __tsan_acquire(name);
#endif
}

}  // namespace weft::detail
