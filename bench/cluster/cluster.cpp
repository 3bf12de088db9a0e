// bench-cluster weft|bare send|mixed|ask BYTES COUNT prints the seconds for one message, between two
// processes and through one broker: the mean for sends, and the median for asks.
//
// Bare nats.c carries the same JSON, written beforehand and never parsed, on two subjects for two types. It
// sends one way with its default buffering and no limit on the receiver's queue, in bursts that the broker
// can hold, and answers requests with `SendAsap`, without which each would take a millisecond.
#include <nats/nats.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include <weft/cluster.hpp>
#include <weft/runtime.hpp>

#include "cluster/broker.hpp"

namespace {

using namespace weft;

struct Order {
  long id;
  std::string text;
};
BOOST_DESCRIBE_STRUCT(Order, (), (id, text))

struct Refund : Order {};
BOOST_DESCRIBE_STRUCT(Refund, (Order), ())

struct Echo : Order {};
BOOST_DESCRIBE_STRUCT(Echo, (Order), ())

struct Tally {};

struct Shop {
  long seen = 0;
  void handle(const Order&) { ++seen; }
  void handle(const Refund&) { ++seen; }
  Echo handle(Echo echo) { return echo; }
  long handle(Tally) { return std::exchange(seen, 0); }
};

struct Case {
  enum Kind : std::uint8_t { send, mixed, ask } kind;
  std::size_t bytes;
  long count;

  Order order() const { return {123456, std::string(bytes - 23, 'x')}; }
};

void check(natsStatus status) {
  if (status != NATS_OK) throw std::runtime_error(natsStatus_GetText(status));
}

void expect(bool right) {
  if (!right) throw std::runtime_error("messages were lost or changed");
}

natsConnection* connect(const std::string& url, bool at_once) {
  natsOptions* options = nullptr;
  natsConnection* connection = nullptr;
  check(natsOptions_Create(&options));
  check(natsOptions_SetURL(options, url.c_str()));
  check(natsOptions_SetSendAsap(options, at_once));
  check(natsConnection_Connect(&connection, options));
  natsOptions_Destroy(options);
  return connection;
}

/// Answers an empty request with how many messages have come, and any other with itself.
void on_message(natsConnection* connection, natsSubscription*, natsMsg* message, void* counter) {
  long& seen = *static_cast<long*>(counter);
  const char* const reply = natsMsg_GetReply(message);
  if (reply == nullptr) {
    ++seen;
  } else if (const int size = natsMsg_GetDataLength(message); size > 0) {
    natsConnection_Publish(connection, reply, natsMsg_GetData(message), size);
  } else {
    natsConnection_PublishString(connection, reply, std::to_string(std::exchange(seen, 0)).c_str());
  }
  natsMsg_Destroy(message);
}

/// Both receivers, until standard input ends.
void receive(const std::string& url) {
  long seen = 0;
  natsConnection* const bare = connect(url, true);
  natsSubscription* subscription = nullptr;
  check(natsConnection_Subscribe(&subscription, bare, "bare.*", on_message, &seen));
  check(natsSubscription_SetPendingLimits(subscription, -1, -1));
  check(natsConnection_Flush(bare));

  const cluster::Node node({.brokers = {url}});
  const auto exposure = node.expose<Order, Refund, Echo, Tally>("shop", spawn_actor<Shop>());
  std::puts("ready");
  std::fflush(stdout);
  blocking([] { return std::getchar(); });
  natsConnection_Destroy(bare);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.at(values.size() / 2);
}

double microseconds(auto work) {
  const TimePoint began = now();
  work();
  return std::chrono::duration<double, std::micro>(now() - began).count();
}

double median_latency(long count, auto ask) {
  std::vector<double> times(count);
  for (double& time : times) time = microseconds(ask);
  return median(times);
}

// Each gives microseconds for one message.

double time_bare(natsConnection* connection, const Case& each) {
  const std::string payload(json::write(each.order()));
  const auto request = [&](const std::string& text) {
    natsMsg* reply = nullptr;
    check(natsConnection_Request(&reply, connection, "bare.order", text.data(), static_cast<int>(text.size()),
                                 30'000));
    std::string answer(natsMsg_GetData(reply), natsMsg_GetDataLength(reply));
    natsMsg_Destroy(reply);
    return answer;
  };
  if (each.kind == Case::ask) return median_latency(each.count, [&] { expect(request(payload) == payload); });
  const long burst = (long{32} << 20) / static_cast<long>(each.bytes);
  return microseconds([&] {
           long seen = 0;
           for (long i = 1; i <= each.count; ++i) {
             const char* const subject =
                 each.kind == Case::mixed && i % 2 == 0 ? "bare.refund" : "bare.order";
             check(natsConnection_Publish(connection, subject, payload.data(),
                                          static_cast<int>(payload.size())));
             if (i % burst == 0 || i == each.count) seen += std::stol(request(""));
           }
           expect(seen == each.count);
         }) /
         static_cast<double>(each.count);
}

double time_weft(const cluster::Remote<Shop>& shop, const Case& each) {
  const Order order = each.order();
  const Refund refund{order};
  const Echo echo{order};
  if (each.kind == Case::ask)
    return median_latency(each.count, [&] { expect(shop.ask(echo).text == echo.text); });
  return microseconds([&] {
           for (long i = 1; i <= each.count; ++i)
             each.kind == Case::mixed&& i % 2 == 0 ? shop.send(refund) : shop.send(order);
           expect(shop.ask(Tally{}) == each.count);
         }) /
         static_cast<double>(each.count);
}

double measure(bool bare, const Case& each) {
  const Broker broker;
  const Process receiver({"/proc/self/exe", "receive", broker.url()},
                         {.input = Redirect::pipe(), .output = Redirect::pipe()});
  expect(receiver.output().read_line().has_value());
  const Case warm_up{each.kind, each.bytes, each.count / 4 + 1};
  if (bare) {
    natsConnection* const connection = connect(broker.url(), false);
    const auto close = defer([&] { natsConnection_Destroy(connection); });
    return blocking([&] {
      time_bare(connection, warm_up);
      return time_bare(connection, each);
    });
  }
  const cluster::Node node({.brokers = {broker.url()}});
  time_weft(node.remote<Shop>("shop"), warm_up);
  return time_weft(node.remote<Shop>("shop"), each);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.size() == 2) return run([&] { receive(arguments[1]); }), 0;
  const std::map<std::string, Case::Kind> kinds{
      {"send", Case::send}, {"mixed", Case::mixed}, {"ask", Case::ask}};
  if (arguments.size() != 4) throw std::invalid_argument("usage: weft|bare send|mixed|ask BYTES COUNT");
  const Case each{kinds.at(arguments[1]), std::stoul(arguments[2]), std::stol(arguments[3])};
  std::printf("%g\n", run([&] { return measure(arguments[0] == "bare", each); }) / 1e6);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench-cluster: %s\n", error.what());
  return 1;
}
