#include "client/engine.hpp"

#include <algorithm>
#include <new>

#include "client/transfer.hpp"

namespace weft::http::client {

class Engine::Socket final : public io::Watcher {
 public:
  explicit Socket(Engine& engine) noexcept : engine_(engine) {}

 private:
  void on_ready(Ready ready) noexcept override {
    engine_.act(fd(), (has(ready, Ready::readable) ? CURL_CSELECT_IN : 0) |
                          (has(ready, Ready::writable) ? CURL_CSELECT_OUT : 0));
  }

  Engine& engine_;
};

Engine::Timer::Timer(Engine& its_engine, void (Engine::*its_action)() noexcept) noexcept
    : Alarm([](Alarm& self) noexcept {
        auto& timer = static_cast<Timer&>(self);
        (timer.engine.*timer.action)();
      }),
      engine(its_engine),
      action(its_action) {
  set_referenced(false);
}

Engine::Engine(const ClientOptions& options) : options_(options) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (started != CURLE_OK) throw std::runtime_error(std::string("libcurl: ") + curl_easy_strerror(started));
}

Engine::~Engine() {
  while (!transfers_.empty()) transfers_.front().fail(Cause::closed, "the runtime has stopped");
  close();
  stopped_.set_value();
}

void Engine::open() {
  multi_ = curl_multi_init();
  if (multi_ == nullptr) throw std::bad_alloc();
  curl_multi_setopt(multi_, CURLMOPT_SOCKETFUNCTION, &on_socket);
  curl_multi_setopt(multi_, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(multi_, CURLMOPT_TIMERFUNCTION, &on_timer);
  curl_multi_setopt(multi_, CURLMOPT_TIMERDATA, this);
}

void Engine::close() noexcept {
  spares_.clear();
  curl_multi_cleanup(std::exchange(multi_, nullptr));
  sockets_.clear();
  due_.disarm();
}

Easy Engine::take_spare() noexcept {
  if (spares_.empty()) return nullptr;
  Easy easy = std::move(spares_.back());
  spares_.pop_back();
  return easy;
}

void Engine::add(Transfer& transfer) {
  if (multi_ == nullptr) open();
  if (curl_multi_add_handle(multi_, transfer.easy()) != CURLM_OK) throw std::bad_alloc();
  transfers_.push_back(transfer);
  ++active_;
  limit_connections();
  idle_.disarm();
  drive();
}

void Engine::remove(Transfer& transfer, Easy easy) noexcept {
  curl_multi_remove_handle(multi_, easy.get());
  curl_easy_setopt(easy.get(), CURLOPT_PRIVATE, nullptr);
  curl_easy_setopt(easy.get(), CURLOPT_ERRORBUFFER, nullptr);
  transfer.unlink();
  --active_;
  limit_connections();
  if (spares_.size() < options_.max_idle_connections) spares_.push_back(std::move(easy));
  if (active_ == 0) idle_.arm(options_.idle_timeout.from_now());
  // Transfers that were waiting for this one's connection go on.
  if (due_now_) due_.arm(TimePoint());
}

/// libcurl's limit counts the connections in use too. It is checked as one transfer ends, and zero means
/// none.
void Engine::limit_connections() noexcept {
  const std::size_t idle = std::min<std::size_t>(options_.max_idle_connections, 1 << 20);
  curl_multi_setopt(multi_, CURLMOPT_MAXCONNECTS,
                    static_cast<long>(std::max<std::size_t>(idle + active_, 2) - 1));
}

void Engine::act(curl_socket_t fd, int events) noexcept {
  // A step often makes another due at once. After a few of those the rest of the loop has its turn.
  constexpr int most_steps = 4;
  int running = 0;
  for (int step = 0; step < most_steps && (step == 0 || due_now_); ++step) {
    due_now_ = false;
    curl_multi_socket_action(multi_, std::exchange(fd, CURL_SOCKET_TIMEOUT), std::exchange(events, 0),
                             &running);
    int left = 0;
    while (const CURLMsg* message = curl_multi_info_read(multi_, &left))
      Transfer::of(message->easy_handle)->finish(message->data.result);
  }
  if (due_now_) due_.arm(TimePoint());
}

int Engine::on_socket(CURL* easy, curl_socket_t fd, int what, void* self, void* /*tag*/) noexcept {
  auto& engine = *static_cast<Engine*>(self);
  Transfer* transfer = Transfer::of(easy);
  try {
    std::unique_ptr<Socket>& socket = engine.sockets_[fd];
    if (!socket) socket = std::make_unique<Socket>(engine);
    if (what == CURL_POLL_REMOVE || what == CURL_POLL_NONE) {
      socket->stop();
      if (transfer != nullptr) transfer->on_unwatched();
    } else {
      socket->watch(fd, ((what & CURL_POLL_IN) != 0 ? Ready::readable : Ready::none) |
                            ((what & CURL_POLL_OUT) != 0 ? Ready::writable : Ready::none));
    }
  } catch (const std::exception& error) {
    if (transfer != nullptr) transfer->refuse(Cause::connect, error.what());
  }
  return 0;
}

int Engine::on_timer(CURLM* /*multi*/, long milliseconds, void* self) noexcept {
  auto& engine = *static_cast<Engine*>(self);
  engine.due_now_ = milliseconds == 0;
  if (milliseconds > 0) {
    engine.due_.arm(now() + std::chrono::milliseconds(milliseconds));
  } else {
    engine.due_.disarm();
  }
  return 0;
}

}  // namespace weft::http::client
