#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <weft/entities/detail/entity.hpp>
#include <weft/flow/sources.hpp>

namespace weft::entities {

struct AskOptions {
  /// Of all the asks of one entity that have this id, only the first changes anything, and the others get its
  /// result. Up to 255 bytes of UTF-8. Empty for none.
  std::string request_id{};
};

struct ReadOptions {
  std::uint64_t after = 0;  ///< The offset of the last event that the reader has had.
  bool follow = true;       ///< The flow waits for more events when it has given all that are stored.
};

/// An event from the store.
template <class A>
struct Stored {
  std::uint64_t offset = 0;  ///< It rises from each event of a kind to the next, with gaps.
  std::string key;
  typename A::Events event;
};

namespace detail {

/// What does not depend on the entity's class.
class AnyRef {
 public:
  AnyRef() = default;
  AnyRef(ActorRef<Entity> actor, ext::Ref<Address> address) noexcept
      : actor_(std::move(actor)), address_(std::move(address)) {}

  const std::string& key() const { return address().key; }
  explicit operator bool() const noexcept { return static_cast<bool>(actor_); }

  /// Deletes the entity's state, events, reminders and request ids, also if they are corrupt, and waits until
  /// that is stored. The next message finds a new entity.
  void erase() const;

  // For the runtime.
  const ActorRef<Entity>& actor() const noexcept { return actor_; }
  Address& address() const {
    static_cast<void>(actor_.cell());
    return *address_;
  }
  /// Takes the lines to the entity, wherever it is, and waits until the result is stored.
  std::string request(std::string lines) const;
  /// If the caller belongs to an entity: stores what that has done so far, and brings this one the messages
  /// that it has sent here. The caller's next call then comes after both.
  void prepare_call() const;

 protected:
  std::string ask_encoded(const Payload& message, std::string_view request_id) const;
  /// The whole of a `send` that is stored with a handler's changes, or that may go to another process.
  void send_encoded(const Payload& message) const;
  bool sends_encoded() const;
  /// A flood of sends to passive entities would otherwise activate them all at once.
  void prepare_send() const;

 private:
  ActorRef<Entity> actor_;
  ext::Ref<Address> address_;
};

AnyRef find(Kind& kind, std::string_view key);
Flow<std::string> keys(std::shared_ptr<Kind> kind);
void read_events(Kind& kind, std::string_view key, const ReadOptions& options,
                 ext::FunctionRef<void(std::uint64_t, const std::string&, const Payload&)> visit);
[[noreturn]] void throw_unreadable_event(const Kind& kind, std::string_view key, std::uint64_t offset);

template <class A>
Flow<Stored<A>> events(const std::shared_ptr<Kind>& kind, const std::string& only_key,
                       const ReadOptions& options) {
  return flow::create<Stored<A>>([=](flow::Emitter<Stored<A>>& emit) {
    read_events(*kind, only_key, options,
                [&](std::uint64_t offset, const std::string& key, const Payload& event) {
                  const auto decoded = [&] {
                    try {
                      return decode_one_of<typename A::Events>(event);
                    } catch (const std::exception&) {
                      throw_unreadable_event(*kind, key, offset);
                    }
                  };
                  emit(Stored<A>{offset, key, decoded()});
                });
  });
}

}  // namespace detail

/// A reference to the entity of class `A` that has one key. It is valid whether or not the entity is active,
/// in this process or another. Any thread. Once the host has closed, calls throw `ActorStopped`.
template <class A>
class Ref : public detail::AnyRef {
 public:
  Ref() = default;
  explicit Ref(AnyRef any) noexcept : AnyRef(std::move(any)) {}

  /// Has the entity handle the message, and gives the result once all that it depends on is stored. Throws
  /// the handler's exception, `StoreError` or `CorruptHistory`. Cancelling the caller does not take the
  /// message back.
  template <class M>
  auto ask(M message) const {
    if constexpr (detail::check_message<A, M>()) {
      if (address().distributed) return ask(message, {});
      if (const ext::RunContext* const caller = ext::RunContext::current();
          caller != nullptr && caller->owner() != nullptr)
        prepare_call();
      return actor().ask(detail::Asked<A, M>{std::move(message)}).take();
    }
  }

  template <class M>
  auto ask(const M& message, const AskOptions& options) const {
    if constexpr (detail::check_message<A, M>()) {
      const std::string result = ask_encoded(detail::Encoded(message).payload(), options.request_id);
      return detail::decode<actor_detail::ReplyOf<A, M>>({"result", 0, result});
    }
  }

  /// From an entity's handler, the message is stored with that handler's changes and then handled exactly
  /// once, and this never waits. From other code, this waits for room in the mailbox, and the message is lost
  /// if the process ends before its changes are stored. The handler's exception goes to the error handler.
  /// Throws `json::WriteError` for a message that cannot be stored, and the error of an entity that is
  /// failing.
  template <class M>
  void send(M message) const {
    if constexpr (detail::check_message<A, M>()) {
      detail::Encoded encoded(message);
      const detail::Payload payload = encoded.payload();
      if (sends_encoded()) return send_encoded(payload);
      prepare_send();
      actor().send(
          detail::Sent<A, M>{std::move(message), {payload.type, payload.version, std::move(encoded.text)}});
    }
  }

  /// The entity's stored events, in order. Read the flow on a loop.
  auto events(const ReadOptions& options = {}) const {
    return detail::events<A>(address().kind, key(), options);
  }
};

/// All the entities of one kind. A copyable handle for any loop.
template <class A>
class Entities {
 public:
  explicit Entities(std::shared_ptr<detail::Kind> kind) noexcept : kind_(std::move(kind)) {}

  /// Throws `std::invalid_argument` unless the key is 1 to 255 bytes of UTF-8. Never waits.
  Ref<A> operator[](std::string_view key) const { return Ref<A>(detail::find(*kind_, key)); }
  /// A number stands for its decimal digits.
  Ref<A> operator[](std::integral auto key) const { return (*this)[std::to_string(key)]; }

  /// The keys of the entities that have stored something, in no particular order.
  Flow<std::string> keys() const { return detail::keys(kind_); }

  /// The stored events of all keys, in the order of their offsets.
  auto events(const ReadOptions& options = {}) const { return detail::events<A>(kind_, {}, options); }

 private:
  std::shared_ptr<detail::Kind> kind_;
};

}  // namespace weft::entities
