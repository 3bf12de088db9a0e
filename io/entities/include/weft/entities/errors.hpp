#pragma once

#include <stdexcept>

namespace weft::entities {

/// For a handler to throw when it refuses a message, as for an overdrawn account. The caller gets it with
/// this type and text from any process, and a message from another entity is not tried again.
struct Rejected : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The store could not be opened, read or written. A write that failed may still have taken effect, so retry
/// it with a request id.
struct StoreError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// What is stored for one key cannot be read. The text names the key and the cause. Other keys are not
/// affected.
struct CorruptHistory : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An earlier request with this id stored a part of its changes, and then failed or its process ended.
struct Interrupted : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace weft::entities
