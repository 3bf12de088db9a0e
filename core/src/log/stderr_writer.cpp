#include "log/stderr_writer.hpp"

#include <poll.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <condition_variable>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include <weft/log.hpp>

#include "support/signals.hpp"

namespace weft::detail {
namespace {
using namespace std::chrono_literals;

constexpr std::size_t queue_limit = std::size_t{8} << 20;
constexpr auto urgent_wait = 2ms;
/// Urgent callers may wait for one part of the time in this many, and may save up for a few waits.
constexpr int wait_ratio = 100;
constexpr auto saved_wait = 4 * urgent_wait;
constexpr auto exit_wait = 1s;
/// After a write, lines are left to gather, so that a stream of them wakes the thread rarely.
constexpr auto batching_time = 2ms;
/// With this much waiting, the thread writes at once.
constexpr std::size_t full_batch = std::size_t{256} << 10;
/// A longer line goes in parts, so that the exit sees it move.
constexpr std::size_t longest_piece = std::size_t{64} << 10;

/// How much of a write is kept apart from the output of other processes.
std::size_t atomic_size() noexcept {
  struct stat status{};
  return fstat(STDERR_FILENO, &status) == 0 && S_ISREG(status.st_mode) ? longest_piece : PIPE_BUF;
}

/// Whole lines, within `size` unless the first is longer.
std::string_view first_piece(std::string_view lines, std::size_t size) noexcept {
  lines = lines.substr(0, longest_piece);
  const std::size_t last = lines.rfind('\n', size - 1);
  const std::size_t end = last != std::string_view::npos ? last : lines.find('\n');
  return end != std::string_view::npos ? lines.substr(0, end + 1) : lines;
}

/// There is nowhere to report a failure.
void write_all(std::string_view text) noexcept {
  while (!text.empty()) {
    if (const ssize_t count = ::write(STDERR_FILENO, text.data(), text.size()); count >= 0) {
      text.remove_prefix(count);
    } else if (pollfd room{STDERR_FILENO, POLLOUT, 0}; errno == EAGAIN) {
      ::poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

/// It is never destroyed, so static objects may log from their destructors. All of it is under `mutex_`.
class Writer {
 public:
  void add(std::string_view line, bool urgent) {
    std::unique_lock lock(mutex_);
    if (queue_.size() >= queue_limit) {
      ++dropped_;
      return;
    }
    enqueue(line);
    if (!started_ && !start()) return;
    if (urgent || exiting_ || queue_.size() >= full_batch) hurry_ = true;
    if (hurry_ || std::exchange(asleep_, false)) work_.notify_one();
    if (exiting_) return flush(lock);
    if (urgent && !stuck_) wait_for_write(lock);
  }

  void count_dropped() noexcept {
    const std::lock_guard lock(mutex_);
    ++dropped_;
  }

  void at_exit() {
    std::unique_lock lock(mutex_);
    if (dropped_ != 0) report_dropped();
    exiting_ = hurry_ = true;
    stuck_ = false;
    work_.notify_one();
    if (!started_) return write_all(queue_);
    flush(lock);
  }

 private:
  /// Without the limit on waiting, a stream of errors would slow a loop to the pace of a slow reader.
  void wait_for_write(std::unique_lock<std::mutex>& lock) {
    const auto start = std::chrono::steady_clock::now();
    if (start < may_wait_from_) return;
    stuck_ = !progress_.wait_for(lock, urgent_wait, [&, end = queued_] { return written_ >= end; });
    const auto waited =
        std::min<std::chrono::nanoseconds>(std::chrono::steady_clock::now() - start, urgent_wait);
    may_wait_from_ = std::max(may_wait_from_, start - saved_wait * wait_ratio) + waited * wait_ratio;
  }

  /// If it throws, it has added nothing.
  void enqueue(std::string_view line) {
    queue_.reserve(queue_.size() + line.size() + 1);
    (queue_ += line) += '\n';
    queued_ += line.size() + 1;
  }

  /// If there is no thread to be had, the next line tries again.
  bool start() {
    try {
      const SignalsBlocked blocked;
      std::thread([this] { work(); }).detach();
      started_ = true;
    } catch (const std::system_error&) {
      started_ = false;
    }
    return started_;
  }

  void flush(std::unique_lock<std::mutex>& lock) {
    for (const std::uint64_t end = queued_; written_ < end && !stuck_;) {
      stuck_ = !progress_.wait_for(lock, exit_wait, [&, seen = written_] { return written_ != seen; });
    }
  }

  void work() {
    pthread_setname_np(pthread_self(), "weft-log");
    for (std::unique_lock lock(mutex_);;) {
      asleep_ = queue_.empty();
      work_.wait(lock, [this] { return !queue_.empty(); });
      asleep_ = hurry_ = false;
      write_queue(lock);
      work_.wait_for(lock, batching_time, [this] { return hurry_; });
    }
  }

  void report_dropped() noexcept try {
    const LogField count{"lines", std::to_string(dropped_)};
    enqueue(to_logfmt({LogLevel::warning, "stderr is too slow, so lines were dropped", {}, {&count, 1}}));
    dropped_ = 0;
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next write tries again
  }

  void write_queue(std::unique_lock<std::mutex>& lock) {
    if (dropped_ != 0) report_dropped();
    const std::string lines = std::exchange(queue_, {});
    std::size_t size = 0;
    for (std::string_view rest = lines; !rest.empty();) {
      lock.unlock();
      if (size == 0) size = atomic_size();
      const std::string_view piece = first_piece(rest, size);
      write_all(piece);
      lock.lock();
      rest.remove_prefix(piece.size());
      written_ += piece.size();
      stuck_ = false;
      progress_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable progress_;
  std::string queue_;
  std::uint64_t queued_ = 0;  ///< Bytes since the start, as is `written_`.
  std::uint64_t written_ = 0;
  std::uint64_t dropped_ = 0;
  std::chrono::steady_clock::time_point may_wait_from_ = std::chrono::steady_clock::time_point::min();
  bool started_ = false;
  bool asleep_ = false;
  bool hurry_ = false;
  bool stuck_ = false;
  bool exiting_ = false;
};

Writer& writer() {
  static Writer* instance = [] {
    static_cast<void>(std::atexit([] { writer().at_exit(); }));
    static_cast<void>(std::at_quick_exit([] { writer().at_exit(); }));
    // A forked child has the parent's lines and locks, but not its thread.
    pthread_atfork(nullptr, nullptr, [] { new (&writer()) Writer; });
    return new Writer;
  }();
  return *instance;
}

}  // namespace

void write_to_stderr(std::string_view line, bool urgent) { writer().add(line, urgent); }
void count_dropped_line() noexcept { writer().count_dropped(); }

}  // namespace weft::detail
