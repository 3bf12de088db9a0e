#include "support/bias.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include <weft/detail/local.hpp>
#include <weft/ext/biased_lock.hpp>
#include <weft/time.hpp>

#include "support/host.hpp"

namespace weft {

namespace detail {

constinit thread_local Bias bias;

namespace {

constexpr std::uint16_t era_mask = 0xff;
constexpr int seat_shift = 8;
constexpr std::uint8_t streak_that_earns_favour = 32;

/// In a streak: the lock has caused a revocation, and only one entry in 256 counts.
constexpr std::uint8_t suspect = 0x80;

/// Plain entries that take about as long as a revocation takes from one loop.
constexpr std::int32_t revocation_cost = 1024;
constexpr std::int32_t longest_penance = 32;  ///< In revocations of all loops.

/// Favours have paid for their revocation if they lasted this long for each loop that it interrupted.
constexpr std::chrono::microseconds worthwhile_era(40);

constinit thread_local TimePoint penance_ended;

/// Seats outlive their threads, because a lock may bear a tag for ever.
struct alignas(cache_line) Seat {
  ext::SpinLock lock;     ///< Guards the rest, and keeps `holder` alive.
  std::uint16_t tag = 0;  ///< As in `holder`, but off the line that its thread writes.
  Bias* holder = nullptr;
  /// What the holder was inside when the last era ended: the only lock that it may hold by an old tag.
  const ext::BiasedLock* straggler = nullptr;
};

constinit std::array<Seat, 256> seats;  // The first stays empty: it stands for threads that have none.
constinit std::atomic<std::int32_t> seats_taken{0};  // Like the next, it publishes nothing.
constinit std::atomic<bool> kernel_fences{false};

bool membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0) == 0; }

void begin_era(Seat& seat) noexcept {
  const auto index = static_cast<std::size_t>(&seat - seats.data());
  seat.tag = static_cast<std::uint16_t>(index << seat_shift | ((seat.tag & era_mask) % era_mask + 1));
  seat.holder->tag.store(seat.tag);
}

void end_era(Seat& seat) noexcept {
  begin_era(seat);
  while (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
    if (errno == ENOMEM) continue;
    std::perror("weft: membarrier was allowed when the runtime started, and now fails");
    std::abort();
  }
  seat.straggler = seat.holder->inside.load();
}

/// Returns once the loop that has or had this tag no longer holds `lock` by it. False if the tag was out of
/// date already.
bool revoke(const ext::BiasedLock& lock, std::uint16_t tag) noexcept {
  Seat& seat = seats[tag >> seat_shift];
  ext::SpinGuard guard(seat.lock);
  const bool current = seat.tag == tag && seat.holder != nullptr;
  if (current) end_era(seat);
  for (int attempt = 0; seat.straggler == &lock && seat.holder->inside.load() == &lock; ++attempt) {
    guard.unlock();
    back_off(attempt);
    guard.relock();
  }
  return current;
}

/// Sets the loop's penance after a revocation: longer if its favours had not paid for it, else shorter.
void do_penance(std::uint16_t tag) noexcept {
  const std::int32_t loops = seats_taken.load(std::memory_order_relaxed);
  const std::int32_t cost = revocation_cost * loops;
  const bool paid = bias.penance == 0 && now() - penance_ended > loops * worthwhile_era;
  bias.penance =
      std::clamp(paid ? bias.last_penance / 4 : bias.last_penance * 2, cost, longest_penance * cost);
  bias.last_penance = bias.penance;
  bias.known_tag = tag;
}

/// Called at every 256th plain entry.
void serve_penance() noexcept {
  const std::uint16_t tag = bias.tag.load(std::memory_order_relaxed);
  if (tag != bias.known_tag) return do_penance(tag);
  if (bias.penance == 0) return;
  bias.penance = std::max(bias.penance - 256, 0);
  if (bias.penance == 0) penance_ended = now();
}

}  // namespace

void prepare_biased_locks() noexcept {
  kernel_fences.store(membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED), std::memory_order_relaxed);
}

// Simulated loops share a thread, which has no use for a seat.
BiasSeat::BiasSeat() noexcept {
  if (simulation != nullptr || !kernel_fences.load(std::memory_order_relaxed)) return;
  for (std::size_t index = 1; index < seats.size() && bias.known_tag == Bias::no_seat; ++index) {
    Seat& seat = seats[index];
    const ext::SpinGuard guard(seat.lock);
    if (seat.holder != nullptr) continue;
    seat.holder = &bias;
    seats_taken.fetch_add(1, std::memory_order_relaxed);
    begin_era(seat);
    bias.last_penance = 0;
    do_penance(seat.tag);
  }
}

BiasSeat::~BiasSeat() {
  if (bias.known_tag == Bias::no_seat) return;
  Seat& seat = seats[bias.known_tag >> seat_shift];
  const ext::SpinGuard guard(seat.lock);
  seat.holder = nullptr;
  seat.straggler = nullptr;
  seats_taken.fetch_sub(1, std::memory_order_relaxed);
  bias.tag.store(bias.known_tag = Bias::no_seat, std::memory_order_relaxed);
  bias.penance = 1;
}

}  // namespace detail

void ext::BiasedLock::lock_plainly() noexcept {
  plain_.lock();
  hold_plainly();
}

void ext::BiasedLock::contend(bool insistent) noexcept {
  for (int attempts = insistent ? 8 : 0; attempts > 0; --attempts) {
    for (int i = 0; i < 4; ++i) detail::cpu_relax();
    if (plain_.try_lock()) return;
  }
  plain_.lock_contended();
}

void ext::BiasedLock::hold_plainly() noexcept {
  using detail::bias;
  const auto own_seat = static_cast<std::uint16_t>(bias.known_tag & ~detail::era_mask);
  if (const std::uint16_t found = tag_.load(std::memory_order_relaxed); found != own_seat)
    change_hands(found, own_seat);
  if (++bias.plain_entries == 0 && own_seat != 0) [[unlikely]]
    detail::serve_penance();
  if (bias.penance != 0) return;
  if ((streak_ & detail::suspect) != 0 && bias.plain_entries != 0) return;
  if ((++streak_ & ~detail::suspect) != detail::streak_that_earns_favour) return;
  streak_ = 0;
  tag_.store(bias.known_tag, std::memory_order_relaxed);
}

void ext::BiasedLock::change_hands(std::uint16_t found, std::uint16_t own_seat) noexcept {
  // A caller that is inside another lock comes this way even if it is favoured, and stays so.
  if (found == detail::bias.tag.load(std::memory_order_relaxed)) return;
  // Wiped before the seat is looked at, so that it cannot become good again behind the check.
  tag_.store(own_seat, std::memory_order_relaxed);
  const bool foreign = found != 0 && (found & ~detail::era_mask) != own_seat;
  if (foreign) ++detail::bias.crossings;
  const bool foreign_favour = foreign && (found & detail::era_mask) != 0;
  streak_ = foreign_favour && detail::revoke(*this, found) ? detail::suspect : streak_ & detail::suspect;
}

}  // namespace weft
