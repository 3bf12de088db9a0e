// Group commit. All that is asked of the file while a transaction is being synced goes into the next one. The
// work runs as jobs of the blocking pool, one at a time, and the runtime does not end before they have.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include <weft/ext/notify.hpp>
#include <weft/future.hpp>

#include "log_end.hpp"
#include "sqlite/tables.hpp"

namespace weft::entities::sqlite {

/// What the worker knows of one kind.
struct KindLog {
  std::string name;
  detail::LogEnd end{};
  detail::LogEnd outgoing_end{};
};

/// Any loop.
class Worker : public std::enable_shared_from_this<Worker> {
 public:
  /// Blocks.
  explicit Worker(const std::string& path) : tables_(std::in_place, path) {}

  /// Never waits.
  void append(std::shared_ptr<KindLog> kind, ext::Ref<store::Append> append) noexcept;

  // Each has `work` called on another thread, and waits for that even if the caller is cancelled meanwhile.
  void read(ext::FunctionRef<void(Tables&)> work) { submit(&Batch::reads, work); }
  void write(ext::FunctionRef<void(Tables&)> work) { submit(&Batch::writes, work); }

  /// Waits for what has been asked, and closes the file. Any thread.
  void close() noexcept;

 private:
  struct Job {
    ext::FunctionRef<void(Tables&)> work;
    Waiter done{};
    std::exception_ptr error{};
  };
  struct Appending {
    std::shared_ptr<KindLog> kind;
    ext::Ref<store::Append> append;
    Offset offset = 0;
  };
  struct Batch {
    bool empty() const noexcept { return reads.empty() && writes.empty() && appends.empty(); }
    std::vector<Job*> reads;
    std::vector<Job*> writes;
    std::vector<Appending> appends;
  };

  void submit(std::vector<Job*> Batch::* queue, ext::FunctionRef<void(Tables&)> work);
  /// Under the lock, which it leaves.
  void start(std::unique_lock<std::mutex>& lock) noexcept;
  void drain() noexcept;
  void run_reads(const Batch& batch) noexcept;
  void run_writes(Batch& batch) noexcept;

  std::optional<Tables> tables_;  ///< Only `drain` uses it, and then `close`.
  std::mutex mutex_;              ///< Guards the rest.
  Batch waiting_;
  bool draining_ = false;
  bool closed_ = false;
  ext::Notify drained_;
};

}  // namespace weft::entities::sqlite
