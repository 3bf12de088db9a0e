#pragma once

namespace weft::detail {

/// The exceptions that one stack is throwing or handling: `__cxa_eh_globals` in the Itanium ABI.
struct Exceptions {
  bool any() const noexcept { return caught != nullptr || uncaught != 0; }

  void* caught = nullptr;
  unsigned int uncaught = 0;
};

}  // namespace weft::detail
