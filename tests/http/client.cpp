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

/// Fewer if the connection ends.
std::string Client::take(std::size_t count) {
  while (input_.size() < count && read_more()) {
  }
  std::string taken = input_.substr(0, count);
  input_.erase(0, count);
  return taken;
}

Reply Client::receive(bool has_body) {
  if (has_body) {
    Reply reply = receive_any();
    EXPECT_TRUE(reply.complete) << reply.head;
    return reply;
  }
  std::size_t end = 0;
  while ((end = input_.find("\r\n\r\n")) == std::string::npos) {
    if (!read_more()) return {.head = input_, .body = ""};
  }
  const std::string head = take(end + 4).substr(0, end);
  EXPECT_TRUE(head.starts_with("HTTP/1.1 ")) << head;
  return {.status = std::stoi(head.substr(9, 3)), .head = head, .body = ""};
}

Reply Client::receive_any() {
  Reply reply = receive(false);
  if (reply.header("Transfer-Encoding") == "chunked") {
    std::optional<std::string> chunk;
    while ((chunk = receive_chunk()) && !chunk->empty()) reply.body += *chunk;
    reply.complete = chunk.has_value();
  } else {
    const std::size_t length = std::stoul('0' + reply.header("Content-Length"));
    reply.body = take(length);
    reply.complete = reply.body.size() == length;
  }
  return reply;
}

std::optional<std::string> Client::receive_chunk() {
  std::size_t end = 0;
  while ((end = input_.find("\r\n")) == std::string::npos) {
    if (!read_more()) return std::nullopt;
  }
  std::string chunk = take(std::stoul(take(end + 2), nullptr, 16));
  if (take(2) != "\r\n") return std::nullopt;
  return chunk;
}

bool Client::is_closed() { return input_.empty() && !read_more(); }

void pass_turn() {
  Promise<> turn;
  const Future<> passed = turn.future();
  set_immediate([turn = std::move(turn)] { turn.set_value(); });
  passed.get();
}

void send_split(Client& client, std::string_view text, std::size_t at) {
  client.send(text.substr(0, at));
  pass_turn();
  client.send(text.substr(at));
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
  const auto collect = [](http::Request& r) {
    std::string all;
    r.body_stream().for_each([&](const Bytes& piece) { all += piece; });
    return all;
  };
  routes.post("/collect", collect, {.stream_body = true});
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
