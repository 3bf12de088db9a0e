// A worker's life, from opening its connection to closing it.
#include "worker.hpp"

#include <algorithm>

#include <weft/cancel.hpp>
#include <weft/detail/backoff.hpp>
#include <weft/log.hpp>
#include <weft/task.hpp>

namespace weft::postgres::detail {

void Worker::spawn(const std::shared_ptr<Pool>& pool) {
  weft::spawn({.name = "PostgreSQL connection"}, [worker = std::make_unique<Worker>(pool)]() mutable {
    std::exchange(worker, nullptr)->run();
  }).detach();
}

Worker::Worker(std::shared_ptr<Pool> pool)
    : Alarm([](Alarm& self) noexcept { static_cast<Worker&>(self).connection_->interrupt(); }),
      pool_(std::move(pool)),
      cache_(pool_->options.prepared_statements) {
  set_referenced(false);
}

void Worker::run() {
  if (!open()) return;
  try {
    serve();
  } catch (const Error& error) {
    fail(error);
  } catch (const Cancelled&) {
    // The runtime is ending. Closing the connection would leave the server at work.
    const bool running = !batch_.empty();
    fail({"08006", RuntimeStopped().what()});
    if (running) {
      const auto stop = defer([this] { connection_->cancel_all(); }, std::chrono::seconds(2));
    }
  } catch (const std::exception& error) {
    fail({"08006", error.what()});
  }
}

bool Worker::open() {
  const std::uint64_t serial = pool_->serial();
  Diagnostics reason;
  try {
    connection = &connection_.emplace(pool_->settings.text, pool_->options.max_result);
    return true;
  } catch (const Error& error) {
    reason = {"08001", error.message};
  } catch (const std::exception& error) {
    reason = {"08001", error.what()};
  }
  if (!pool_->fail_to_open(serial, reason)) {
    // The server may be full. The calls can use the open connections, and there is no hurry to ask again.
    log(LogLevel::warning, "cannot open another connection to PostgreSQL", {{"error", reason.message}});
    sleep_for(std::chrono::seconds(1));
  }
  return false;
}

void Worker::serve() {
  const TimePoint retirement = Delay(weft::detail::jittered(pool_->options.max_lifetime.length())).from_now();
  do {
    checkpoint();  // A worker that has been cancelled leaves the queue to a new one.
    started_ = now();
    switch (pool_->take(*this, batch_, [this](const Call& call) { return shared_time(call, started_); })) {
      case Pool::Next::end: return;
      case Pool::Next::wait:
        if (!rest(std::min(retirement, pool_->options.idle_timeout.after(started_)))) return;
        break;
      case Pool::Next::work:
        session_ = batch_.front()->session;
        batch_.size() > 1 ? run_together() : run_alone();
        if (session_) serve_session();
        tidy();
    }
  } while (now() < retirement);
}

/// Waits to be interrupted, and notices meanwhile if the server goes. False if `until` came first.
bool Worker::rest(TimePoint until) {
  if (until != never) arm(until);
  while (connection_->exchange()) connection_->check();
  const bool early = disarm() || until == never;
  connection_->check();  // The loop may not have polled since the server went.
  return early;
}

void Worker::serve_session() {
  // Whatever ends the transaction ends the session, so that no later statement runs outside it.
  while (connection_->in_transaction()) {
    const Pool::Next next = pool_->take(*session_, batch_);
    if (next == Pool::Next::end) {
      connection_->execute("rollback");
    } else if (next == Pool::Next::wait) {
      rest(never);
    } else {
      run_alone();
      tidy();
    }
  }
  pool_->end(*std::exchange(session_, nullptr), transaction_ended());
}

void Worker::tidy() {
  while (connection_->take_notification()) {
  }
  cache_.trim();
  if (session_) return;
  if (std::exchange(must_reset_, false)) connection_->reset_session();
  // Each by itself, since a statement of the user's may have deallocated some.
  const std::vector<std::string> names = cache_.take_unused_names();
  for (const std::string& name : names) {
    connection_->send(("deallocate " + name).c_str());
    connection_->sync();
  }
  for (std::size_t i = 0; i < names.size(); ++i) connection_->collect_quickly();
}

void Worker::fail(const Diagnostics& reason) {
  if (session_) pool_->end(*session_, reason);
  for (const ext::Ref<Call>& call : std::exchange(batch_, {})) {
    if (!call) continue;
    Answer answer;
    answer.failure.emplace(reason).outcome_unknown = true;
    pool_->finish(*call, std::move(answer));
  }
}

}  // namespace weft::postgres::detail
