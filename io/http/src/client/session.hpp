#pragma once

#include <curl/curl.h>

#include <memory>

#include <weft/http/client.hpp>
#include <weft/io/ext/runtime_handle.hpp>
#include <weft/loop_local.hpp>
#include <weft/once.hpp>

#include "client/engine.hpp"
#include "client/proxies.hpp"

namespace weft::http::client {

/// What the copies of a `Client` share. Any thread, unless a function says otherwise.
class Session {
 public:
  explicit Session(ClientOptions options);

  const ClientOptions& options() const noexcept { return options_; }
  const Proxies& proxies() const noexcept { return proxies_; }

  /// The calling loop's.
  Engine& engine() const { return *engines_; }

  /// Calls `request` in place on a loop, and otherwise on the loop that made the session.
  void on_loop(ext::FunctionRef<void()> request) const;

  /// Waits until the roots have been read, as they must be before the next two are called.
  void load_trust();
  bool verifies() const noexcept;

  static CURLcode on_tls_context(CURL* easy, void* context, void* self) noexcept;

 private:
  const ClientOptions options_;
  const Proxies proxies_{options_.proxy};
  ext::Loop* const origin_ = ext::current_loop();  ///< Null if no loop made the session.
  const std::shared_ptr<io::RuntimeHandle> runtime_ =
      origin_ != nullptr ? io::RuntimeHandle::of(*origin_) : nullptr;
  Once trust_loaded_;
  std::shared_ptr<const io::TlsContext> trust_;  ///< Written under `trust_loaded_`.
  const LoopLocal<Engine> engines_{[this] { return Engine(options_); }};
};

}  // namespace weft::http::client
