// How statements reach connections.
//
// Each connection has a task of its own, a worker, which stays on one loop and alone calls libpq. A caller on
// any thread puts a call into the pool's queue and waits. So a caller may leave at any moment, and the worker
// brings the connection back to order. A transaction keeps its worker, which then serves only the queue of
// that transaction's session.
//
// One mutex guards the queues, the counts and the state of every call, session and worker. It is held for no
// I/O. A worker is interrupted only under that mutex, which keeps it from ending meanwhile.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include <weft/ext/list.hpp>
#include <weft/ext/notify.hpp>
#include <weft/ext/ref.hpp>
#include <weft/io/ext/runtime_handle.hpp>
#include <weft/postgres/database.hpp>

#include "connection.hpp"
#include "settings.hpp"

namespace weft::postgres::detail {

/// A worker, as the pool sees it.
struct Member : ext::Link<> {
  enum class State : std::uint8_t { opening, idle, woken, busy };

  ext::Loop* const loop = ext::current_loop();
  Connection* connection = nullptr;
  State state = State::opening;
};

/// Statements on their way. The caller holds a reference while it is queued, and the worker another while it
/// runs.
struct Call : ext::Counted, ext::Link<> {
  enum class State : std::uint8_t { queued, running, done };

  Call(Pipeline its_statements, std::shared_ptr<Session> its_session) noexcept
      : statements(std::move(its_statements)), session(std::move(its_session)) {}

  const Pipeline statements;
  const std::shared_ptr<Session> session;  ///< Null outside a transaction.
  State state = State::queued;
  bool foreign = false;  ///< Its caller is on no loop of the runtime, whose end cannot cancel it.
  bool alone = false;    ///< It may not share a connection.
  std::atomic<bool> cancelled{false};  ///< Written under the mutex, and followed by an interrupt.
  std::uint64_t serial = 0;
  Member* worker = nullptr;
  Answer answer;
  ext::Notify done;
};

using Batch = std::vector<ext::Ref<Call>>;

/// A transaction. Its first call goes through the pool's queue, and brings it a worker.
struct Session {
  Member* worker = nullptr;
  ext::List<Call> queue;
  std::optional<Diagnostics> ended;  ///< Why it takes no more calls.
  std::atomic<unsigned> cursors{0};
};

class Pool : public std::enable_shared_from_this<Pool> {
 public:
  enum class Next : std::uint8_t { work, wait, end };
  /// How long a call is likely to take on a connection that it shares. Nothing if it may not share one.
  using SharedTime = std::optional<std::chrono::nanoseconds>;

  Pool(std::string_view its_settings, const Options& its_options);

  const Settings settings;
  const Options options;

  // For callers.

  /// Waits until the call has its answer.
  void run(Call& call, TimePoint start);

  /// Fails what is queued in the session, and lets its worker go. Workers call it too.
  void end(Session& session, const Diagnostics& reason);

  /// No more calls will come.
  void close() noexcept;

  // For workers.

  /// Counts the calls so far, for `fail_to_open`.
  std::uint64_t serial();

  /// If no other connection is open, fails the calls up to `serial` and returns true.
  bool fail_to_open(std::uint64_t serial, const Diagnostics& reason);

  /// Fills `batch` with the next call, and with more if each may share. After `Next::wait` the worker will be
  /// interrupted when it should ask again.
  Next take(Member& worker, Batch& batch, ext::FunctionRef<SharedTime(const Call&)> shared_time);
  Next take(Session& session, Batch& batch);

  void finish(Call& call, Answer answer);

  /// Puts a call that has had no effect at the front of the queue, to run by itself.
  void repeat(Call& call);

  void remove(Member& worker) noexcept;

 private:
  void enqueue(Call& call);
  void withdraw(Call& call) noexcept;
  bool succeeds_anyway(Call& call, std::unique_lock<std::mutex>& lock);
  void assign(Call& call, Member& worker, Batch& batch);
  void fail_queued(Call& call, const Diagnostics& reason, ext::WakeList& woken);
  void end_locked(Session& session, const Diagnostics& reason, ext::WakeList& woken);
  void set_state(Member& worker, Member::State state) noexcept;
  void dispatch() noexcept;
  void start_worker() noexcept;

  const std::shared_ptr<io::RuntimeHandle> runtime_;
  ext::Loop& home_;

  std::mutex mutex_;
  ext::List<Call> queue_;
  ext::List<Member> idle_;    ///< The latest first, so that spare connections expire.
  ext::List<Member> waking_;  ///< Workers that are about to look at the queue.
  std::size_t queued_ = 0;
  std::size_t opening_ = 0;
  std::size_t open_ = 0;
  std::size_t woken_ = 0;  ///< The length of `waking_`.
  std::uint64_t serial_ = 0;
  bool closed_ = false;
};

}  // namespace weft::postgres::detail
