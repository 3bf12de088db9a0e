#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <typeinfo>

namespace weft {

/// A message that was accepted and will never be handled. It is valid during the call of the handler.
struct DeadLetter {
  enum class Reason : std::uint8_t {
    stopped,  ///< The actor ended first.
    dropped,  ///< The mailbox or the stash was full.
  };

  /// The message, which may be moved from, or null if it has another type.
  template <class Message>
  Message* as() const noexcept {
    return type == typeid(Message) ? static_cast<Message*>(message) : nullptr;
  }

  std::string_view actor;
  Reason reason;
  std::string_view type_name;
  const std::type_info& type;
  void* message;
};

/// It runs in the message's context, on any thread and on several at once, and must not wait. An exception
/// from it goes to the error handler.
using DeadLetterHandler = std::function<void(const DeadLetter&)>;

/// Sets the handler for the whole process and returns the previous one. With none, dead letters are only
/// counted. Any thread.
DeadLetterHandler set_dead_letter_handler(DeadLetterHandler handler);

/// How many dead letters the process has had. Any thread.
std::uint64_t dead_letter_count() noexcept;

}  // namespace weft
