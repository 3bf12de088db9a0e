// The bookkeeping of a mailbox, for the two files that let messages in. All of it is under the cell's lock.
#pragma once

#include "actor/mailbox.hpp"

namespace weft::actor_detail {

inline Lane& lane_of(Cell& cell, Extra& extra, bool urgent) noexcept {
  return urgent ? extra.urgent : cell.lane;
}

/// What a message counts against `capacity_bytes`.
inline std::size_t weight(const Extra& extra, const RecordOps& ops, const void* message) noexcept {
  return extra.options.capacity_bytes != 0 && !ops.urgent ? ops.bytes(message) : 0;
}

inline std::size_t weight(const Extra& extra, Chunk& letter) noexcept {
  Record& record = letter.front();
  return weight(extra, *record.ops, record.ops->message(record));
}

inline bool fits(const Extra& extra, const Lane& lane, std::size_t bytes) noexcept {
  return lane.room > 0 &&
         (bytes == 0 || extra.bytes == 0 || extra.bytes + bytes <= extra.options.capacity_bytes);
}

inline bool at_ceiling(const Extra& extra, const Lane& lane) noexcept {
  return lane.room <= -static_cast<std::int32_t>(extra.options.max_overdraft);
}

/// Puts a sealed message at the back of its lane, and takes its room.
void admit(Cell& cell, Extra& extra, Chunk& letter) noexcept;

/// Takes the oldest message that is no signal out of a careful mailbox. Null if there is none.
Chunk* evict(Cell& cell, Extra& extra) noexcept;

}  // namespace weft::actor_detail
