// Messages between entities, and reminders.
//
// Both are lines of a transaction, so they exist exactly if its other changes do. A kind's *relay* reads
// those lines from the log, in order. It takes each message to its receiver, which stores the message's
// position with its own changes and ignores any position that is not past the last. So a message is handled
// exactly once, in order, however often it is relayed, and that costs the receiver one number for each kind
// that sends to it. A sender that goes on to call its receiver does not wait for the relay: see `outbox.hpp`.
//
// A receiver that does not confirm is *stuck*: the relay passes over its messages, and serves the others.
// Once it answers again, the relay goes back to the first message that it may lack.
//
// An entity keeps its own reminders. The store only has an index of when to wake each entity. A wake too many
// does no harm.
#pragma once

#include "kind.hpp"

namespace weft::entities::detail {

/// Relays the kind's messages, wakes its entities, retries failed sends and passivates idle entities, until
/// it is cancelled.
void run_background_work(Kind& kind);

}  // namespace weft::entities::detail
