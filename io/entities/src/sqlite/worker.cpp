#include "sqlite/worker.hpp"

#include <span>

#include <weft/cancel.hpp>
#include <weft/ext/post.hpp>
#include <weft/offload.hpp>

namespace weft::entities::sqlite {

namespace {

StoreError closed_error() { return StoreError{"the store has been closed"}; }

/// The exception of `work`, which runs on the blocking pool.
std::exception_ptr error_of(ext::FunctionRef<void()> work) noexcept {
  try {
    blocking(work);
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

/// The appends were made on another core.
void prefetch(const store::Append& later, const store::Append& sooner) noexcept {
  __builtin_prefetch(&later.key);
  __builtin_prefetch(&later.lines);
  __builtin_prefetch(&later.has_outgoing);
  __builtin_prefetch(sooner.lines.data());
}

}  // namespace

void Worker::append(std::shared_ptr<KindLog> kind, ext::Ref<store::Append> append) noexcept {
  std::unique_lock lock(mutex_);
  if (closed_) {
    lock.unlock();
    return append->finish(0, std::make_exception_ptr(closed_error()));
  }
  waiting_.appends.push_back({std::move(kind), std::move(append)});
  start(lock);
}

void Worker::submit(std::vector<Job*> Batch::* queue, ext::FunctionRef<void(Tables&)> work) {
  ext::require_loop("reading an entity store");
  checkpoint();
  Job job{work};
  std::unique_lock lock(mutex_);
  if (closed_) throw closed_error();
  (waiting_.*queue).push_back(&job);
  start(lock);
  job.done.park_shielded();
  if (job.error) std::rethrow_exception(job.error);
}

void Worker::start(std::unique_lock<std::mutex>& lock) noexcept {
  const bool running = std::exchange(draining_, true);
  lock.unlock();
  if (!running) ext::post(*ext::current_loop(), [self = shared_from_this()] { self->drain(); });
}

void Worker::drain() noexcept {
  struct Draining final : ext::Work {
    ext::Label label() const noexcept override { return {"entity store"}; }
  } work;
  const ext::RunContext run_context(work, nullptr);
  for (Batch batch;;) {
    {
      ext::WakeList woken;
      const std::lock_guard lock(mutex_);
      if (waiting_.empty()) {
        draining_ = false;
        return drained_.notify_all(woken);
      }
      std::swap(batch, waiting_);
    }
    // The reads go first, so that they need not wait for the sync.
    if (!batch.reads.empty()) run_reads(batch);
    if (!batch.writes.empty() || !batch.appends.empty()) run_writes(batch);
    batch.reads.clear();
    batch.writes.clear();
    batch.appends.clear();
  }
}

void Worker::run_reads(const Batch& batch) noexcept {
  const std::exception_ptr error = error_of([&] {
    tables_->read([&] {
      for (Job* const job : batch.reads) {
        try {
          job->work(*tables_);
        } catch (const std::exception&) {
          job->error = std::current_exception();
        }
      }
    });
  });
  for (Job* const job : batch.reads) {
    if (error) job->error = error;
    job->done.wake();
  }
}

void Worker::run_writes(Batch& batch) noexcept {
  const std::exception_ptr error = error_of([&] {
    tables_->write([&] {
      for (std::span rest(batch.appends); !rest.empty(); rest = rest.subspan(1)) {
        if (rest.size() > 8) prefetch(*rest[8].append, *rest[4].append);
        rest.front().offset = tables_->append(rest.front().kind->name, *rest.front().append);
      }
      tables_->end_appends();
      for (const Job* const job : batch.writes) job->work(*tables_);
    });
  });
  const KindLog* told = nullptr;
  for (const Appending& each : batch.appends) {
    const bool refused = !error && each.offset == 0;
    each.append->finish(
        each.offset,
        refused ? std::make_exception_ptr(StoreError("the entity has been written by another activation"))
                : error);
    if (std::exchange(told, each.kind.get()) != each.kind.get()) each.kind->end.moved();
    if (each.append->has_outgoing) each.kind->outgoing_end.moved();
  }
  for (Job* const job : batch.writes) {
    job->error = error;
    job->done.wake();
  }
}

void Worker::close() noexcept {
  shield([this] {
    std::unique_lock lock(mutex_);
    while (draining_) drained_.wait(lock, {"the entity store"});
    closed_ = true;
    lock.unlock();
    blocking([this] { tables_.reset(); });
  });
}

}  // namespace weft::entities::sqlite
