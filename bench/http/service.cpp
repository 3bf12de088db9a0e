// bench-service PORT
//
// A whole service: profiles by key, in 64 actors, read and written as JSON over HTTP. Each write of a key
// gives it the next version. bench/load/service.cpp makes its load.
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include <weft/http.hpp>
#include <weft/weft.hpp>

namespace {

namespace http = weft::http;

struct Address {
  std::string street;
  int zip = 0;
};
BOOST_DESCRIBE_STRUCT(Address, (), (street, zip))

struct Profile {
  std::string name;
  std::string email;
  bool active = false;
  double balance = 0;
  std::vector<std::string> tags;
  Address address;
};
BOOST_DESCRIBE_STRUCT(Profile, (), (name, email, active, balance, tags, address))

struct Entry {
  std::int64_t version = 0;
  std::shared_ptr<const Profile> profile;
};
BOOST_DESCRIBE_STRUCT(Entry, (), (version, profile))

struct Written {
  std::int64_t version = 0;
};
BOOST_DESCRIBE_STRUCT(Written, (), (version))

struct Get {
  std::string key;
};
struct Put {
  std::string key;
  std::shared_ptr<const Profile> profile;
};

struct Shard {
  std::unordered_map<std::string, Entry> entries;

  Entry handle(const Get& get) const {
    const auto found = entries.find(get.key);
    return found == entries.end() ? Entry() : found->second;
  }

  Written handle(Put put) {
    Entry& entry = entries[std::move(put.key)];
    entry.profile = std::move(put.profile);
    return {++entry.version};
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  weft::run([&] {
    const auto shards = weft::spawn_pool<Shard>({.size = 64});
    http::Router routes;
    routes.get("/profiles/{key}", [shards](http::Request& request) {
      const auto key = request.param("key");
      const Entry entry = shards.by_key(key).ask(Get{std::string(key)});
      return entry.profile ? http::Response(200, entry) : http::Response(404);
    });
    routes.put("/profiles/{key}", [shards](http::Request& request) {
      const auto key = request.param("key");
      auto profile = std::make_shared<const Profile>(request.json<Profile>());
      return shards.by_key(key).ask(Put{std::string(key), std::move(profile)});
    });
    http::serve({.port = static_cast<std::uint16_t>(std::stoi(argv[1]))}, routes);
  });
}
