#pragma once

#include <weft/ext/list.hpp>
#include <weft/io/wait_fd.hpp>

namespace weft::io {

class WatchSet;

/// Watches a descriptor that belongs to someone else, with no stack. While it watches, only the loop that
/// called `watch` may touch it; when that loop ends, it stops by itself. It does not keep the runtime alive.
class Watcher : public ext::Link<Watcher> {
 public:
  /// Calls `on_ready` in every turn in which `fd` is ready for any of `wanted`, in place of what was watched
  /// before. False, with nothing watched, if `fd` is of a kind that is always ready, such as a regular file.
  /// Loops only. Throws `std::system_error`.
  bool watch(int fd, Ready wanted);

  /// No call to `on_ready` follows. Call it before the descriptor is closed.
  void stop() noexcept;

  int fd() const noexcept { return fd_; }

 protected:
  Watcher() = default;
  ~Watcher() { stop(); }

  /// Runs in the I/O phase, outside any run context, and must not wait. It may start, stop or destroy any
  /// watcher, this one too. An error or a hang-up counts as all that is wanted.
  virtual void on_ready(Ready ready) noexcept = 0;

 private:
  friend class WatchSet;

  WatchSet* set_ = nullptr;  ///< Null unless it watches.
  int fd_ = -1;
  Ready wanted_ = Ready::none;
  Ready due_ = Ready::none;  ///< Reported by the kernel, and not yet to `on_ready`.
};

}  // namespace weft::io
