// Stand-ins and records for tests of actors. They work in a simulation and on real loops.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <weft/actor.hpp>
#include <weft/cancel.hpp>
#include <weft/channel.hpp>

namespace weft::testing {

/// What a probe was to see has not come, or what it was not to see has.
struct ProbeFailed : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// An actor that hands its messages to the test. Give `recipient()` to the code under test.
template <class Message, class Result = void>
class Probe {
 public:
  struct Asked {
    Message message;
    Reply<Result> reply;
  };

  /// It holds one message beyond its mailbox, so with a small `capacity` it plays a slow consumer. Loops
  /// only.
  explicit Probe(const ActorOptions& options = {.name = "probe"})
      : actor_(spawn_actor<Relay>(options, seen_)) {}
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;
  ~Probe() { actor_.kill(); }

  Recipient<Message, Result> recipient() const { return actor_; }

  /// Waits for the next message, with the means to answer it. Throws `ProbeFailed` after `limit`.
  Asked receive_ask(Delay limit = std::chrono::seconds(3)) {
    std::optional<Asked> asked = next(limit);
    if (!asked) throw ProbeFailed("no " + message_name() + " came in time");
    return std::move(*asked);
  }

  /// The same, for a message that needs no answer but that it has arrived.
  Message receive(Delay limit = std::chrono::seconds(3)) {
    Asked asked = receive_ask(limit);
    if constexpr (std::is_void_v<Result>) asked.reply.set_value();
    return std::move(asked.message);
  }

  /// Waits for `period`, and throws `ProbeFailed` if a message comes.
  void expect_none(Delay period) {
    if (next(period)) throw ProbeFailed("a " + message_name() + " came where none should");
  }

 private:
  struct Relay {
    Channel<Asked> seen;
    void handle(Message message, Reply<Result> reply) { seen.send({std::move(message), std::move(reply)}); }
  };

  static std::string message_name() { return std::string(actor_detail::type_name<Message>()); }

  std::optional<Asked> next(Delay limit) {
    try {
      return with_timeout(limit, [&] { return seen_.receive(); });
    } catch (const TimedOut&) {
      return std::nullopt;
    }
  }

  Channel<Asked> seen_{0};
  ActorRef<Relay> actor_;
};

/// Takes the place of the dead-letter handler while it lives. Any thread.
class DeadLetterLog {
 public:
  DeadLetterLog()
      : outer_(set_dead_letter_handler([log = log_](const DeadLetter& letter) {
          const std::lock_guard lock(log->mutex);
          const char* why = letter.reason == DeadLetter::Reason::dropped ? " dropped by " : " left by ";
          log->lines.push_back(std::string(letter.type_name) + why + std::string(letter.actor));
        })) {}
  DeadLetterLog(const DeadLetterLog&) = delete;
  DeadLetterLog& operator=(const DeadLetterLog&) = delete;
  ~DeadLetterLog() { set_dead_letter_handler(std::move(outer_)); }

  /// Each as "Job left by worker" or "Job dropped by worker".
  std::vector<std::string> lines() const {
    const std::lock_guard lock(log_->mutex);
    return log_->lines;
  }

 private:
  struct Log {
    std::mutex mutex;
    std::vector<std::string> lines;
  };

  std::shared_ptr<Log> log_ = std::make_shared<Log>();
  DeadLetterHandler outer_;
};

}  // namespace weft::testing
