// What a supervisor can tell its child. Any thread; nothing here waits.
#pragma once

#include <exception>

#include <weft/actor/detail/cell.hpp>
#include <weft/future.hpp>

namespace weft::actor_detail {

// Each future is true once the order has been carried out, and false if the child has failed instead, which
// its supervisor is then told. It is broken if there is nothing to wait for: the child has ended, or is in
// its first constructor, which belongs to its spawner.

/// Cancels the child's handler and destroys its object.
Future<bool> order_fall(Cell& child);

/// Makes its object again.
Future<bool> order_rise(Cell& child);

/// Cancels the `on_stop` of one that has been ordered to fall.
void hurry(Cell& child) noexcept;

/// Tells it whether one of its references is its supervisor's.
void set_kept(Cell& child, bool kept) noexcept;

/// Ends it as failed.
void dismiss(Cell& child, std::exception_ptr error);

}  // namespace weft::actor_detail
