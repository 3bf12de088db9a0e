// Lazy set-up that waits: ten tasks need a token, and one of them fetches it.
#include <chrono>
#include <cstdio>
#include <string>

#include <weft/once.hpp>
#include <weft/runtime.hpp>
#include <weft/scope.hpp>

using namespace std::chrono_literals;

int fetches = 0;

std::string fetch_token() {
  weft::sleep_for(1ms);
  return "token-" + std::to_string(++fetches);
}

class Client {
 public:
  const std::string& token() {
    once_.call([&] { token_ = fetch_token(); });  // if it throws, the next caller tries
    return token_;
  }

 private:
  weft::Once once_;
  std::string token_;
};

int main() {
  Client client;
  weft::run([&] {
    weft::scope([&](weft::Scope& tasks) {
      for (int i = 0; i < 10; ++i) tasks.spawn_anywhere([&] { client.token(); });
    });
  });
  std::printf("%s after %d fetch\n", client.token().c_str(), fetches);
  return client.token() == "token-1" && fetches == 1 ? 0 : 1;
}
