#include "pool.hpp"

#include <algorithm>
#include <cassert>
#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/metrics.hpp>

#include "worker.hpp"

namespace weft::postgres::detail {
namespace {

/// How long a cancelled caller waits to learn whether its statement has taken effect.
constexpr std::chrono::milliseconds grace(500);

/// The most calls that share a connection at a time.
constexpr std::size_t most_sharing = 64;

/// Calls go together, even if other connections are idle, for as long as they are likely to take no more than
/// this in all. A packet and a wake-up of the server for each would cost more than the statements.
constexpr std::chrono::milliseconds short_batch(1);

const metrics::Gauge& open_connections() {
  static const metrics::Gauge gauge("weft_postgres_connections", "Open connections in pools.");
  return gauge;
}

}  // namespace

Pool::Pool(std::string_view its_settings, const Options& its_options)
    : settings(its_settings),
      options(its_options),
      runtime_(io::RuntimeHandle::of(ext::require_loop("making a postgres::Database"))),
      home_(*ext::current_loop()) {
  if (options.connections == 0)
    throw std::invalid_argument("a postgres::Database needs at least one connection");
}

void Pool::run(Call& call, TimePoint start) {
  checkpoint();
  call.foreign = !runtime_->is_current();
  if (call.foreign && !runtime_->is_open()) throw RuntimeStopped();
  TimePoint deadline = options.wait_timeout.after(start);
  std::unique_lock lock(mutex_);
  enqueue(call);
  try {
    while (call.state != Call::State::done) {
      if (call.done.wait(lock, {"PostgreSQL"}, deadline)) continue;
      deadline = never;
      if (call.state != Call::State::queued || (call.session && call.session->worker != nullptr)) continue;
      withdraw(call);
      refuse("53300", "no connection became free within wait_timeout; " + std::to_string(open_) + " of " +
                          std::to_string(options.connections) + " are open");
    }
  } catch (...) {
    if (!succeeds_anyway(call, lock)) throw;
  }
}

void Pool::enqueue(Call& call) {
  if (call.session && call.session->ended) throw Error(*call.session->ended);
  if (call.session && call.session->worker != nullptr) {
    call.session->queue.push_back(call);
    return call.session->worker->connection->interrupt();
  }
  call.serial = ++serial_;
  queue_.push_back(call);
  ++queued_;
  dispatch();
}

void Pool::withdraw(Call& call) noexcept {
  if (call.unlink() && call.serial != 0) --queued_;
}

bool Pool::succeeds_anyway(Call& call, std::unique_lock<std::mutex>& lock) {
  withdraw(call);
  if (call.state == Call::State::running) {
    call.cancelled.store(true);
    call.worker->connection->interrupt();
    const TimePoint deadline = now() + grace;
    shield([&] { call.done.wait(lock, {"PostgreSQL to cancel a statement"}, deadline); });
  }
  if (call.state == Call::State::running && call.session) {
    ext::WakeList woken;
    end_locked(*call.session, {"25P02", "the transaction was given up with a cancelled statement"}, woken);
  }
  return call.state == Call::State::done && !call.answer.failure;
}

void Pool::fail_queued(Call& call, const Diagnostics& reason, ext::WakeList& woken) {
  call.answer.failure = reason;
  withdraw(call);
  call.state = Call::State::done;
  call.done.notify_all(woken);
}

void Pool::end(Session& session, const Diagnostics& reason) {
  ext::WakeList woken;
  const std::lock_guard lock(mutex_);
  end_locked(session, reason, woken);
}

void Pool::end_locked(Session& session, const Diagnostics& reason, ext::WakeList& woken) {
  if (session.ended) return;
  session.ended = reason;
  while (!session.queue.empty()) fail_queued(session.queue.front(), reason, woken);
  if (Member* worker = std::exchange(session.worker, nullptr)) worker->connection->interrupt();
}

void Pool::close() noexcept {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  for (const Member& worker : idle_) worker.connection->interrupt();
}

std::uint64_t Pool::serial() {
  const std::lock_guard lock(mutex_);
  return serial_;
}

bool Pool::fail_to_open(std::uint64_t serial, const Diagnostics& reason) {
  ext::WakeList woken;
  const std::lock_guard lock(mutex_);
  if (open_ > 0) return false;
  // Later calls get an attempt of their own, since the server may have come back just before them.
  while (!queue_.empty() && queue_.front().serial <= serial) fail_queued(queue_.front(), reason, woken);
  return true;
}

Pool::Next Pool::take(Member& worker, Batch& batch, ext::FunctionRef<SharedTime(const Call&)> shared_time) {
  const std::lock_guard lock(mutex_);
  set_state(worker, queue_.empty() ? Member::State::idle : Member::State::busy);
  if (queue_.empty()) return closed_ ? Next::end : Next::wait;
  // The other workers will soon want their share of the queue.
  const std::size_t share = (queued_ + open_ - 1) / open_;
  std::chrono::nanoseconds total{0};
  const auto shares = [&](const Call& call) {
    const SharedTime time = call.alone || call.session ? SharedTime() : shared_time(call);
    return time && ((total += *time) <= short_batch || batch.size() < share);
  };
  const bool shared = queued_ > 1 && options.share_connections && shares(queue_.front());
  do {
    assign(queue_.front(), worker, batch);
  } while (shared && !queue_.empty() && batch.size() < most_sharing && shares(queue_.front()));
  if (Session* session = batch.front()->session.get()) session->worker = &worker;
  dispatch();
  return Next::work;
}

Pool::Next Pool::take(Session& session, Batch& batch) {
  const std::lock_guard lock(mutex_);
  if (session.ended) return Next::end;
  if (session.queue.empty()) return Next::wait;
  assign(session.queue.front(), *session.worker, batch);
  return Next::work;
}

void Pool::assign(Call& call, Member& worker, Batch& batch) {
  batch.push_back(ext::Ref<Call>::share(&call));
  withdraw(call);
  call.state = Call::State::running;
  call.worker = &worker;
}

void Pool::finish(Call& call, Answer answer) {
  ext::WakeList woken;
  const std::lock_guard lock(mutex_);
  assert(call.state == Call::State::running);
  call.answer = std::move(answer);
  call.state = Call::State::done;
  call.done.notify_all(woken);
}

void Pool::repeat(Call& call) {
  ext::WakeList woken;
  const std::lock_guard lock(mutex_);
  if (call.cancelled.load()) return fail_queued(call, cancelled_by_caller(), woken);
  call.state = Call::State::queued;
  call.alone = true;
  queue_.push_front(call);
  ++queued_;
  dispatch();
}

void Pool::remove(Member& worker) noexcept {
  ext::WakeList woken;
  const std::lock_guard lock(mutex_);
  // A runtime that is ending gets new workers only for the cleanups of its own tasks.
  for (auto next = queue_.begin(); !runtime_->is_open() && next != queue_.end();) {
    Call& call = *next;
    ++next;
    if (call.foreign) fail_queued(call, {"08001", RuntimeStopped().what()}, woken);
  }
  if (worker.state == Member::State::opening) {
    --opening_;
  } else {
    set_state(worker, Member::State::busy);
    --open_;
    open_connections().add(-1);
  }
  dispatch();
}

void Pool::set_state(Member& worker, Member::State state) noexcept {
  if (worker.state == Member::State::opening) {
    --opening_;
    ++open_;
    open_connections().add(1);
  }
  if (worker.state == Member::State::woken) --woken_;
  worker.unlink();
  worker.state = state;
  if (state == Member::State::woken) {
    ++woken_;
    waking_.push_back(worker);
  }
  if (state == Member::State::idle) idle_.push_front(worker);
}

void Pool::dispatch() noexcept {
  // A worker on this loop runs next, and may take all that the loop has queued by then. If not, it
  // dispatches.
  const auto is_here = [](const Member& worker) { return worker.loop == ext::current_loop(); };
  for (const Member& worker : waking_) {
    if (is_here(worker)) return;
  }
  while (queued_ > woken_ && !idle_.empty()) {
    Member* chosen = &idle_.front();
    for (Member& worker : idle_) {
      if (!is_here(worker)) continue;
      chosen = &worker;
      break;
    }
    set_state(*chosen, Member::State::woken);
    chosen->connection->interrupt();
    if (is_here(*chosen)) return;
  }
  // A server that may be down gets one attempt at a time.
  while (queued_ > woken_ + opening_ && open_ + opening_ < (open_ > 0 ? options.connections : 1))
    start_worker();
}

void Pool::start_worker() noexcept {
  ext::Loop& loop = runtime_->is_current() ? *ext::current_loop() : home_;
  // Posted, so that the task has neither the caller's owner nor its context.
  if (runtime_->post(loop, [pool = shared_from_this()] { Worker::spawn(pool); })) {
    ++opening_;
    return;
  }
  ext::WakeList woken;
  while (!queue_.empty()) fail_queued(queue_.front(), {"08001", RuntimeStopped().what()}, woken);
}

}  // namespace weft::postgres::detail
