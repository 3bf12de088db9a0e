#pragma once

#include <cstddef>
#include <optional>
#include <utility>
#include <variant>

namespace weft {

/// For an actor's own code: its constructor, hooks, handlers, tasks and callbacks. Elsewhere these throw
/// `std::logic_error`. None of them waits.
namespace this_actor {

/// Offers the messages that have been set aside again, in order, before those in the mailbox.
void unstash();

/// With `manual_demand`, makes room for `count` more messages.
void request(std::size_t count);

}  // namespace this_actor

/// The state of an actor that is a state machine. Make it a public member called `behaviour`, and give
/// handlers the state as a first parameter: `void handle(Closed&, Open)`. A message that the present state
/// has no handler for goes to the handler with no state, or else is set aside until the next `become`.
template <class... States>
class Behaviour {
 public:
  /// It starts in the first state, unless it is given another.
  Behaviour() = default;
  explicit Behaviour(std::variant<States...> first) : present_(std::move(first)) {}

  /// The next message finds `state`. The running handler's state stays valid until it returns.
  template <class State>
  void become(State state) {
    next_.emplace(std::in_place_type<State>, std::move(state));
    this_actor::unstash();
  }

  /// Whether the next message will find this state.
  template <class State>
  bool is() const noexcept {
    return std::holds_alternative<State>(next_ ? *next_ : present_);
  }

  /// For the runtime, between two messages.
  std::variant<States...>& settle() {
    if (next_) {
      std::visit([this]<class State>(State& state) { present_.template emplace<State>(std::move(state)); },
                 *next_);
      next_.reset();
    }
    return present_;
  }

 private:
  std::variant<States...> present_;
  std::optional<std::variant<States...>> next_;
};

}  // namespace weft
