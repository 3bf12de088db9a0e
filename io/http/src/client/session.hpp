#pragma once

#include <memory>
#include <optional>

#include <weft/http/client.hpp>
#include <weft/io/ext/runtime_handle.hpp>
#include <weft/io/gzip.hpp>
#include <weft/loop_local.hpp>

#include "client/connection_pool.hpp"

namespace weft::http::client {

/// Abandons a transfer, and gives up a reference to it.
struct AbandonTransfer {
  void operator()(Transfer* transfer) const noexcept {
    transfer->abandon();
    transfer->release();
  }
};

/// The last response to a request, with its body still to be read.
struct Answer {
  std::unique_ptr<Transfer, AbandonTransfer> transfer;
  ResponseHead& head;
  std::optional<Compression> compression;  ///< What must be undone.
};

/// What the copies of a `Client` share. Any thread, unless a function says otherwise.
class Session : public std::enable_shared_from_this<Session> {
 public:
  explicit Session(ClientOptions options);

  const ClientOptions& options() const noexcept { return options_; }

  /// The calling loop's.
  ConnectionPool& pool() const { return *pools_; }

  /// Calls `request` in place on a loop, and otherwise on the loop that made the session.
  void on_loop(ext::FunctionRef<void()> request) const;

  /// Sends the request and follows its redirects. With `duplex`, its flow runs in a task. Loops only.
  Answer ask(const ClientRequest& request, bool duplex, Forwarding* forwarding = nullptr);

  /// Makes a stream of what `ask` has returned on this loop.
  ClientStream stream_of(Answer answer);

 private:
  Origin& origin_of(const Attempt& attempt) const;
  void upload(Transfer& transfer, const Attempt& attempt, bool duplex);

  const ClientOptions options_;
  const Proxies proxies_{options_.proxy};
  ext::Loop* const home_ = ext::current_loop();  ///< Null if no loop made the session.
  const std::shared_ptr<io::RuntimeHandle> runtime_ =
      home_ != nullptr ? io::RuntimeHandle::of(*home_) : nullptr;
  const LoopLocal<ConnectionPool> pools_{[this] { return ConnectionPool(options_, proxies_); }};
};

}  // namespace weft::http::client
