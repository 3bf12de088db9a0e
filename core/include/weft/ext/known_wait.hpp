// How a wait takes part in the search for deadlocks. The essay is in `core/src/waits/graph.hpp`.
#pragma once

#include <cstddef>
#include <cstdint>

#include <weft/detail/caller.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/ext/list.hpp>
#include <weft/waiter.hpp>

namespace weft::detail {
struct WaitNode;
}  // namespace weft::detail

namespace weft::ext {

/// The *parties* of a wait are the work that must end it. A wait that names none is over, or anyone may end
/// it.
class Parties {
 public:
  /// How a cycle can be broken at this wait. The detector picks the wait of the cycle whose remedy comes last
  /// in this list.
  enum class Remedy : std::uint8_t {
    none,
    fail_join,    ///< It throws `Deadlock`, unless a time limit is going to end the cycle.
    abandon,      ///< `park_shielded` returns early, which leaves work running unjoined.
    fail_lock,    ///< As `fail_join`.
    fail_always,  ///< It throws `Deadlock`, whatever the time limits.
  };

  /// When stuck parties prove a deadlock. An overdraft needs no such proof.
  enum class Proof : std::uint8_t { always, if_all_are_stuck, never };

  /// Work that is alive during this call.
  virtual void add(const Work& work) = 0;
  /// The holder of a lock, who may have ended, or be nobody.
  virtual void add(detail::Caller holder) = 0;

  const char* verb = "waits for";
  Remedy remedy = Remedy::fail_join;
  Proof proof = Proof::always;
  std::size_t spare = 0;  ///< How many of the parties may be stuck while the wait can still end.

 protected:
  ~Parties() = default;
};

/// A wait that knows who must end it. Park through this in place of the `Waiter` itself, once the other side
/// can find the waiter. A short wait only enters and leaves a list of its loop.
///
/// Except where noted, the virtual functions are called on any thread, under the graph's lock, and only while
/// the caller is inside `park`. They must neither wait nor run users' code.
class KnownWait : public Link<KnownWait> {
 public:
  /// As `Waiter::park`, but it may throw `Deadlock` after withdrawing.
  template <class Withdraw>
  void park(Waiter& waiter, Withdraw&& withdraw) {
    const AtExit leaving([this] { leave(); });
    if (!suspend(waiter) && !waiter.give_up(withdraw())) [[unlikely]]
      throw_deadlock();
  }

  /// As `Waiter::park_shielded`. It returns null, or else the party that must be abandoned. The waiter may
  /// then not have been woken, so only its own loop may have a way to wake it.
  const Work* park_shielded(Waiter& waiter) noexcept;

  /// Begins the wait of work that has no stack to park, such as a full queue. `publishing` must name that
  /// work, and the remedy must be `none`. Call both on one loop.
  void begin() noexcept;
  void end() noexcept { leave(); }

  /// Call it when a wait that is in the graph gets other parties, or has fewer alternatives left. On a loop
  /// it only plans a search. On another thread it searches at once, so the caller must hold no lock.
  static void parties_changed() noexcept;

  virtual void find_parties(Parties& parties) noexcept = 0;

  /// Ends this wait, or one that it depends on, by exceeding a limit such as a queue's capacity. False if it
  /// cannot.
  virtual bool overdraw() noexcept { return false; }

  /// Called on the wait's own thread when the wait enters the graph, before any other function here but
  /// `is_backpressure`. Returns the work that is waiting, or null if that is the caller's.
  virtual const Work* publishing() noexcept { return nullptr; }

  /// Whether this is a producer's wait for room in a consumer's queue. Called on the wait's own thread, under
  /// no lock.
  virtual bool is_backpressure() const noexcept { return false; }

  /// Called every ten seconds while such a wait lasts. It should call `log_long_wait` if the consumer is
  /// running.
  virtual void overdue() noexcept {}

 protected:
  KnownWait() = default;
  ~KnownWait() = default;

  /// Has `loop` log what `receiver` waits for, if that wait has been long. The loop must outlive this call.
  void log_long_wait(const Work& receiver, Loop& loop) noexcept;

 private:
  friend class detail::WaitGraph;

  bool suspend(Waiter& waiter) noexcept;
  bool plan_and_suspend() noexcept;
  bool block_thread() noexcept;
  void leave() noexcept {
    if (!unlink()) [[unlikely]]
      unpublish();
  }
  void unpublish() noexcept;
  [[noreturn]] void throw_deadlock() const;

  Waiter* waiter_;                    ///< Set, with `run_context_`, by each park. Null after `begin`.
  const RunContext* run_context_;     ///< May be null.
  detail::WaitNode* node_ = nullptr;  ///< Owned. Null unless it is in the graph, and then it is in no list.
};

}  // namespace weft::ext
