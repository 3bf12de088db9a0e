// An entity's class, as the runtime sees it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string_view>
#include <tuple>
#include <typeindex>
#include <utility>

#include <weft/actor/detail/handler.hpp>
#include <weft/entities/detail/payload.hpp>

namespace weft::entities::detail {

template <class A>
concept HasEvents = requires { typename A::Events; };

template <class A, class M, class R = actor_detail::Returned<A, M>>
concept OnlyReads = requires { static_cast<R (A::*)(M) const>(&A::handle); } || requires {
  static_cast<R (A::*)(const M&) const>(&A::handle);
} || requires { static_cast<R (A::*)(M&&) const>(&A::handle); };

/// What a handler may do to the object.
enum class Access : bool { read, write };

template <class A, class M>
inline constexpr Access access_of = OnlyReads<A, M> ? Access::read : Access::write;

/// The user's object.
class Object {
 public:
  virtual ~Object() = default;

  virtual void start() = 0;
  virtual void stop() = 0;
  virtual Bytes save() const = 0;
  virtual void restore(const Payload& state) = 0;
  virtual void replay(const Payload& event) = 0;
};

template <class A>
class ObjectFor final : public Object {
 public:
  using State = decltype(A::state);

  template <class... Args>
  explicit ObjectFor(const Args&... args) : value(make(Args(args)...)) {}

  void start() override {
    if constexpr (requires { value.on_start(); }) value.on_start();
  }
  void stop() override {
    if constexpr (requires { value.on_stop(); }) value.on_stop();
  }
  Bytes save() const override { return encode(value.state); }
  void restore(const Payload& state) override { value.state = decode<State>(state); }
  void replay(const Payload& event) override {
    if constexpr (HasEvents<A>) {
      std::visit([this](const auto& decoded) { value.apply(decoded); },
                 decode_one_of<typename A::Events>(event));
    } else {
      throw_unknown_type(event);
    }
  }

  A value;

 private:
  template <class... Args>
  static A make(Args&&... args) {
    if constexpr (std::is_constructible_v<A, Args...>) {
      return A(std::forward<Args>(args)...);
    } else {
      return A{std::forward<Args>(args)...};
    }
  }
};

/// Handles a message that has come as text, and gives the result as text.
struct Handler {
  Bytes (*call)(Object&, const Payload&);
  Access access;
};

/// By the names of their messages. It is filled before `main`.
using Handlers = std::multimap<std::string_view, Handler>;

template <class A>
Handlers& handlers_of() {
  static Handlers& handlers = *new Handlers;  // Never destroyed, because a runtime may be a static object.
  return handlers;
}

template <class A, class M>
Bytes call_handler(Object& object, const Payload& message) {
  A& value = static_cast<ObjectFor<A>&>(object).value;
  if constexpr (std::is_void_v<actor_detail::ReplyOf<A, M>>) {
    value.handle(decode<M>(message));
    return Bytes("null");
  } else {
    return encode<actor_detail::ReplyOf<A, M>>(value.handle(decode<M>(message)));
  }
}

/// Naming this anywhere in a program lets the program's entities of class `A` take an `M` that has come as
/// text.
template <class A, class M>
inline const bool handler_added =
    (handlers_of<A>().emplace(wire_name<M>(), Handler{&call_handler<A, M>, access_of<A, M>}), true);

template <class A, class M>
constexpr bool check_message() {
  if constexpr (actor_detail::check_message<A, M>()) {
    static_assert(actor_detail::Returns<A, M>, "an entity's handler returns its result, and takes no Reply");
    static_cast<void>(&handler_added<A, M>);
    return true;
  }
  return false;
}

struct EntityClass {
  std::type_index type;
  bool has_events;
  int state_version;
  const Handlers& handlers;
  std::function<std::unique_ptr<Object>()> make;
};

template <class A, class... Args>
EntityClass describe_class(Args... args) {
  static_assert(
      requires { A::state; }, "an entity keeps what must survive in a public member called `state`");
  return {typeid(A), HasEvents<A>, version_of<decltype(A::state)>(), handlers_of<A>(),
          [... args = std::move(args)] { return std::make_unique<ObjectFor<A>>(args...); }};
}

}  // namespace weft::entities::detail
