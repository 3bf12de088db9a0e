#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include <weft/cancel.hpp>
#include <weft/ext/alarm.hpp>
#include <weft/future.hpp>
#include <weft/io/tcp.hpp>

#include "http/server/shard.hpp"
#include "net/acceptor.hpp"
#include "net/gate.hpp"

namespace weft::http {

/// What a `Server` points to. Its task, on the loop that called `listen`, owns one task that accepts and one
/// for each shard. Cancelling it ends them all, which is how both the grace and the runtime end a server.
class Supervisor : public std::enable_shared_from_this<Supervisor>, ext::Alarm {
 public:
  /// Loops only.
  static std::shared_ptr<Supervisor> start(const ServerOptions& options, const Router& routes);

  explicit Supervisor(const ServerOptions& options);

  // Any thread.
  const tcp::Listener& listener() const noexcept { return listener_; }
  const Future<>& task() const noexcept { return task_; }
  void shut_down(Delay grace);
  bool was_shut_down() const noexcept { return was_shut_down_.load(std::memory_order_relaxed); }
  bool is_own_handler() const noexcept;

 private:
  void run(Site& site);
  void accept_all();
  void deal(std::size_t index, io::Acceptor::Accepted client);

  io::Acceptor* const acceptor_;
  const tcp::Listener listener_;  ///< Owns the acceptor.
  ext::Loop& home_ = *ext::current_loop();
  const std::shared_ptr<io::Gate> gate_ = io::Gate::of(home_);
  std::vector<Shard> shards_;   ///< Each belongs to the loop with its index.
  const Site* site_ = nullptr;  ///< Only to compare: the task owns it, so handlers go when the server ends.
  Future<> task_;
  const Promise<> stop_;
  std::atomic<bool> was_shut_down_{false};  ///< It publishes nothing, so it is relaxed.
  bool ended_ = false;                      ///< Home only, as is the alarm, which ends the grace.
};

}  // namespace weft::http
