// What a supervisor can tell its child. Any thread; nothing here waits.
#pragma once

#include <exception>

#include <weft/actor/detail/cell.hpp>
#include <weft/future.hpp>

namespace weft::actor_detail {

// Each future is true once the request has been carried out, and false if the child has failed instead, which
// its supervisor is then told. It is broken if there is nothing to wait for: the child has ended, or is in
// its first constructor, which belongs to its spawner.

/// Cancels the child's handler and destroys its object.
Future<bool> request_stop(ActorCell& child);

/// Makes its object again.
Future<bool> request_restart(ActorCell& child);

/// Cancels the `on_stop` of a child that has been asked to stop.
void cancel_on_stop(ActorCell& child) noexcept;

/// Tells it whether one of its references is its supervisor's.
void set_kept(ActorCell& child, bool kept) noexcept;

/// Ends it as failed.
void fail_finally(ActorCell& child, std::exception_ptr error);

}  // namespace weft::actor_detail
