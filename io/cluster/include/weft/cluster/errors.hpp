#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include <weft/io/bytes.hpp>

namespace weft::cluster {

/// No broker took a new node's connection. The text says why, for each.
struct ConnectFailed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The node has been closed.
struct Closed : std::runtime_error {
  Closed() : std::runtime_error("the cluster node is closed") {}
};

/// Nobody offers the name, or the process that had the ask has gone.
struct NoResponder : std::runtime_error {
  NoResponder(const std::string& text, bool was_sent) : std::runtime_error(text), sent(was_sent) {}

  /// If false, the message has not left this process. If true, it may have been handled.
  bool sent;
};

/// The other side has answered with an error.
struct RemoteError : std::runtime_error {
  enum class Cause : std::uint8_t {
    failed,        ///< The handler or the flow threw. The text is its exception's.
    unknown_type,  ///< The name does not take this type of message.
    malformed,     ///< The message, or its reply, is not what its type says.
    too_large,     ///< The reply, or an item, is more than the broker carries.
    busy,          ///< There was no room for the message.
    stopped,       ///< The actor or its exposure ended first.
  };

  RemoteError(Cause its_cause, const std::string& text) : std::runtime_error(text), cause(its_cause) {}

  Cause cause;
};

/// The message is more than the broker carries, and has not been sent.
struct TooLarge : std::length_error {
  using std::length_error::length_error;
};

/// A remote flow has lost an item or its publisher. All the items before that have been delivered.
struct Interrupted : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// What the dead-letter handler gets for a message that could not be put in a mailbox.
struct Undelivered {
  std::string name;
  std::string type;
  Bytes body;
  std::string reason;
};

}  // namespace weft::cluster
