#include "http/client.hpp"

namespace weft::test {

std::string Reply::header(const std::string& name) const {
  const std::size_t line = head.find("\r\n" + name + ": ");
  if (line == std::string::npos) return "";
  const std::size_t value = line + name.size() + 4;
  return head.substr(value, head.find('\r', value) - value);
}

Client& Client::send(std::string_view bytes) {
  stream.write(bytes);
  stream.flush();
  return *this;
}

bool Client::read_more() {
  const Bytes more = stream.read();
  input_ += more;
  return !more.empty();
}

Reply Client::receive(bool has_body) {
  std::size_t end = 0;
  while ((end = input_.find("\r\n\r\n")) == std::string::npos) {
    if (!read_more()) return {.head = input_, .body = ""};
  }
  Reply reply{.status = std::stoi(input_.substr(9, 3)), .head = input_.substr(0, end), .body = ""};
  EXPECT_TRUE(reply.head.starts_with("HTTP/1.1 ")) << reply.head;
  end += 4;
  const std::size_t length = has_body ? std::stoul('0' + reply.header("Content-Length")) : 0;
  while (input_.size() < end + length && read_more()) {
  }
  reply.body = input_.substr(end, length);
  EXPECT_EQ(reply.body.size(), length);
  input_ = input_.substr(end + reply.body.size());
  return reply;
}

bool Client::is_closed() { return input_.empty() && !read_more(); }

void pass_turn() {
  Promise<> turn;
  const Future<> passed = turn.future();
  set_immediate([turn = std::move(turn)] { turn.set_value(); });
  passed.get();
}

std::string request(std::string_view line, std::string_view headers, std::string_view body) {
  std::string text = std::string(line) + " HTTP/1.1\r\nHost: test\r\n" + std::string(headers);
  if (!body.empty()) text += "Content-Length: " + std::to_string(body.size()) + "\r\n";
  return text.append("\r\n").append(body);
}

http::Router usual_routes() {
  http::Router routes;
  routes.get("/hello", [](http::Request&) { return "hello"; });
  routes.any("/echo", [](http::Request& r) { return r.body(); });
  routes.get("/target", [](http::Request& r) {
    return std::string(r.host()) + '|' + std::string(r.path()) + '|' + r.query("q").value_or("none");
  });
  return routes;
}

void with_server(const http::ServerOptions& options, const http::Router& routes,
                 ext::FunctionRef<void(const http::Server&)> body) {
  on_loops(1, [&] { body(http::listen(options, routes)); });
}

}  // namespace weft::test
