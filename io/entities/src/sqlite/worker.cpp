#include "sqlite/worker.hpp"

#include <algorithm>
#include <span>
#include <thread>

#include <weft/cancel.hpp>
#include <weft/ext/post.hpp>
#include <weft/offload.hpp>

namespace weft::entities::sqlite {

namespace {

/// A smaller commit takes longer to sync than its callers take to run, so there is little to overlap.
constexpr std::size_t large_commit = 64;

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
  std::size_t expected = 0;
  for (Batch batch;;) {
    {
      ext::WakeList woken;
      const std::lock_guard lock(mutex_);
      if (waiting_.empty() && expected == 0) {
        draining_ = false;
        return drained_.notify_all(woken);
      }
      std::swap(batch, waiting_);
    }
    // The reads go first, so that they need not wait for the sync.
    if (!batch.reads.empty()) run_reads(batch);
    if (!batch.writes.empty() || !batch.appends.empty() || expected != 0) run_writes(batch, expected);
    expected = batch.appends.size() >= large_commit ? batch.appends.size() : 0;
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

bool Worker::take_more(std::vector<Appending>& appends, std::size_t expected) {
  if (appends.size() >= expected) return false;
  std::this_thread::sleep_for(std::chrono::microseconds(10));  // With the timer's slack, about 60.
  const std::lock_guard lock(mutex_);
  // Callers that come more slowly than this are not those of the last commit.
  constexpr std::size_t fewest = 8;
  const bool flowing = waiting_.appends.size() >= fewest;
  std::ranges::move(waiting_.appends, std::back_inserter(appends));
  waiting_.appends.clear();
  return flowing;
}

void Worker::run_writes(Batch& batch, std::size_t expected) noexcept {
  const std::exception_ptr error = error_of([&] {
    tables_->write([&] {
      std::size_t done = 0;
      const auto insert_new = [&] {
        for (Appending& each : std::span(batch.appends).subspan(std::exchange(done, batch.appends.size())))
          each.offset = tables_->append(each.kind->name, *each.append);
      };
      do {
        insert_new();
      } while (take_more(batch.appends, expected));
      insert_new();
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
