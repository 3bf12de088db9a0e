// How clients get from a server's port to its loops.
//
// One loop at a time accepts, so a new client wakes only that loop and the loop that is to serve it. The
// loops' load is reported from a thread that no handler can hold up. When the accepting loop is stalled, or
// far busier than another, the other loop takes over the accepting. Clients that are still queued for a
// stalled loop are taken back and assigned again.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include <weft/event.hpp>
#include <weft/ext/load.hpp>
#include <weft/io/ext/server_socket.hpp>
#include <weft/task.hpp>

#include "server/balancer.hpp"
#include "server/worker.hpp"

namespace weft::http {

/// Accepts from its construction until `stop`. The loop that constructs it is its home loop, and must also
/// destroy it. The destructor waits for its tasks.
class Dispatcher final : ext::LoadObserver {
 public:
  /// `workers` are indexed by loop. They and `server` must outlive the dispatcher.
  Dispatcher(io::ServerSocket listener, ServerState& server,
             std::span<const std::shared_ptr<ServerWorker>> workers);
  ~Dispatcher() { stop(); }

  /// Leaves new clients to a successor, and waits until all others have been assigned. Call `stop` next.
  void hand_over();

  /// Frees the port. Never waits.
  void stop() noexcept;

 private:
  void accept_when_chosen(std::size_t loop);
  void stop_accepting() noexcept;
  void admit(io::Accepted client);
  void accept_all();
  void accept_from(const tcp::Listener& listener);

  void on_load(std::span<const ext::Load> loads, float weight) noexcept override;
  void assign(ServerWorker::Clients& clients) noexcept;
  void move_to(std::size_t loop) noexcept;
  auto connections() const noexcept {
    return [this](std::size_t loop) { return workers_[loop]->size(); };
  }

  io::ServerSocket listener_;
  ServerState& server_;
  const std::span<const std::shared_ptr<ServerWorker>> workers_;
  const std::size_t home_;

  std::mutex mutex_;  ///< Guards the balancer.
  Balancer balancer_;

  /// No move is missed: a loop resets its event before it reads this, and `move_to` sets the events after it
  /// writes this.
  std::atomic<std::size_t> accepting_loop_;
  std::vector<Event> moved_;  ///< By loop. Set when the loop starts or stops being the one that accepts.
  std::atomic<bool> stopped_{false};
  io::AcceptBackoff backoff_{"http server"};

  std::vector<Task<>> tasks_;  ///< By loop.
  std::optional<ext::LoadObservation> observation_;
};

}  // namespace weft::http
