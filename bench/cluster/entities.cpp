// bench-cluster-entities weft|bare|fenced events|state|transfer KEYS COUNT prints the seconds for one durable
// write through one broker. The processor's seconds for one write, in the client and the broker, go to
// standard error.
//
// Bare nats.c publishes one event's JSON to a subject for each key, with as many publishes under way as there
// are keys, and waits for all acknowledgements. `fenced` does the same with the header by which weft fences a
// write.
#include <nats/nats.h>
#include <sys/resource.h>

#include <cstdio>
#include <filesystem>
#include <ranges>

#include <weft/cluster.hpp>
#include <weft/entities.hpp>
#include <weft/map_concurrent.hpp>
#include <weft/runtime.hpp>

#include "cluster/broker.hpp"

namespace {

using namespace weft;

struct Deposit {
  long amount = 0;
};
BOOST_DESCRIBE_STRUCT(Deposit, (), (amount))

struct Transfer {
  std::string to;
};
BOOST_DESCRIBE_STRUCT(Transfer, (), (to))

struct Balance {};

struct Account {
  using Events = std::variant<Deposit>;
  long state = 0;

  void apply(Deposit deposit) { state += deposit.amount; }
  void handle(Deposit deposit) { entities::persist(this, deposit); }
  void handle(const Transfer& transfer) const { entities::all<Account>()[transfer.to].send(Deposit{1}); }
  long handle(Balance /*balance*/) const { return state; }
};

struct Counter {
  long state = 0;

  void handle(Deposit deposit) { state += deposit.amount; }
  long handle(Balance /*balance*/) const { return state; }
};

struct Case {
  std::string name;
  long keys;
  long rounds;
};

double seconds_of(auto work) {
  const TimePoint start = now();
  work();
  return std::chrono::duration<double>(now() - start).count();
}

void expect(bool right) {
  if (!right) throw std::runtime_error("a write has failed, or was lost");
}

template <class A>
double time_weft(const std::string& url, const Case& each, auto message_for) {
  const cluster::Node node({.brokers = {url}});
  entities::Host host(cluster::entity_store(node));
  const auto accounts = host.open<A>("account");
  const auto for_each_key = [&](auto work) {
    map_concurrent(std::views::iota(0L, each.keys), each.keys, [&](long key) { work(key, accounts[key]); });
  };
  for_each_key([](long /*key*/, const auto& account) { account.ask(Deposit{1}); });
  return seconds_of([&] {
    for_each_key([&](long key, const auto& account) {
      for (long round = 0; round < each.rounds; ++round) account.ask(message_for(key));
    });
    for_each_key([&](long /*key*/, const auto& account) {
      while (account.ask(Balance{}) <= each.rounds) sleep_for(std::chrono::milliseconds(10));
      expect(account.ask(Balance{}) == each.rounds + 1);
    });
  });
}

double time_bare(const std::string& url, const Case& each, bool fenced) {
  natsConnection* connection = nullptr;
  jsCtx* jetstream = nullptr;
  jsOptions options;
  jsOptions_Init(&options);
  options.PublishAsync.MaxPending = each.keys;
  options.PublishAsync.StallWait = 30'000;
  expect(natsConnection_ConnectTo(&connection, url.c_str()) == NATS_OK);
  expect(natsConnection_JetStream(&jetstream, connection, &options) == NATS_OK);
  jsStreamConfig config;
  jsStreamConfig_Init(&config);
  const char* subjects = "account.*";
  config.Name = "account";
  config.Subjects = &subjects;
  config.SubjectsLen = 1;
  expect(js_AddStream(nullptr, jetstream, &config, nullptr, nullptr) == NATS_OK);

  const Bytes event = json::write(Deposit{1});
  long published = 0;
  const auto publish = [&](long rounds) {
    for (const long end = published + rounds * each.keys; published < end; ++published) {
      const std::string subject = "account." + std::to_string(published % each.keys);
      jsPubOptions fence{};
      if (fenced) fence.ExpectLastSubjectSeq = std::max(published + 1 - each.keys, 0L);
      expect(js_PublishAsync(jetstream, subject.c_str(), event.data(), static_cast<int>(event.size()),
                             &fence) == NATS_OK);
    }
    expect(js_PublishAsyncComplete(jetstream, nullptr) == NATS_OK);
  };
  publish(1);
  const double seconds = seconds_of([&] { publish(each.rounds); });
  jsStreamInfo* info = nullptr;
  expect(js_GetStreamInfo(&info, jetstream, config.Name, nullptr, nullptr) == NATS_OK);
  expect(static_cast<long>(info->State.Msgs) == published);
  jsStreamInfo_Destroy(info);
  jsCtx_Destroy(jetstream);
  natsConnection_Destroy(connection);
  return seconds;
}

double measure(const std::string& program, const Case& each) {
  const auto folder = std::filesystem::temp_directory_path() / ("weft-bench-" + std::to_string(getpid()));
  const auto removing = defer([&] { std::filesystem::remove_all(folder); });
  const Broker broker({"-js", "-sd", folder});
  const auto deposit = [](long /*key*/) { return Deposit{1}; };
  if (program != "weft") return blocking([&] { return time_bare(broker.url(), each, program == "fenced"); });
  if (each.name == "state") return time_weft<Counter>(broker.url(), each, deposit);
  if (each.name == "events") return time_weft<Account>(broker.url(), each, deposit);
  return time_weft<Account>(broker.url(), each,
                            [&](long key) { return Transfer{std::to_string((key + 1) % each.keys)}; });
}

double processor_seconds(int who) {
  rusage usage{};
  getrusage(who, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) throw std::invalid_argument("usage: weft|bare|fenced events|state|transfer KEYS COUNT");
  const Case each{argv[2], std::stol(argv[3]), std::max(std::stol(argv[4]) / std::stol(argv[3]), 1L)};
  const auto writes = static_cast<double>(each.keys * each.rounds);
  std::printf("%g\n", run([&] { return measure(argv[1], each); }) / writes);
  std::fprintf(stderr, "client %g, broker %g\n", processor_seconds(RUSAGE_SELF) / writes,
               processor_seconds(RUSAGE_CHILDREN) / writes);
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench-cluster-entities: %s\n", error.what());
  return 1;
}
