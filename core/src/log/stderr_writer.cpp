#include "log/stderr_writer.hpp"

#include <poll.h>
#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <climits>
#include <condition_variable>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <mutex>
#include <string>
#include <system_error>
#include <thread>
#include <utility>

#include <weft/log.hpp>

namespace weft::detail {
namespace {
using namespace std::chrono_literals;

constexpr std::size_t queue_limit = std::size_t{8} << 20;
constexpr auto urgent_patience = 2ms;
constexpr auto exit_patience = 1s;
/// After a write, lines are left to gather, so that a stream of them wakes the thread rarely.
constexpr auto gathering_time = 2ms;

/// Whole lines, as many as a pipe keeps apart from the output of other processes.
std::string_view first_piece(std::string_view lines) noexcept {
  const std::size_t last = lines.rfind('\n', PIPE_BUF - 1);
  return lines.substr(0, (last != std::string_view::npos ? last : lines.find('\n')) + 1);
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
    if (urgent || exiting_) hurry_ = true;
    if (hurry_ || std::exchange(asleep_, false)) work_.notify_one();
    if (exiting_) return flush(lock);
    if (urgent && !stuck_) {
      stuck_ = !progress_.wait_for(lock, urgent_patience, [&, end = queued_] { return written_ >= end; });
    }
  }

  void at_exit() {
    std::unique_lock lock(mutex_);
    exiting_ = hurry_ = true;
    stuck_ = false;
    work_.notify_one();
    if (!started_) return write_all(queue_);
    flush(lock);
  }

 private:
  void enqueue(std::string_view line) {
    (queue_ += line) += '\n';
    queued_ += line.size() + 1;
  }

  /// If there is no thread to be had, the next line tries again.
  bool start() {
    try {
      std::thread([this] { work(); }).detach();
      started_ = true;
    } catch (const std::system_error&) {
      started_ = false;
    }
    return started_;
  }

  void flush(std::unique_lock<std::mutex>& lock) {
    for (const std::uint64_t end = queued_; written_ < end && !stuck_;) {
      stuck_ = !progress_.wait_for(lock, exit_patience, [&, seen = written_] { return written_ != seen; });
    }
  }

  void work() {
    pthread_setname_np(pthread_self(), "weft-log");
    sigset_t signals;  // SIGPIPE among them.
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    for (std::unique_lock lock(mutex_);;) {
      asleep_ = queue_.empty();
      work_.wait(lock, [this] { return !queue_.empty(); });
      asleep_ = hurry_ = false;
      write_queue(lock);
      work_.wait_for(lock, gathering_time, [this] { return hurry_; });
    }
  }

  void write_queue(std::unique_lock<std::mutex>& lock) {
    if (dropped_ != 0) {
      const LogField count{"lines", std::to_string(std::exchange(dropped_, 0))};
      enqueue(to_logfmt({LogLevel::warning, "stderr is too slow, so lines were dropped", {}, {&count, 1}}));
    }
    const std::string lines = std::exchange(queue_, {});
    for (std::string_view rest = lines; !rest.empty();) {
      const std::string_view piece = first_piece(rest);
      lock.unlock();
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
  bool started_ = false;
  bool asleep_ = false;
  bool hurry_ = false;
  bool stuck_ = false;
  bool exiting_ = false;
};

Writer& writer() {
  static Writer* instance = [] {
    static_cast<void>(std::atexit([] { writer().at_exit(); }));
    // A forked child has the parent's lines and locks, but not its thread.
    pthread_atfork(nullptr, nullptr, [] { new (&writer()) Writer; });
    return new Writer;
  }();
  return *instance;
}

}  // namespace

void write_to_stderr(std::string_view line, bool urgent) { writer().add(line, urgent); }

}  // namespace weft::detail
