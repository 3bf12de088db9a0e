// The actor behind a key. The essay is in `src/activation.hpp`.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>

#include <weft/actor/ref.hpp>
#include <weft/entities/detail/object.hpp>
#include <weft/future.hpp>

namespace weft::entities::detail {

class Activation;
class Journal;
class Kind;
struct Reminder;
struct Transaction;

/// What an entity's references, its actor and its kind all know of it. Any thread.
struct Address : ext::Counted {
  Address(std::shared_ptr<Kind> its_kind, std::string_view its_key);

  const std::shared_ptr<Kind> kind;
  const std::string key;
  const bool distributed;  ///< The key may belong to another process.

  // These three are hints, and publish nothing.
  std::atomic<bool> takes_sends{false};  ///< If not, a sender asks first, and so hears of an error.
  std::atomic<bool> used{false};         ///< Since the search for an entity to passivate last passed it.
  std::atomic<std::uint8_t> idle_periods{0};

  ext::SpinLock lock;
  std::set<std::uint64_t> calls;  ///< The numbers of the calls to its owner that are under way. Under `lock`.
};

/// A handler's result, which its caller may have once `stored` is done. The actor does not wait for that.
template <class R>
struct Outcome {
  std::conditional_t<std::is_void_v<R>, std::monostate, R> value;
  Future<> stored;  ///< Empty if there is nothing to wait for.

  R take() {
    if (stored.valid()) stored.get();
    if constexpr (!std::is_void_v<R>) return std::move(value);
  }
};

template <class A, class M>
struct Asked {
  std::size_t bytes() const noexcept { return message_bytes(message); }
  M message;
};

/// A message that nobody waits for, as text, so that it can be handled again if its write fails.
struct SendCopy {
  std::string_view type;
  int version = 1;
  Bytes text;
};

template <class A, class M>
struct Sent {
  std::size_t bytes() const noexcept { return message_bytes(message) + copy.text.size(); }
  M message;
  SendCopy copy;
};

/// A message in the lines that `src/lines.hpp` describes.
struct Request {
  std::size_t bytes() const noexcept { return lines.size(); }
  std::string lines;
};

struct Passivate {};
struct RetrySends {};
/// Its answer tells that the messages before it have been handled, and failed sends have had one more try.
struct Flush {};

class Entity {
 public:
  explicit Entity(ext::Ref<Address> address) noexcept;
  Entity(const Entity&) = delete;
  Entity& operator=(const Entity&) = delete;
  ~Entity();

  template <class A, class M>
  Outcome<actor_detail::ReplyOf<A, M>> handle(Asked<A, M>&& asked) {
    return call<A>(begin(), asked.message);
  }

  template <class A, class M>
  void handle(Sent<A, M>&& sent) {
    handle_send(std::move(sent.copy), [&](Object& object) { call<A>(object, sent.message); });
  }

  Outcome<std::string> handle(const Request& request);
  void handle(Passivate passivate);
  void handle(RetrySends retry);
  void handle(Flush flush);
  void on_stop();

  /// The entity that the calling code belongs to, or null.
  static Entity* current() noexcept;
  /// Null while it is passive.
  Activation* activation() const noexcept { return activation_.get(); }
  /// The transaction that the calling code is a part of, or null.
  Transaction* callers_transaction() const noexcept;
  Address& address() const noexcept { return *address_; }

 private:
  struct Backoff;
  struct FailedSends;

  template <class A, class M>
  Outcome<actor_detail::ReplyOf<A, M>> call(Object& begun, M& message) {
    A& object = static_cast<ObjectFor<A>&>(begun).value;
    if (!cell_.has_children()) [[likely]]
      return run(object, message);
    std::optional<Outcome<actor_detail::ReplyOf<A, M>>> outcome;
    apart_from_tasks([&] { outcome.emplace(run(object, message)); });
    return std::move(*outcome);
  }

  template <class A, class M>
  Outcome<actor_detail::ReplyOf<A, M>> run(A& object, M& message) {
    try {
      if constexpr (std::is_void_v<actor_detail::ReplyOf<A, M>>) {
        object.handle(std::move(message));
        return {{}, commit(access_of<A, M>)};
      } else {
        return {object.handle(std::move(message)), commit(access_of<A, M>)};
      }
    } catch (...) {
      roll_back(access_of<A, M>);
      throw;
    }
  }

  /// Drops an activation whose write has failed, and stores the sends that failed with it, or throws.
  void recover();
  /// Recovers, activates the entity if need be, and begins a transaction.
  Object& begin();
  /// The same, but it keeps an activation whose write has failed, so that this transaction fails too.
  Object& resume();
  /// Loads the entity if need be, without calling `on_start`.
  Activation& loaded();
  void start();
  void with_backoff(ext::FunctionRef<void()> step);
  /// Calls a handler or a hook so that the tasks that it starts are a part of its transaction, and older ones
  /// are not.
  void apart_from_tasks(ext::FunctionRef<void()> call);
  void deactivate(bool orderly = false) noexcept;
  void discard() noexcept;
  Future<> commit(Access access);
  /// In the `catch` of the handler's exception. Throws the store's error if what the handler saw could not be
  /// stored.
  void roll_back(Access access);
  void report(const std::exception_ptr& error) const;

  // sends.cpp
  /// For a sender that did not find `takes_sends`. Throws if the entity must not be sent more.
  Future<> admit_send();
  void update_takes_sends() noexcept;
  void handle_send(SendCopy&& copy, ext::FunctionRef<void(Object&)> handler);
  /// Makes them if there are none.
  FailedSends& failed_sends();
  void take_failed_sends(Journal& journal);
  /// Ends the activation, and has the message handled again after those whose writes have failed.
  void fail_send(SendCopy send);
  /// In a `catch`. Makes a reminder of the message if the exception is due to a failure of the store.
  void postpone_on_store_error(SendCopy send);
  void retry_sends();
  void replay_sends(FailedSends& failed);
  void retry_sends_at_stop();

  // requests.cpp
  Outcome<std::string> run_encoded(const Payload& message,
                                   ext::FunctionRef<std::string(std::string_view)> receipt_for,
                                   bool always_stored);
  Outcome<std::string> answer(std::string_view line);
  Future<> tell(std::string_view line);
  void deliver(std::string_view line);
  void fire_reminders(std::int64_t until);
  void run_or_postpone(const std::string& name, const Reminder& reminder, const std::string& done);
  /// Sets a reminder for the next try of a message.
  std::string retry_line(const std::string& name, const Reminder& failed) const;
  void store_metadata(std::string lines);
  Future<> erase();
  Future<> erase_stored();

  const ext::Ref<Address> address_;
  actor_detail::ActorCell& cell_;
  std::unique_ptr<Activation> activation_;
  std::unique_ptr<Backoff> backoff_;  ///< Set after an activation has failed.
  std::unique_ptr<FailedSends> failed_sends_;
  bool partly_stored_ = false;  ///< The last handler that `run_encoded` saw throw had called `sync`.
  bool write_failed_ = false;   ///< The last `roll_back` found that.
  bool listed_ = false;         ///< It counts against its kind's `max_active`.
};

}  // namespace weft::entities::detail
