#include <algorithm>
#include <atomic>
#include <map>
#include <set>

#include <weft/ext/span_queue.hpp>
#include <weft/io/tls.hpp>
#include <weft/map_concurrent.hpp>
#include <weft/redis.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "servers/servers.hpp"
#include "support/certificates.hpp"
#include "support/measures.hpp"

namespace weft::test {
namespace {

using redis::Client;
using redis::Pipeline;
using redis::Reply;
using redis::Session;
using Strings = std::vector<std::string>;

void with_server(ext::FunctionRef<void(RedisServer&, const Client&)> body) {
  run({.loops = 2}, [&] {
    RedisServer server;
    with_timeout(120s, [&] { body(server, Client(server.url())); });
  });
}

std::string code_of(ext::FunctionRef<void()> body) try {
  body();
  return "none";
} catch (const redis::Error& error) {
  return error.code;
}

int info(const Client& client, const std::string& name) {
  const auto text = client.command("INFO").as<std::string>();
  return std::stoi(text.substr(text.find('\n' + name + ':') + name.size() + 2));
}

TEST(Redis, ValuesComeBackEqualOrAreRefused) {
  with_server([](RedisServer&, const Client& client) {
    std::string all_bytes = "\r\nFLUSHALL\r\n%s";
    for (int byte = 0; byte < 256; ++byte) all_bytes += static_cast<char>(byte);
    const auto through = [&]<class T>(const T& value) {
      client.command("SET", all_bytes, value);
      return client.command("GET", all_bytes).as<T>();
    };
    for (const std::string& value : {all_bytes, std::string(), std::string(5'000'000, 'x')})
      EXPECT_TRUE(through(value) == value);
    client.command("MSET", "a", std::vector<std::uint8_t>{0, 65}, "b", std::array{std::byte{255}});
    EXPECT_EQ(client.command("MGET", "a", "b").as<Strings>(), (Strings{{0, 'A'}, "\xff"}));
    EXPECT_EQ(through(0.1 + 0.2), 0.1 + 0.2);
    EXPECT_EQ(through(INT64_MIN), INT64_MIN);
    EXPECT_EQ(through(UINT64_MAX), UINT64_MAX);
    EXPECT_EQ(code_of([&] { client.command("GET", all_bytes).as<int>(); }), "MISMATCH");
    EXPECT_EQ(code_of([&] { client.command("GET", "none").as<std::string>(); }), "MISMATCH");
    EXPECT_EQ(code_of([&] { client.command("LPOP", all_bytes); }), "WRONGTYPE");

    const std::map<std::string, int> fields{{"a", 1}, {"b c", -2}};
    client.command("HSET", "hash", fields);
    EXPECT_EQ((client.command("HGETALL", "hash").as<std::map<std::string, int>>()), fields);
    EXPECT_EQ(client.command("HMGET", "hash", Strings{"a", "z"}).as<std::vector<std::optional<int>>>(),
              (std::vector<std::optional<int>>{1, std::nullopt}));
    const Reply nested = client.command("EVAL", "return {{1, {}}, 'x'}", 0);
    EXPECT_EQ(nested.elements.at(0).elements.at(1), Reply{Reply::Kind::array});
    EXPECT_EQ(nested.elements.at(1).as<std::string>(), "x");
  });
}

TEST(Redis, TasksOfAllLoopsShareWritesAndGetTheirOwnReplies) {
  with_server([](RedisServer&, const Client& client) {
    const int reads = info(client, "total_reads_processed");
    std::vector<Task<>> tasks;
    tasks.reserve(200);
    for (int i = 0; i < 200; ++i) {
      tasks.push_back(spawn_on(i % 2, [&, i] {
        for (int n = i * 20; n < i * 20 + 20; ++n) {
          const auto echo = [&] { EXPECT_EQ(client.command("ECHO", n).as<int>(), n); };
          if (i == 0) {
            blocking(echo);
          } else if (i % 7 == 0) {
            const Task<> dropped = spawn(echo);
            yield();
          } else {
            echo();
          }
        }
      }));
    }
    for (const Task<>& task : tasks) task.get();
    // A write has the commands of one slice of real time, and under ThreadSanitizer few fit into that.
    if (!WEFT_TSAN) {
      EXPECT_LT(info(client, "total_reads_processed") - reads, 2000);
    }
    EXPECT_EQ(info(client, "connected_clients"), 2);
  });
}

TEST(Redis, TheCommandsOfOneTurnLeaveInOneWrite) {
  in_order([] {
    const tcp::Listener listener = tcp::listen();
    std::vector<std::ptrdiff_t> batches;
    const Task<> server = spawn([&] {
      const tcp::Stream stream = listener.accept();
      stream.read_until("ID\r\n"), stream.write(":1\r\n");
      stream.chunks().for_each([&](const Bytes& chunk) {
        batches.push_back(std::ranges::count(chunk.view(), '*'));
        for (std::ptrdiff_t i = 0; i < batches.back(); ++i) stream.write("+PONG\r\n");
      });
    });
    const Client client("redis://" + listener.address().text());
    client.command("PING");
    for (int round = 0; round < 2; ++round)
      map_concurrent(std::vector<int>(50), 50, [&](int) { return client.command("PING").text; });
    EXPECT_EQ(batches, (std::vector<std::ptrdiff_t>{1, 50, 50}));
  });
}

TEST(Redis, PipelinesAndTransactionsReportEachFailure) {
  with_server([](RedisServer&, const Client& client) {
    const Pipeline mixed = Pipeline().add("INCR", "n").add("LPOP", "n").add("INCR", "n");
    for (const int last : {2, 4}) {
      try {
        last == 2 ? client.run(mixed) : client.transaction(mixed);
        ADD_FAILURE();
      } catch (const redis::Error& error) {
        EXPECT_EQ(error.code, "WRONGTYPE");
        EXPECT_EQ(error.replies.at(2).integer, last);
      }
    }
    EXPECT_EQ(code_of([&] { client.transaction(Pipeline().add("INCR", "n").add("NONSENSE")); }), "ERR");
    EXPECT_TRUE(client.run({}).empty() && client.transaction({}).empty());
    for (const char* name : {"multi", "WATCH", "Select", "SUBSCRIBE", "MONITOR", "HELLO", "QUIT"})
      EXPECT_THROW(client.command(name, "1"), std::invalid_argument) << name;
    EXPECT_THROW(client.command("CLIENT", "reply", "OFF"), std::invalid_argument);
    EXPECT_THROW(client.transaction(Pipeline().add("EXEC")), std::invalid_argument);
    EXPECT_EQ(client.command("GET", "n").as<int>(), 4);
  });
}

TEST(Redis, SessionsWatchAndLeaveNothingBehind) {
  with_server([](RedisServer&, const Client& client) {
    client.session([](const Session& session) { session.command("SELECT", 3); });
    client.session([](const Session& session) { session.command("MULTI"); });
    client.session([](const Session& session) { session.command("WATCH", "n"); });
    client.command("SET", "n", 0);
    EXPECT_TRUE(client.session([](const Session& session) { return session.transaction({}); }));
    const auto increment = [](const Session& session) {
      session.command("WATCH", "n");
      return session.transaction(Pipeline().add("SET", "n", session.command("GET", "n").as<int>() + 1));
    };
    scope([&](Scope& tasks) {
      for (int i = 0; i < 20; ++i)
        tasks.spawn_on(i % 2, [&] { wait_until([&] { return client.session(increment).has_value(); }); });
    });
    EXPECT_EQ(client.command("GET", "n").as<int>(), 20);
    EXPECT_THROW(client.session([](const Session& session) { return session; }).command("PING"),
                 std::logic_error);
  });
}

TEST(Redis, BlockingCommandsStallNobodyAndLoseNoItemWhenCancelled) {
  with_server([](RedisServer&, const Client& client) {
    const auto pop = [&] { return client.command("blpop", "list", 0).as<Strings>().at(1); };
    for (int i = 0; i < 40; ++i) {
      const Task<std::string> popper = spawn(pop);
      wait_until([&] { return info(client, "blocked_clients") == 1; });
      // The item and the cancellation race, in both orders.
      if (i % 2 == 0) popper.cancel();
      const Task<> pusher = spawn([&] { client.command("RPUSH", "list", i); });
      for (int turns = 0; turns < i / 2; ++turns) yield();
      popper.cancel();
      popper.wait(), pusher.get();
      EXPECT_EQ(popper.state() == FutureState::cancelled ? pop() : popper.get(), std::to_string(i));
    }
    EXPECT_THROW(with_timeout(10ms, [&] { client.command("XREAD", "BLOCK", 0, "STREAMS", "s", "$"); }),
                 TimedOut);
    wait_until([&] { return info(client, "blocked_clients") == 0; });
  });
}

TEST(Redis, ACancelledPopLosesNoItem) {
  with_server([](RedisServer&, const Client& client) {
    for (int turns = 0; turns < 5; ++turns) {
      client.command("RPUSH", "list", turns);
      const auto pop = [&] { return client.command("lpop", "list").as<int>(); };
      const Task<int> popper = spawn(pop);
      for (int i = 0; i < turns; ++i) yield();
      popper.cancel();
      popper.wait();
      EXPECT_EQ(popper.state() == FutureState::cancelled ? pop() : popper.get(), turns);
    }
    client.command("CLIENT", "PAUSE", 600'000, "WRITE");
    EXPECT_THROW(with_timeout(10ms, [&] { client.command("LPOP", "list"); }), TimedOut);
  });
}

TEST(Redis, AFullServerIsNamedAsTheCause) {
  with_server([](RedisServer& server, const Client& client) {
    client.command("CONFIG", "SET", "maxclients", 1);
    for (const std::string& url : {server.url(), "redis://127.0.0.1:" + std::to_string(server.port())}) {
      const std::string error = thrown_by([&] { Client(url).command("PING"); });
      EXPECT_TRUE(contains(error, "UNAVAILABLE") && contains(error, "max number of clients")) << error;
    }
  });
}

TEST(Redis, LimitsEndWhatWouldGrowOrHang) {
  with_server([](RedisServer& server, const Client& client) {
    const Client small(server.url(), {.max_reply = 10'000});
    client.command("SET", "large", std::string(100'000, 'x'));
    EXPECT_PRED2(contains, thrown_by([&] { small.command("GET", "large"); }), "max_reply");
    EXPECT_EQ(code_of([&] { small.command("PING"); }), "none");

    const Client few(server.url(), {.connect_timeout = 100ms, .dedicated_connections = 1});
    wait_until([&] {
      return contains(thrown_by([&] { few.session([&](const Session&) { few.command("BLPOP", "l", 0); }); }),
                      "in use");
    });

    const Client hasty(server.url(), {.reply_timeout = 100ms});
    wait_until([&] { return code_of([&] { hasty.command("BLPOP", "none", 0.2); }) == "none"; });
    client.command("CLIENT", "PAUSE", 600'000, "WRITE");
    wait_until([&] { return code_of([&] { hasty.command("INCR", "n"); }) == "LOST"; });
  });
}

TEST(Redis, ReconnectsUnderLoadWithoutRepeatingAWrite) {
  with_server([](RedisServer& server, const Client& client) {
    std::atomic<int> next = 0, stored = 0, failed = 0;
    std::atomic<bool> stop = false;
    std::vector<Task<>> writers;
    writers.reserve(50);
    for (int i = 0; i < 50; ++i) {
      writers.push_back(spawn_on(i % 2, [&] {
        while (!stop) {
          const std::string code = code_of([&] { EXPECT_EQ(client.command("INCR", ++next).integer, 1); });
          EXPECT_TRUE(code == "none" || code == "LOST" || code == "UNAVAILABLE") << code;
          code == "none" ? void(++stored) : (++failed, sleep_for(2ms));
        }
      }));
    }
    const auto await_progress = [&] { wait_until([&, goal = stored + 300] { return stored > goal; }); };
    await_progress();
    server.stop();
    wait_until([&] { return failed > 100; });
    server.start();
    const Client killer(server.url());
    for (int i = 0; i < 10; ++i) await_progress(), killer.command("CLIENT", "KILL", "TYPE", "normal");
    await_progress();
    stop = true;
    for (const Task<>& writer : writers) writer.get();
    const auto counts = client.command("MGET", client.command("KEYS", "*").as<Strings>()).as<std::set<int>>();
    EXPECT_EQ(counts, std::set{1});
  });
}

TEST(Redis, SubscriptionsGoOnAfterARestartOrAnOverflow) {
  with_server([](RedisServer& server, const Client& client) {
    int starts = 0;
    const auto publish = [&] {
      wait_until([&] { return code_of([&] { client.command("PING"); }) == "none"; });
      client.command("PUBLISH", ++starts == 1 ? "plain" : "news.x", starts);
    };
    Strings seen;
    client.subscribe({{"plain", "flood"}, {"news.*"}, publish})
        .filter([](const redis::Message& message) { return message.channel != "flood"; })
        .take(3)
        .for_each([&](const redis::Message& message) {
          seen.push_back(message.pattern + ' ' + message.channel + ' ' + message.payload);
          if (starts == 1) return server.stop(), server.start();
          // What this reader leaves piles up in the server, until that gives up on it.
          while (starts == 2 && client.command("PUBLISH", "flood", std::string(1 << 20, 'x')).integer == 1) {
          }
        });
    EXPECT_EQ(seen, (Strings{" plain 1", "news.* news.x 2", "news.* news.x 3"}));
    wait_until([&] { return client.command("PUBLISH", "plain", "").integer == 0; });
  });
}

TEST(Redis, UrlsGiveTheAddressTheLoginAndTheDatabase) {
  with_server([](RedisServer& server, const Client& client) {
    client.command("ACL", "SETUSER", "ada", "on", ">p@ss/:%", "~*", "+@all", "-client");
    const std::string address = "127.0.0.1:" + std::to_string(server.port());
    Client(" Redis://ada:p%40ss%2f:%25@" + address + "/2\n").command("SET", "key", "value");
    EXPECT_EQ(
        Client("unix://" + server.password() + '@' + server.socket() + "?db=2").command("GET", "key").text,
        "value");
    EXPECT_EQ(client.command("EXISTS", "key").integer, 0);
    EXPECT_EQ(code_of([&] { Client("redis://:wrong@" + address).command("PING"); }), "WRONGPASS");
    EXPECT_EQ(code_of([&] { Client("redis://" + address).command("PING"); }), "NOAUTH");
    EXPECT_EQ(code_of([&] { Client("redis://" + address).subscribe({{"c"}}).first(); }), "NOAUTH");
    EXPECT_EQ(code_of([&] { Client(server.url() + "/99").command("PING"); }), "ERR");
    for (const char* url : {"localhost", "http://h", "redis://h:65536", "redis://h/x", "redis://:%z@h",
                            "redis://h?a=1", "rediss://h"})
      EXPECT_THROW(Client{url}, std::invalid_argument) << url;
  });
}

TEST(Redis, SpeaksTlsThroughAFunctionOfTheUsers) {
  run([] {
    const Authority authority;
    const Issued issued = authority.issue();
    RedisServer files;  // For its folder, which a server may read.
    const std::string chain = files.socket() + ".chain", key = files.socket() + ".key";
    fs::write(chain, issued.chain), fs::write(key, issued.key);
    const ReservedPort port;
    const RedisServer server({"--tls-port", std::to_string(port.number()), "--tls-cert-file", chain,
                              "--tls-key-file", key, "--tls-auth-clients", "no"});
    const auto connect = [trust = authority.trust()](const std::string& host, std::uint16_t number) {
      return tls::connect(host, number, {.trust = trust});
    };
    const Client client("rediss://:" + server.password() + "@127.0.0.1:" + std::to_string(port.number()),
                        {.tls = connect});
    const std::string large(300'000, 'x');
    EXPECT_TRUE(client.command("ECHO", large).text == large);
    EXPECT_EQ(client.subscribe({{"c"}, {}, [&] { client.command("PUBLISH", "c", "hi"); }}).first()->payload,
              "hi");
  });
}

TEST(Redis, RunsInASimulationAndOutlivesAServerThatMisbehaves) {
  in_order([] {
    const tcp::Listener listener = tcp::listen();
    const Task<> server = spawn([&] {
      for (const char* answer : {"", "?nonsense\r\n", "+PONG\r\n"}) {
        const tcp::Stream stream = listener.accept();
        stream.read_until("ID\r\n"), stream.write(":1\r\n");
        stream.read_until("PING\r\n"), stream.write(answer);
        stream.read_all();
      }
    });
    const Client client("redis://" + listener.address().text());
    const TimePoint start = now();
    EXPECT_PRED2(contains, thrown_by([&] { client.command("PING"); }), "silent");
    EXPECT_EQ(std::chrono::floor<std::chrono::seconds>(now() - start), 30s);
    EXPECT_EQ(code_of([&] { client.command("PING"); }), "LOST");
    EXPECT_EQ(client.command("PING").text, "PONG");
  });
}

TEST(Redis, CommandsHaveSpansWithoutTheirArguments) {
  with_server([](RedisServer&, const Client& client) {
    const double before = total_of("weft_redis_commands_total");
    ext::SpanQueue queue({1, true, 1000, 1 << 20, 1000});
    EXPECT_EQ(code_of([&] { client.command("nonsense", "secret"); }), "ERR");
    const std::string spans = queue.take().spans;
    EXPECT_TRUE(contains(spans, "NONSENSE") && contains(spans, "redis") && !contains(spans, "secret"));
    EXPECT_EQ(total_of("weft_redis_commands_total"), before + 1);
  });
}

}  // namespace
}  // namespace weft::test
