#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <weft/ext/notify.hpp>
#include <weft/io/ext/runtime_handle.hpp>
#include <weft/loop_local.hpp>
#include <weft/task.hpp>

#include "connection.hpp"

namespace weft::redis::detail {

/// One loop's connections to a server. That loop only.
class Connections {
 public:
  explicit Connections(const Settings& settings) noexcept : settings_(settings) {}
  Connections(const Connections&) = delete;
  Connections& operator=(const Connections&) = delete;
  ~Connections();

  /// On the shared connection, or on a dedicated one if it may block.
  void exchange(const Request& request, Reply* replies);

  /// On a connection from `acquire`.
  void exchange_on(Connection& dedicated, const Request& request, Reply* replies);

  ext::Ref<Connection> acquire();
  void release(ext::Ref<Connection> dedicated) noexcept;

 private:
  void connect_shared();

  const Settings& settings_;
  ext::Ref<Connection> shared_;
  /// Makes the shared connection for all who wait, so that none of their deadlines stops it.
  Task<std::optional<Error>> connecting_;
  std::vector<ext::Ref<Connection>> idle_;
  std::size_t in_use_ = 0;
  ext::Notify released_;
};

/// What the handles of a client share. Any thread.
struct ClientState {
  ClientState(std::string_view url, Options options);

  /// Calls `function` on `loop`, or if that is null, on the caller's loop or else the home loop.
  void on_loop(ext::Loop* loop, ext::FunctionRef<void()> function) const;

  const Settings settings;
  ext::Loop& home;
  const std::shared_ptr<io::RuntimeHandle> runtime;
  const LoopLocal<Connections> connections;
};

/// The connection of a session.
class Lease {
 public:
  /// Waits for a connection of the calling loop.
  explicit Lease(Connections& from) : loop(ext::current_loop()), from_(from), connection_(from.acquire()) {}

  ext::Loop* const loop;

  // These are for that loop.

  void exchange(const Request& request, Reply* replies);
  void end() noexcept;

 private:
  Connections& from_;
  ext::Ref<Connection> connection_;  ///< Null once it has ended.
  Effects effects_;
};

}  // namespace weft::redis::detail
