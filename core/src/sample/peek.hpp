// Reads of memory that another thread owns. The reader either validates the result afterwards, or has paused
// that thread by means that the sanitizers cannot see.
#pragma once

#include <cstdint>

#include "support/sanitizers.hpp"

#if WEFT_TSAN
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
#endif

namespace weft::detail {

__attribute__((no_sanitize("address", "thread", "undefined"))) inline std::uintptr_t peek(
    std::uintptr_t address) noexcept {
  return *reinterpret_cast<const volatile std::uintptr_t*>(address);
}

template <class T>
std::uintptr_t peek(const T* address) noexcept {
  return peek(reinterpret_cast<std::uintptr_t>(address));
}

/// While this lives, the thread sanitizer ignores the caller.
struct [[maybe_unused]] Peeking {
#if WEFT_TSAN
  Peeking() noexcept { AnnotateIgnoreReadsBegin(__FILE__, __LINE__); }
  ~Peeking() { AnnotateIgnoreReadsEnd(__FILE__, __LINE__); }
#endif
};

}  // namespace weft::detail
