// GET of a short value, from 100 tasks and pipelined by hand.
//
//     bench-redis server                starts Redis with the key, and prints its URL
//     bench-redis weft|bare URL COUNT   prints the CPU seconds of one command
#include <hiredis/hiredis.h>

#include <array>
#include <memory>

#include <weft/redis.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

#include "../../examples/servers/servers.hpp"
#include "common.hpp"

namespace {

constexpr int in_flight = 100;
constexpr std::string_view key = "session:12345";
constexpr std::string_view value = "a value of thirty-two characters";

void run_server() {
  const RedisServer server;
  weft::redis::Client(server.url()).command("SET", key, value);
  announce(server.url());
}

void from_tasks(const std::string& url, int rounds) {
  const weft::redis::Client client(url);
  weft::scope([&](weft::Scope& tasks) {
    for (int task = 0; task < in_flight; ++task) {
      tasks.spawn([&] {
        for (int round = 0; round < rounds; ++round)
          require(client.command("GET", key).text == value, "a wrong value");
      });
    }
  });
}

/// `url` is `redis://:PASSWORD@127.0.0.1:PORT`.
void by_hand(const std::string& url, int rounds) {
  const std::unique_ptr<redisContext, void (*)(redisContext*)> context(
      redisConnect("127.0.0.1", std::stoi(url.substr(url.rfind(':') + 1))), redisFree);
  const std::string login = url.substr(0, url.find('@'));
  freeReplyObject(redisCommand(context.get(), "AUTH %s", login.substr(login.rfind(':') + 1).c_str()));
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the sizes follow
  std::array words{"GET", key.data()};
  const std::array sizes{std::size_t{3}, key.size()};
  for (int round = 0; round < rounds; ++round) {
    for (int i = 0; i < in_flight; ++i) redisAppendCommandArgv(context.get(), 2, words.data(), sizes.data());
    for (int i = 0; i < in_flight; ++i) {
      void* whole = nullptr;
      require(redisGetReply(context.get(), &whole) == REDIS_OK, "no reply");
      const auto* reply = static_cast<redisReply*>(whole);
      require(std::string_view(reply->str, reply->len) == value, "a wrong value");
      freeReplyObject(whole);
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.at(0) == "server") return weft::run(run_server), 0;
  const int rounds = std::stoi(words.at(2)) / in_flight + 1;
  const double start = cpu_seconds();
  words[0] == "bare" ? by_hand(words[1], rounds) : weft::run([&] { from_tasks(words[1], rounds); });
  std::printf("%g\n", (cpu_seconds() - start) / rounds / in_flight);
}
