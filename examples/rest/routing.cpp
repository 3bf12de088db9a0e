// Routes, input, filters and files, called with no socket. The argument is a folder with a CMakeLists.txt.
#include <chrono>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include <weft/http.hpp>
#include <weft/runtime.hpp>

namespace {

using namespace std::chrono_literals;
namespace http = weft::http;

struct Book {
  int id = 0;
  std::string title;
  std::optional<int> year;
};
BOOST_DESCRIBE_STRUCT(Book, (), (id, title, year))

const weft::ContextKey<std::string> language;

http::Router make_routes(const std::string& folder) {
  http::Router routes;
  routes.get("/books/{id}",
             [](http::Request& request) { return Book{request.param<int>("id"), "Emma", 1815}; });
  routes.post("/books", [](http::Request& request) { return http::Response(201, request.json<Book>()); });

  routes.post("/settings", [](http::Request& request) {
    const http::Form form = request.form();
    return http::Response::redirect("/shop/greeting")
        .set_cookie("language", form.get("language"), {.max_age = 24h});
  });

  routes.use(http::request_id())
      .use(http::cors({.origins = {"https://example.com"}}))
      .use(http::compression());
  routes.group("/shop", [](http::Router& shop) {
    shop.use([](http::Request& request, http::Next next) {
      http::Response response = language.with(request.cookie("language").value_or("en"), next);
      response.add_header("Vary", "Cookie");
      return response;
    });
    shop.get("/greeting", [](http::Request&) { return *language.get() == "fr" ? "Bonjour" : "Hello"; });
  });

  routes.on_error<http::Error>([](const http::Error& error, http::Request&) {
    return http::Response(error.status(), weft::json::Object{{"error", error.what()}});
  });

  routes.files("/assets", http::StaticFiles(folder, {.cache_control = "max-age=3600"}));
  return routes;
}

bool check(const http::Router& routes) {
  const http::TestClient client(routes);
  const http::Response found = client.get("/books/7");
  const http::Response refused = client.send_json("POST", "/books", weft::json::Object{{"id", 8}});
  std::cout << found.body().view() << '\n' << refused.body().view() << '\n';

  const http::Response saved = client.send(
      {"POST", "/settings", {{"Content-Type", "application/x-www-form-urlencoded"}}, "language=fr"});
  return weft::json::parse<Book>(found.body()).id == 7 && refused.status() == 400 &&
         saved.header("Set-Cookie").value_or("").starts_with("language=fr;") &&
         client.get("/shop/greeting", {{"Cookie", "language=fr"}}).body() == "Bonjour" &&
         client.get("/assets/CMakeLists.txt").status() == 200;
}

}  // namespace

int main(int argc, char** argv) {
  return weft::run([&] { return check(make_routes(argc > 1 ? argv[1] : ".")) ? 0 : 1; });
}
