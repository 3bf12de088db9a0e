#include "actor/mailbox.hpp"

#include <algorithm>
#include <cassert>
#include <stdexcept>

#include <weft/actor/detail/envelope.hpp>

#include "actor/activation.hpp"
#include "actor/inspect.hpp"

namespace weft::actor_detail {

namespace {

constexpr std::size_t default_capacity_bytes = std::size_t{64} << 20;
constexpr std::size_t least_overdraft_bytes = std::size_t{16} << 20;

const EnvelopeOps& ops_of(Chunk& chunk) noexcept { return *chunk.front().ops; }
std::size_t bytes_of(Chunk& chunk) noexcept {
  return ops_of(chunk).bytes(ops_of(chunk).message(chunk.front()));
}

std::size_t most_bytes(const ActorOptions& options, bool urgent, bool overdrawn) noexcept {
  const std::size_t capacity = options.capacity_bytes != 0 && !urgent
                                   ? std::min(options.capacity_bytes, SIZE_MAX / 8)
                                   : default_capacity_bytes;
  const std::size_t overdraft =
      options.max_overdraft_bytes.value_or(std::max(4 * capacity, least_overdraft_bytes));
  return capacity + (overdrawn ? std::min(overdraft, SIZE_MAX / 2) : 0);
}

}  // namespace

Chunk& Chunk::make(std::size_t least_size) {
  const std::size_t size = (detail::size_class(least_size) + 1) * cache_line;
  return *::new (ext::allocate(size)) Chunk{.size = static_cast<std::uint16_t>(size)};
}

Mailbox::Cold::Cold(const ActorOptions& options, std::size_t capacity) noexcept
    : options_(options),
      one_by_one_(options.capacity_bytes != 0 || options.manual_demand ||
                  options.when_full == WhenFull::drop_oldest),
      urgent_room_(static_cast<std::int32_t>(capacity)) {}

inline ActorCell& Mailbox::cell() const noexcept {
  return static_cast<ActorCell&>(const_cast<Mailbox&>(*this));
}

inline Mailbox::Cold* Mailbox::find_cold() const noexcept {
  ColdState* const state = cell().cold.load(std::memory_order_acquire);
  return state != nullptr ? &state->mailbox : nullptr;
}

Mailbox::Cold& Mailbox::ensure_cold() { return cold_state_of(cell()).mailbox; }
ChunkQueue& Mailbox::queue_of(bool urgent) noexcept { return urgent ? find_cold()->urgent_ : queue_; }

void Mailbox::configure(const ActorOptions* options) noexcept {
  capacity_ = static_cast<std::int32_t>(options != nullptr ? options->capacity : ActorOptions{}.capacity);
  room_ = options != nullptr && options->manual_demand ? 0 : capacity_;
  if (const Cold* const cold = find_cold()) plain_ = !cold->one_by_one_;
}

inline void Mailbox::refresh() noexcept {
  assert(cell().lock.held_by_caller());
  const Cold* const cold = find_cold();
  plain_ = cell().open() && (cold == nullptr || (!cold->one_by_one_ && cold->waiting_ == 0 &&
                                                 cold->lanes_[0].bytes == 0 && !has_special_messages()));
}

bool Mailbox::has_special_messages() const noexcept {
  const Cold* const cold = find_cold();
  return cold != nullptr && !(cold->urgent_.empty() && cold->replay_.empty() && cold->spared_.empty());
}

/// What the message would count against the limit in bytes, if it came in now.
inline std::size_t Mailbox::weight(const Cold& cold, const EnvelopeOps& ops,
                                   std::size_t bytes) const noexcept {
  if (cold.options_.capacity_bytes != 0 && !ops.urgent) return bytes;
  // An overdraft may hold a thousand times as many messages as the mailbox.
  const bool overdrawn = (ops.urgent ? cold.urgent_room_ : room_) - cold.signals_ <= 0;
  return bytes >= (overdrawn ? heavy_message / 256 : heavy_message) ? bytes : 0;
}

[[gnu::always_inline]] inline bool Mailbox::allows(const Cold& cold, const EnvelopeOps& ops, std::size_t size,
                                                   Limit limit) const noexcept {
  const bool overdrawn = limit == Limit::ceiling;
  std::int64_t room = ops.urgent ? cold.urgent_room_ : room_;
  if (overdrawn)
    room += static_cast<std::int64_t>(cold.options_.max_overdraft) - (ops.urgent ? 0 : cold.signals_);
  if (limit == Limit::none || room <= 0) return limit == Limit::none;
  const Cold::Lane& lane = cold.lanes_[ops.urgent ? 1 : 0];
  const std::size_t held = lane.bytes - (overdrawn ? 0 : lane.signal_bytes);
  return held == 0 || weight(cold, ops, size) == 0 ||
         held + size <= most_bytes(cold.options_, ops.urgent, overdrawn);
}

bool Mailbox::at_ceiling(const PendingSend& pending) const noexcept {
  return !allows(*find_cold(), pending.ops, pending.bytes, Limit::ceiling);
}

bool Mailbox::admit(const PendingSend& pending, Limit limit, bool signal) {
  assert(cell().open() && cell().lock.held_by_caller());
  const EnvelopeOps& ops = pending.ops;
  const auto append = [&](ChunkQueue& queue) {
    queue.push(ops.size, [&](void* place) { pending.build(pending, place); });
  };
  if (!ops.urgent && pending.bytes < heavy_message && admit_plainly(append)) return true;

  const Cold& cold = ensure_cold();
  const bool must_queue = limit == Limit::capacity &&
                          (ops.urgent || cold.options_.when_full == WhenFull::wait) &&
                          !cold.lanes_[ops.urgent ? 1 : 0].senders.empty();
  if (must_queue || !allows(cold, ops, pending.bytes, limit)) return false;
  if (ops.urgent || cold.one_by_one_ || weight(cold, ops, pending.bytes) != 0) {
    Chunk& chunk = chunk_for(pending);
    chunk.signal = signal;
    push(chunk, pending.bytes);
    refresh();
  } else {
    append(queue_);
    room_ -= 1;
  }
  return true;
}

/// Puts a sealed message at the back of its lane, and takes its room.
inline void Mailbox::push(Chunk& chunk, std::size_t size) noexcept {
  Cold& cold = *find_cold();
  const bool urgent = ops_of(chunk).urgent;
  const std::size_t bytes = weight(cold, ops_of(chunk), size);
  chunk.weighed = bytes != 0;
  cold.lanes_[urgent ? 1 : 0].count(bytes, chunk.signal);
  queue_of(urgent).push_back(chunk);
  if (urgent) {
    cold.urgent_room_ -= 1;
    if (Activation* const activation = cell().activation) activation->interrupt();
  } else if (cold.one_by_one_ && chunk.signal) {
    ++cold.signals_;
  } else {
    room_ -= 1;
    if (cold.one_by_one_) cold.queued_ += 1;
  }
}

/// Undoes the counts of `push`, except for the room.
void Mailbox::uncount(Chunk& chunk) noexcept {
  Cold& cold = *find_cold();
  const EnvelopeOps& ops = ops_of(chunk);
  if (std::exchange(chunk.weighed, false))
    cold.lanes_[ops.urgent ? 1 : 0].count(-bytes_of(chunk), chunk.signal);
  if (!cold.one_by_one_ || ops.urgent) return;
  chunk.signal ? void(--cold.signals_) : cold.queued_ -= 1;
}

bool Mailbox::overflow(const PendingSend& pending, ChunkQueue& dropped, bool only_evict) {
  Cold& cold = *find_cold();
  const WhenFull policy = pending.ops.urgent ? WhenFull::wait : cold.options_.when_full;
  while (Chunk* const oldest = policy == WhenFull::drop_oldest ? evict() : nullptr) {
    dropped.push_back(*oldest);
    cold.dropped_ += 1;
    if (admit(pending, Limit::capacity)) return true;
  }
  if (only_evict || policy == WhenFull::wait) return false;
  if (policy == WhenFull::reject) {
    cold.rejected_ += 1;
    throw MailboxFull("the mailbox of " + title(cell()) + " is full");
  }
  dropped.push_back(chunk_for(pending));
  cold.dropped_ += 1;
  return true;
}

/// Takes out the oldest message that is no signal. Null if there is none.
Chunk* Mailbox::evict() noexcept {
  Cold& cold = *find_cold();
  if (cold.queued_ == 0) return nullptr;
  while (queue_.front().signal) cold.spared_.push_back(queue_.pop_front());
  Chunk& chunk = queue_.pop_front();
  uncount(chunk);
  room_ += 1;
  return &chunk;
}

bool Mailbox::refuses_asks() const noexcept {
  const Cold* const cold = find_cold();
  const WhenFull policy = cold != nullptr ? cold->options_.when_full : WhenFull::wait;
  return !cell().open() || (room_ <= 0 && (policy == WhenFull::reject || policy == WhenFull::drop_newest));
}

void Mailbox::queue(Sender& sender, const PendingSend& pending) {
  Cold& cold = ensure_cold();
  sender.chunk = &chunk_for(pending);
  sender.bytes = pending.bytes;
  sender.chunk->signal = sender.is_timer();
  cold.lanes_[pending.ops.urgent ? 1 : 0].senders.push_back(sender);
  cold.waiting_ += 1;
  cold.waiting_timers_ += sender.is_timer() ? 1 : 0;
  plain_ = false;
}

/// Ends a sender's wait. `refresh` must follow.
inline void Mailbox::release(Sender& sender, bool let_in, Senders& done) noexcept {
  Cold& cold = *find_cold();
  if (let_in) {
    push(*std::exchange(sender.chunk, nullptr), sender.bytes);
  } else if (const AskRef* const ask = ops_of(*sender.chunk).ask(sender.chunk->front())) {
    (*ask)->posted.store(false, std::memory_order_relaxed);
  }
  sender.unlink();
  sender.to.store(nullptr, std::memory_order_relaxed);
  done.push_back(sender);
  cold.waiting_ -= 1;
  cold.waiting_timers_ -= sender.is_timer() ? 1 : 0;
}

void Mailbox::admit_waiting(Senders& done) noexcept {
  const Cold* const cold = find_cold();
  if (cold == nullptr || cold->waiting_ == 0) return;
  for (const Cold::Lane& lane : cold->lanes_) {
    while (!lane.senders.empty()) {
      Sender& sender = lane.senders.front();
      const Limit limit = sender.is_timer() ? Limit::ceiling : Limit::capacity;
      if (!allows(*cold, ops_of(*sender.chunk), sender.bytes, limit)) break;
      release(sender, true, done);
    }
  }
  refresh();
}

bool Mailbox::withdraw(Sender& sender, Senders& done) noexcept {
  if (sender.to.load(std::memory_order_relaxed) == nullptr) return false;
  Senders unwoken;
  release(sender, false, unwoken);
  sender.unlink();
  sender.withdrawn = true;
  admit_waiting(done);  // A large message may have stood in the way of small ones.
  refresh();
  return true;
}

bool Mailbox::overdraw(Sender& sender, Senders& done) noexcept {
  if (sender.to.load(std::memory_order_relaxed) == nullptr) return true;
  // A deferred send was under the ceiling when it was made, and its sender can no longer be told otherwise.
  if (sender.waiter != nullptr && !allows(*find_cold(), ops_of(*sender.chunk), sender.bytes, Limit::ceiling))
    return false;
  // Further up the queue the same actor may have left one.
  if (const ColdState* const own = sender.actor != nullptr ? find_cold_state(*sender.actor) : nullptr;
      own != nullptr && own->deferred) {
    Sender& earlier = *own->deferred;
    if (&earlier != &sender && earlier.to.load(std::memory_order_relaxed) == &cell())
      release(earlier, true, done);
  }
  release(sender, true, done);
  count_overdraft();
  admit_waiting(done);
  refresh();
  return true;
}

void Mailbox::count_overdraft() noexcept {
  find_cold()->overdrafts_ += 1;
  overdrafts().add();
}

std::size_t Mailbox::waiting_timers() const noexcept {
  return find_cold() != nullptr ? find_cold()->waiting_timers_ : 0;
}

bool Mailbox::take_slow(ChunkQueue& batch) noexcept {
  Cold* const cold = find_cold();
  const bool urgent = cold != nullptr && !cold->urgent_.empty();
  bool holds_no_room = true;
  if (cold != nullptr && !urgent && !cold->replay_.empty()) {
    cold->stashed_ -= 1;
    cold->stashed_bytes_ -= bytes_of(cold->replay_.front());
    batch.push_back(cold->replay_.pop_front());
  } else if (cold != nullptr && (urgent || cold->one_by_one_ || cold->lanes_[0].bytes != 0)) {
    Chunk& chunk = (urgent || cold->spared_.empty() ? queue_of(urgent) : cold->spared_).pop_front();
    batch.push_back(chunk);
    uncount(chunk);
    if (urgent) {
      cold->urgent_room_ += 1;
    } else if (!cold->one_by_one_) {
      holds_no_room = false;
    } else if (!chunk.signal && !cold->options_.manual_demand) {
      room_ += 1;
    }
  } else {
    batch.prepend(queue_);
    return false;
  }
  refresh();
  return holds_no_room;
}

void Mailbox::request(std::size_t count) {
  if (find_cold() == nullptr || !find_cold()->options_.manual_demand)
    throw std::logic_error("this_actor::request needs the option manual_demand");
  constexpr std::int64_t most = std::int64_t{1} << 30;
  const auto more = static_cast<std::int64_t>(std::min<std::size_t>(count, most));
  room_ = static_cast<std::int32_t>(std::min(room_ + more, most));
}

bool Mailbox::stash(Chunk& chunk) {
  Cold& cold = ensure_cold();
  const std::size_t bytes = cold.stashed_bytes_ + bytes_of(chunk);
  if (cold.stashed_ >= cold.options_.stash_capacity ||
      (cold.stashed_ != 0 && bytes > most_bytes(cold.options_, false, true)))
    return false;
  cold.stashed_ += 1;
  cold.stashed_bytes_ = bytes;
  cold.stash_.push_back(chunk);
  return true;
}

bool Mailbox::unstash() noexcept {
  Cold* const cold = find_cold();
  if (cold == nullptr || cold->stash_.empty()) return false;
  cold->replay_.prepend(cold->stash_);
  plain_ = false;
  return true;
}

void Mailbox::rewind() noexcept {
  unstash();
  if (find_cold()->options_.manual_demand) room_ = std::min(room_.get(), 0);
}

void Mailbox::close(Senders& done) noexcept {
  plain_ = false;
  const Cold* const cold = find_cold();
  if (cold == nullptr) return;
  for (const Cold::Lane& lane : cold->lanes_) {
    while (!lane.senders.empty()) release(lane.senders.front(), lane.senders.front().waiter == nullptr, done);
  }
}

ChunkQueue Mailbox::drain() noexcept {
  ChunkQueue left(std::move(queue_));
  room_ = capacity_;
  if (Cold* const cold = find_cold()) {
    for (ChunkQueue* queue : {&cold->spared_, &cold->replay_, &cold->stash_, &cold->urgent_})
      left.prepend(*queue);
    cold->urgent_room_ = capacity_;
    cold->queued_ = 0;
    cold->stashed_ = 0;
  }
  return left;
}

ActorStats Mailbox::stats() const noexcept {
  const auto queued = [this](std::int32_t room) { return static_cast<std::size_t>(capacity_ - room); };
  const Cold* const cold = find_cold();
  if (cold == nullptr) return {.queued = queued(room_)};
  return {.queued = (cold->one_by_one_ ? cold->queued_.get() : queued(room_)) + queued(cold->urgent_room_),
          .waiting = cold->waiting_,
          .stashed = cold->stashed_,
          .overdrafts = cold->overdrafts_,
          .rejected = cold->rejected_,
          .dropped = cold->dropped_};
}

}  // namespace weft::actor_detail
