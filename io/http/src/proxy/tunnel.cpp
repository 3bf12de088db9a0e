// A WebSocket that passes through the proxy, as a state machine with no stack.
//
// The tunnel moves bytes and reads no frames, so pings, close codes and compression work from end to end. A
// side is not read while the other side's output is full. When a side's input ends, for whatever reason, the
// other side gets the rest and then the end of its own input. That cannot make a broken WebSocket look
// complete, because only a close frame does. From then on the tunnel closes as soon as it falls silent.
#include "proxy/tunnel.hpp"

#include <new>
#include <optional>
#include <stdexcept>

#include <weft/ext/alarm.hpp>

#include "server/protocol_driver.hpp"

namespace weft::http {
namespace {

using io::ProtocolTransport;

class Tunnel final : public Protocol, ext::Alarm {
 public:
  Tunnel(ServerTransport& client, ByteStream upstream, Delay stall_limit) noexcept
      : Alarm([](Alarm& self) noexcept { static_cast<Tunnel&>(self).check_silence(); }),
        client_(client),
        unstarted_(std::move(upstream)),
        stall_limit_(stall_limit) {
    set_referenced(false);
  }

 private:
  ProtocolTransport& upstream() const noexcept { return driver_->transport(); }  // NOLINT(*-optional-access)

  void start() noexcept override {
    driver_.emplace(std::move(unstarted_), *this, stall_limit_);
    update();
  }

  // Both sides' events come here.
  void on_input() noexcept override { update(); }
  void on_output() noexcept override { update(); }
  void on_closed() noexcept override { --open_sides_ > 0 ? update() : client_.dispose(); }

  void drain() noexcept override {}
  void abort() noexcept override {
    client_.close();
    upstream().close();
  }

  void update() noexcept {
    try {
      relay(client_, upstream(), client_ended_);
      relay(upstream(), client_, upstream_ended_);
      if (client_ended_ && upstream_ended_) abort();
    } catch (const std::bad_alloc&) {
      abort();
    }
  }

  /// Sets `ended` once `to` has been given all that `from` will ever send.
  void relay(ProtocolTransport& from, ProtocolTransport& to, bool& ended) {
    const bool is_broken = from.output_error() != 0 || from.closing();
    const bool can_pass = to.output_error() == 0 && !to.closing() && !ended;
    if (!can_pass) from.input().clear();
    if (!from.input().empty() && (to.output().size() < ProtocolTransport::high_water || is_broken)) {
      to.output().share(from.input().take(from.input().size()));
      to.send_output();
      if (armed()) await_silence();
    }
    is_broken ? from.close() : from.receive_up_to(ProtocolTransport::high_water);
    if (ended || !(is_broken || from.input_ended())) return;
    if (can_pass && !(from.input().empty() && to.output().empty())) return;
    ended = true;
    if (can_pass) to.end_output();
    await_silence();
  }

  void await_silence() noexcept { arm(client_.worker().server().linger_time().from_now()); }

  void check_silence() noexcept {
    const auto is_sending = [](ProtocolTransport& side) { return !side.closing() && !side.output().empty(); };
    is_sending(client_) || is_sending(upstream()) ? await_silence() : abort();
  }

  ServerTransport& client_;
  ByteStream unstarted_;  ///< The upstream's connection, until `start`.
  std::optional<ProtocolDriver> driver_;
  const Delay stall_limit_;
  int open_sides_ = 2;
  bool client_ended_ = false;
  bool upstream_ended_ = false;
};

class TunnelUpgrade final : public Upgrade {
 public:
  TunnelUpgrade(ByteStream upstream, Delay stall_limit) noexcept
      : upstream_(std::move(upstream)), stall_limit_(stall_limit) {}

  std::unique_ptr<Protocol> take_over(ServerTransport& transport) override {
    if (loop_ != ext::current_loop() || !upstream_.valid())
      throw std::logic_error("a proxy's WebSocket is for its own request only, on that request's loop");
    return std::make_unique<Tunnel>(transport, std::move(upstream_), stall_limit_);
  }

 private:
  ByteStream upstream_;
  const Delay stall_limit_;
  const ext::Loop* const loop_ = ext::current_loop();
};

}  // namespace

Response tunnel_to(ByteStream upstream, Delay stall_limit) {
  return Upgrade::response("websocket",
                           ext::Ref<Upgrade>::adopt(new TunnelUpgrade(std::move(upstream), stall_limit)));
}

}  // namespace weft::http
