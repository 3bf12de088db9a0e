#pragma once

#include <memory>

namespace weft::io {

template <auto Free>
struct FreeWith {
  void operator()(auto* object) const noexcept { Free(object); }
};

/// An object of a C library, with the function that frees it.
template <class T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

}  // namespace weft::io
