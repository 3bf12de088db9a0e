// How clients get from a server's port to its loops.
//
// One loop at a time accepts, so a client wakes that loop and the one that it is given to, and no other. The
// monitor's thread, which no handler can hold up, reports the loops' load. When the accepting loop is
// stalled or far busier than another, that other takes over. Clients that a stalled loop has not got to are
// taken back and given out again.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include <weft/event.hpp>
#include <weft/ext/load.hpp>
#include <weft/task.hpp>

#include "server/balancer.hpp"
#include "server/worker.hpp"

namespace weft::http {

/// Accepts from its construction until `stop`. The loop that makes it, its home, also destroys it, which
/// waits for its tasks.
class Dispatcher final : ext::LoadObserver {
 public:
  /// `workers` are indexed by loop. They and `server` outlive it.
  Dispatcher(io::Fd listener, ServerState& server, std::span<const std::shared_ptr<ServerWorker>> workers);
  ~Dispatcher() { stop(); }

  /// Frees the port. Never waits.
  void stop() noexcept;

 private:
  void accept_when_chosen(std::size_t loop);
  void accept_all();
  void accept_from(const tcp::Listener& listener);

  void on_load(std::span<const ext::Load> loads, float weight) noexcept override;
  void assign(ServerWorker::Clients& clients) noexcept;
  void move_to(std::size_t loop) noexcept;
  auto connections() const noexcept {
    return [this](std::size_t loop) { return workers_[loop]->size(); };
  }

  const io::Fd listener_;
  ServerState& server_;
  const std::span<const std::shared_ptr<ServerWorker>> workers_;
  const std::size_t home_;

  std::mutex mutex_;  ///< Guards the balancer.
  Balancer balancer_;

  /// A loop resets its event before it reads this, and a move sets the events after it writes this.
  std::atomic<std::size_t> accepting_loop_;
  std::vector<Event> moved_;  ///< By loop: it has gained or lost the accepting.
  std::atomic<bool> stopped_{false};
  io::AcceptBackoff backoff_{"http server"};

  std::vector<Task<>> tasks_;  ///< By loop.
  std::optional<ext::LoadObservation> observation_;
};

}  // namespace weft::http
