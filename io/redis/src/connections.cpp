#include "connections.hpp"

#include <stdexcept>

#include <weft/cancel.hpp>
#include <weft/context.hpp>
#include <weft/ext/at_exit.hpp>
#include <weft/runtime.hpp>

namespace weft::redis::detail {
namespace {

constexpr std::size_t most_idle = 32;

}  // namespace

Connections::~Connections() {
  connecting_ = {};
  if (shared_) shared_->fail("the client is gone");
  for (const ext::Ref<Connection>& connection : idle_) connection->fail("the client is gone");
}

void Connections::connect_shared() {
  if (!connecting_.valid() || connecting_.done()) {
    const Context none;
    const ContextGuard context(none);
    connecting_ =
        spawn_on(this_loop::index(), {.name = "connect to Redis"}, [this]() -> std::optional<Error> {
          try {
            shared_ = Connection::open(settings_);
            return std::nullopt;
          } catch (const Error& error) {
            return error;
          }
        });
  }
  const Future<std::optional<Error>> attempt = connecting_.future();
  attempt.wait();
  if (attempt.state() == FutureState::cancelled)
    return connect_shared();  // With all tasks, as a runtime ends.
  if (std::optional<Error> error = attempt.get()) throw Error(std::move(*error));
}

void Connections::exchange(const Request& request, Reply* replies) {
  if (request.effects.blocks) {
    ext::Ref<Connection> dedicated = acquire();
    const ext::AtExit give_back([&] { release(std::move(dedicated)); });
    return exchange_on(*dedicated, request, replies);
  }
  if (!shared_ || !shared_->is_open()) connect_shared();
  ext::Ref<Connection>(shared_)->exchange(request, replies);
}

void Connections::exchange_on(Connection& dedicated, const Request& request, Reply* replies) {
  if (!request.effects.blocks) return dedicated.exchange(request, replies);
  dedicated.exchange_blocking(request, replies, [this](std::int64_t id) {
    Reply reply;
    exchange(Request(Pipeline().add("CLIENT", "UNBLOCK", id, "ERROR")), &reply);
    if (reply.kind == Reply::Kind::error) throw Error(reply.text);
  });
}

ext::Ref<Connection> Connections::acquire() {
  const TimePoint deadline = settings_.options.connect_timeout.from_now();
  while (in_use_ == settings_.options.dedicated_connections) {
    if (!released_.wait({"a dedicated connection to Redis"}, deadline))
      throw Error("UNAVAILABLE all " + std::to_string(in_use_) +
                  " dedicated connections of this loop are in use");
  }
  ++in_use_;
  while (!idle_.empty()) {
    ext::Ref<Connection> connection = std::move(idle_.back());
    idle_.pop_back();
    if (connection->is_open()) return connection;
  }
  try {
    idle_.reserve(most_idle);
    return Connection::open(settings_);
  } catch (...) {
    release({});
    throw;
  }
}

void Connections::release(ext::Ref<Connection> dedicated) noexcept {
  --in_use_;
  released_.notify_one();
  if (!dedicated) return;
  if (dedicated->is_idle() && idle_.size() < most_idle) return idle_.push_back(std::move(dedicated));
  dedicated->fail("it is no longer needed");
}

ClientState::ClientState(std::string_view url, Options options)
    : settings(url, std::move(options)),
      home(ext::require_loop("making a redis::Client")),
      runtime(io::RuntimeHandle::of(home)),
      connections([this] { return Connections(settings); }) {}

void ClientState::on_loop(ext::Loop* loop, ext::FunctionRef<void()> function) const {
  checkpoint();
  ext::Loop* const here = ext::current_loop();
  if (here != nullptr && (loop == nullptr || loop == here)) return function();
  if (runtime->call(loop != nullptr ? *loop : home, function)) return;
  checkpoint();
  throw RuntimeStopped();
}

void Lease::exchange(const Request& request, Reply* replies) {
  if (!connection_) throw std::logic_error("a redis::Session was used after its end");
  effects_ |= request.effects;
  from_.exchange_on(*ext::Ref<Connection>(connection_), request, replies);
  if (request.atomic) effects_.watches = false;
}

void Lease::end() noexcept {
  if (effects_.watches || effects_.changes) connection_->fail("its session has ended");
  from_.release(std::move(connection_));
}

}  // namespace weft::redis::detail
