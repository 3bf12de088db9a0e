// How the readers of the embedded stores wait for more records.
#pragma once

#include <mutex>
#include <vector>

#include <weft/entities/store.hpp>
#include <weft/ext/notify.hpp>

namespace weft::entities::detail {

/// Tells readers that a log has grown, or has closed. Any thread.
class LogEnd {
 public:
  void moved() noexcept {
    ext::WakeList woken;
    const std::lock_guard lock(mutex_);
    ++moves_;
    readers_.notify_all(woken);
  }

  /// Does `Reader::next` with `fetch`, which is empty only at the end of the log.
  std::vector<store::Record> next(TimePoint deadline, auto fetch) {
    checkpoint();
    std::unique_lock lock(mutex_);
    for (;;) {
      const std::uint64_t seen = moves_;
      lock.unlock();
      if (std::vector<store::Record> records = fetch(); !records.empty() || deadline <= now()) return records;
      lock.lock();
      if (moves_ == seen && !readers_.wait(lock, {"an entity's next record"}, deadline)) return {};
    }
  }

 private:
  std::mutex mutex_;
  std::uint64_t moves_ = 0;
  ext::Notify readers_;
};

/// A reader that is a function.
template <class Next>
std::unique_ptr<store::Reader> make_reader(Next next) {
  struct Calling final : store::Reader {
    explicit Calling(Next its_function) : function(std::move(its_function)) {}
    std::vector<store::Record> next(TimePoint deadline) override { return function(deadline); }
    Next function;
  };
  return std::make_unique<Calling>(std::move(next));
}

/// Whether a reader's page is large enough.
inline bool is_full(std::size_t records, std::size_t bytes) noexcept {
  return records >= 512 || bytes >= std::size_t{4} << 20;
}

}  // namespace weft::entities::detail
