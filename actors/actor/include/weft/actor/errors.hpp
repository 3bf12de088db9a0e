#pragma once

#include <cstdint>
#include <exception>
#include <stdexcept>

#include <weft/errors.hpp>  // IWYU pragma: export

namespace weft {

/// The actor takes no more messages, or ended before it had answered.
struct ActorStopped : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The mailbox rejected the message, or dropped the one that was asked.
struct MailboxFull : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The failure of an actor that set aside more than its `stash_capacity`.
struct StashFull : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The failure of an actor whose linked partner has failed or been killed.
struct LinkBroken : std::runtime_error {
  using std::runtime_error::runtime_error;
};

enum class ExitReason : std::uint8_t {
  stopped,  ///< By `stop`, an idle timeout, the loss of its last reference, or the end of the runtime.
  killed,
  failed,
};

/// How an actor ended.
struct Exit {
  ExitReason reason = ExitReason::stopped;
  std::exception_ptr error{};  ///< Set if it failed.
};

}  // namespace weft
