// The HTTP client, against a server in the same program.
#include <iostream>
#include <string>

#include <weft/http.hpp>
#include <weft/runtime.hpp>

namespace {

namespace http = weft::http;
using namespace std::chrono_literals;

struct User {
  std::string name;
  int age = 0;
};
BOOST_DESCRIBE_STRUCT(User, (), (name, age))

bool whole_bodies(const std::string& site) {
  const http::Client client({.headers = {{"Authorization", "Bearer 123"}}, .timeout = 30s});

  const http::ClientResponse page = client.get(http::Url(site + "/hello").with_query("to", "you & me"));
  page.expect_ok();
  std::cout << page.body().view() << '\n';

  const User user = client.post(site + "/echo", User{"Ada", 36}).json<User>();
  const auto reply = client.send({.method = "PUT", .url = site + "/echo", .body = "plain text"});

  return page.body() == "Hello, you & me" && user.age == 36 && reply.body() == "plain text";
}

bool streamed_bodies(const std::string& site) {
  const http::Client client;
  std::size_t lines = 0;

  const auto numbers = weft::flow::range(0, 1000).map([](int n) { return std::to_string(n) + '\n'; });
  const http::ClientStream response = client.open({.method = "POST", .url = site + "/echo", .body = numbers});
  response.expect_ok();
  weft::split_lines(response.body()).for_each([&](const weft::Bytes&) { ++lines; });

  return lines == 1000;
}

}  // namespace

int main() {
  return weft::run([] {
    http::Router routes;
    routes.get("/hello", [](http::Request& request) { return "Hello, " + request.query("to").value_or(""); });
    routes.any("/echo", [](http::Request& request) { return request.body(); });
    const http::Server server = http::listen({}, routes);
    const std::string site = "http://" + server.address().text();
    return whole_bodies(site) && streamed_bodies(site) ? 0 : 1;
  });
}
