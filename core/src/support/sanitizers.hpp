#pragma once

#ifdef __has_feature
#define WEFT_HAS_FEATURE(name) __has_feature(name)
#else
#define WEFT_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || WEFT_HAS_FEATURE(address_sanitizer)
#define WEFT_ASAN 1
#include <sanitizer/asan_interface.h>
#else
#define WEFT_ASAN 0
#endif

#if defined(__SANITIZE_THREAD__) || WEFT_HAS_FEATURE(thread_sanitizer)
#define WEFT_TSAN 1
#include <sanitizer/tsan_interface.h>
#else
#define WEFT_TSAN 0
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
