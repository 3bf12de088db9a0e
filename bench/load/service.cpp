// bench-load-service PORT KEYS CONNECTIONS LOAD WARM_UP SECONDS spin|sleep
//
// The clients of bench/http/service.cpp. They write every key, and then pick keys at random, for four reads
// to each write. Each connection has keys of its own, so every answer is known, and is checked byte for byte.
//
// The warm-up runs flat out. A LOAD of 1 goes on that way, and a smaller one sends at that share of the
// warm-up's rate. This prints a line after the warm-up. After the timed run it prints the number of requests
// and the seconds, and then the times of each request, as bench-load-rate does.
#include <unistd.h>

#include <array>
#include <charconv>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "http_load.hpp"

namespace {

void append_part(std::string& text, std::string_view part) { text += part; }

void append_part(std::string& text, std::size_t number) {
  std::array<char, 20> digits{};
  text.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
}

void append(std::string& text, const auto&... parts) { (append_part(text, parts), ...); }

/// 150 to 250 bytes, spelled as every server's library spells them.
void append_profile(std::string& text, std::size_t key, std::size_t version) {
  static constexpr std::array<std::string_view, 7> words{"Lindenstraße", "harbour",   R"(the \"old\" mill)",
                                                         "newsletter",   "São Bento", "wholesale customer",
                                                         "beta"};
  const std::size_t bits = (key * 1009 + version) * 0x9e3779b97f4a7c15 >> 24;
  const auto word = [&](std::size_t index) { return words[(bits >> 3 * index) % words.size()]; };
  append(text, R"({"name":"Customer number )", key, R"(","email":"customer.)", bits % 100'000,
         R"(@example.org","active":)", bits % 3 == 0 ? "false" : "true", R"(,"balance":)", bits % 9973, ".",
         bits % 10, 1 + bits % 9, R"(,"tags":[)");
  for (std::size_t i = 0; i <= bits % 5; ++i) append(text, i == 0 ? "\"" : ",\"", word(i), "\"");
  append(text, R"(],"address":{"street":")", word(5), " ", bits % 200, R"(","zip":)", bits % 99'991, "}}");
}

class Clients final : public Script {
 public:
  Clients(std::size_t keys_each, std::size_t count) : clients_(count) {
    for (Client& client : clients_) client.versions.resize(keys_each);
  }

  bool have_written_all() const {
    return std::ranges::all_of(clients_, [](const Client& client) { return client.versions.back() > 0; });
  }

  std::string_view next_request(std::size_t connection) override {
    Client& client = clients_[connection];
    const bool fills = client.filled < client.versions.size();
    const std::size_t index = fills ? client.filled++ : random_() % client.versions.size();
    const std::size_t key = index * clients_.size() + connection;
    const bool writes = fills || random_() % 5 == 0;
    const std::size_t version = client.versions[index] += writes ? 1 : 0;
    profile_.clear();
    append_profile(profile_, key, version);
    client.request.clear();
    client.expected.clear();
    append(client.request, writes ? "PUT" : "GET", " /profiles/user-", key,
           " HTTP/1.1\r\nHost: localhost\r\nUser-Agent: bench-load-service\r\nAccept: application/json\r\n");
    append(client.expected, "\r\n\r\n{\"version\":", version);
    if (writes) {
      append(client.request, "Content-Type: application/json\r\nContent-Length: ", profile_.size(),
             "\r\n\r\n", profile_);
      append(client.expected, "}");
    } else {
      append(client.request, "\r\n");
      append(client.expected, ",\"profile\":", profile_, "}");
    }
    return client.request;
  }

  void check(std::size_t connection, std::string_view response) const override {
    const Client& client = clients_[connection];
    if (response.ends_with(client.expected)) return;
    require(false, ("the answer is wrong: " + std::string(response)).c_str());
  }

 private:
  struct Client {
    std::vector<std::size_t> versions;
    std::size_t filled = 0;
    std::string request;
    std::string expected;  // The end of the head, and the body.
  };

  std::vector<Client> clients_;
  std::mt19937_64 random_;  // NOLINT(bugprone-random-generator-seed): every server gets the same draws.
  std::string profile_;
};

}  // namespace

int main(int argc, char** argv) {
  require(argc == 8, "usage: bench-load-service PORT KEYS CONNECTIONS LOAD WARM_UP SECONDS spin|sleep");
  const std::size_t connections = std::stoul(argv[3]);
  const double share = std::stod(argv[4]);
  const double warm_up = std::stod(argv[5]);
  const double seconds = std::stod(argv[6]);
  Clients clients((std::stoul(argv[2]) + connections - 1) / connections, connections);
  HttpLoad load(std::stoi(argv[1]), clients, connections, std::string_view(argv[7]) == "spin");

  while (!clients.have_written_all()) load.flat_out(0.01);
  const Timings warm = load.flat_out(warm_up);
  const double rate = share * static_cast<double>(warm.size()) / seconds_of(warm);
  if (share < 1) load.at_rate(rate, warm_up / 2);
  std::puts("warm");
  std::fflush(stdout);
  usleep(20'000);  // For the suite to read the server's CPU time, which would disturb the first requests.

  const Timings timings = share < 1 ? load.at_rate(rate, seconds) : load.flat_out(seconds);
  std::printf("%zu %f\n", timings.size(), seconds_of(timings));
  std::fflush(stdout);
  print(timings);
}
