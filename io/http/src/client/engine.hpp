// libcurl's multi-socket interface on a loop. libcurl says which descriptors to watch and when to call back;
// the loop watches them, and calls it as a plain function. So a transfer needs no stack of its own.
#pragma once

#include <curl/curl.h>

#include <memory>
#include <unordered_map>
#include <vector>

#include <weft/ext/alarm.hpp>
#include <weft/ext/list.hpp>
#include <weft/future.hpp>
#include <weft/http/client.hpp>

#include <weft/io/ext/watcher.hpp>

namespace weft::http::client {

class Transfer;

struct EasyCleanup {
  void operator()(CURL* easy) const noexcept { curl_easy_cleanup(easy); }
};
using Easy = std::unique_ptr<CURL, EasyCleanup>;

/// One client's connections on one loop. Only that loop may touch it, and nothing here waits.
class Engine {
 public:
  explicit Engine(const ClientOptions& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  /// A handle that an earlier transfer has used, or null. It has its options and its TLS sessions still.
  Easy take_spare() noexcept;

  /// Takes the transfer as far as it goes without waiting.
  void add(Transfer& transfer);
  void remove(Transfer& transfer, Easy easy) noexcept;

  /// Lets libcurl do what is due, such as going on with a transfer that was paused.
  void drive() noexcept { act(CURL_SOCKET_TIMEOUT, 0); }

  /// Finishes once the engine has ended every transfer, as it does when its runtime stops.
  Future<> stopped() const { return stopped_.future(); }

 private:
  class Socket;

  struct Timer : ext::Alarm {
    Timer(Engine& its_engine, void (Engine::*its_action)() noexcept) noexcept;
    Engine& engine;
    void (Engine::*action)() noexcept;
  };

  static int on_socket(CURL* easy, curl_socket_t fd, int what, void* self, void* tag) noexcept;
  static int on_timer(CURLM* multi, long milliseconds, void* self) noexcept;

  void open();
  void close() noexcept;
  void limit_connections() noexcept;
  void act(curl_socket_t fd, int events) noexcept;

  const ClientOptions& options_;
  CURLM* multi_ = nullptr;  ///< Null until it is needed, and again after `idle_timeout`.
  ext::List<Transfer> transfers_;
  std::size_t active_ = 0;  ///< How many transfers there are.
  std::vector<Easy> spares_;
  std::unordered_map<curl_socket_t, std::unique_ptr<Socket>> sockets_;
  Timer due_{*this, &Engine::drive};
  Timer idle_{*this, &Engine::close};
  const Promise<> stopped_;
  bool due_now_ = false;  ///< libcurl has asked to be called at once.
};

}  // namespace weft::http::client
