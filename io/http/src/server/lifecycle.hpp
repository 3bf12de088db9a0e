#pragma once

#include <atomic>
#include <memory>

#include <weft/ext/alarm.hpp>
#include <weft/future.hpp>
#include <weft/http/server.hpp>
#include <weft/io/ext/runtime_handle.hpp>

namespace weft::http {

struct ServerState;

/// What a `Server` points to. It has one task, on the loop that called `listen`, which is its home loop. That
/// task owns the dispatcher and the workers' tasks, so cancelling it ends the server. The end of the grace
/// period and the runtime's shutdown both do that.
class ServerLifecycle : public std::enable_shared_from_this<ServerLifecycle>, ext::Alarm {
 public:
  /// Loops only.
  static std::shared_ptr<ServerLifecycle> start(const ServerOptions& options, const Router& routes);

  explicit ServerLifecycle(const Address& address);

  // Any thread.
  const Address& address() const noexcept { return address_; }
  const Future<>& task() const noexcept { return task_; }
  void set_referenced(bool referenced);
  void shut_down(Delay grace);
  bool was_shut_down() const noexcept { return was_shut_down_.load(std::memory_order_relaxed); }
  bool is_own_handler() const noexcept;

 private:
  struct ServerTasks;

  void run(std::unique_ptr<ServerTasks> serving);
  void update_reference() noexcept;

  const Address address_;
  ext::Loop& home_ = *ext::current_loop();
  const std::shared_ptr<io::RuntimeHandle> runtime_ = io::RuntimeHandle::of(home_);
  const ServerState* server_ = nullptr;  ///< Never dereferenced: the task owns the state, and destroys it.
  Future<> task_;
  const Promise<> stop_;
  // These two publish nothing, so they are relaxed.
  std::atomic<bool> was_shut_down_{false};
  std::atomic<bool> referenced_{true};
  // These are for the home loop, as is the alarm, which ends the grace period.
  bool listening_ = false;
  bool holds_reference_ = false;
  bool ended_ = false;
};

}  // namespace weft::http
