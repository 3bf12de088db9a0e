// A counter, a queue and a channel in Redis, on a server that the example starts for itself.
#include <iostream>

#include <weft/redis.hpp>
#include <weft/runtime.hpp>

#include "../servers/servers.hpp"

namespace {

namespace redis = weft::redis;

bool try_to_double(const redis::Client& client, const std::string& key) {
  return client.session([&](const redis::Session& session) {
    session.command("WATCH", key);
    const auto value = session.command("GET", key).as<long>();
    return session.transaction(redis::Pipeline().add("SET", key, 2 * value)).has_value();
  });
}

void show(const std::string& url) {
  const redis::Client client(url);
  client.command("SET", "greeting", "hello", "EX", 60);
  const auto greeting = client.command("GET", "greeting").as<std::optional<std::string>>();
  std::cout << greeting.value_or("expired") << '\n';

  const auto replies =
      client.transaction(redis::Pipeline().add("INCR", "visits").add("EXPIRE", "visits", 60));
  std::cout << replies[0].as<long>() << " visit, doubled: " << try_to_double(client, "visits") << '\n';

  weft::Task<redis::Reply> job = weft::spawn([&] { return client.command("BLPOP", "jobs", 0); });
  client.command("RPUSH", "jobs", std::vector{"wash", "dry"});
  std::cout << job.get().elements[1].text << '\n';

  const auto greet = [&] { client.command("PUBLISH", "news.weather", "sunny"); };
  for (const redis::Message& message :
       client.subscribe({.patterns = {"news.*"}, .on_subscribed = greet}).take(1))
    std::cout << message.channel << ": " << message.payload << '\n';
}

}  // namespace

int main() {
  weft::run([] { show(RedisServer().url()); });
}
