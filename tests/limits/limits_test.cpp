// Input that has no end, or far outgrows a default limit. It must be refused, in bounded time and memory.
#include <sys/resource.h>

#include <fstream>
#include <string>

#include <weft/http.hpp>
#include <weft/weft.hpp>

#include "support/tasks.hpp"

namespace weft::test {
namespace {

constexpr std::size_t mib = std::size_t{1} << 20;

std::size_t peak_bytes() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  return std::stoul(word) * 1024;
}

/// Expects `body` to throw an error with these words, and to take no more memory than that on the way.
void expect_refusal(const std::string& words, std::size_t most_mib, ext::FunctionRef<void()> body) {
  const rlimit cap{4096 * mib, 4096 * mib};
  setrlimit(RLIMIT_DATA, &cap);
  std::ofstream("/proc/self/clear_refs") << "5";  // It resets the peak.
  const std::size_t before = resident_bytes();
  EXPECT_PRED2(contains, thrown_by([&] { run({.loops = 2}, [&] { with_timeout(120s, body); }); }), words);
  EXPECT_LT(peak_bytes(), before + most_mib * mib);
}

Flow<Bytes> endlessly(const Bytes& piece) {
  return flow::create<Bytes>([piece](flow::Emitter<Bytes>& emit) {
    for (;;) emit(piece);
  });
}

std::string repeated(std::string_view text, std::size_t count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

/// A gigabyte of zeros for each megabyte.
Bytes bomb() { return gzip(std::string(mib, '\0')); }

/// Sends `head` and then `filler` for ever, and throws the start of the answer.
void flood(const std::string& head, const std::string& filler) {
  http::Router routes;
  routes.post("/", [](http::Request& request) { request.form(); });
  routes.get("/", [](http::Request& request) {
    return ws::upgrade(request, [](const ws::Socket&, const ws::Message&) {});
  });
  const http::Server server = http::listen({}, routes);
  const tcp::Stream stream = tcp::connect(server.address());
  stream.write(head);
  const Task<> writer = spawn([&] { thrown_by([&] { stream.write(endlessly(Bytes(filler))); }); });
  std::string answer(stream.read_until("\r\n\r\n"));
  if (answer.starts_with("HTTP/1.1 101")) {
    const std::string close(stream.read_exactly(4));
    answer = "close " +
             std::to_string(static_cast<unsigned char>(close[2]) << 8 | static_cast<unsigned char>(close[3]));
  }
  fail_with(answer.c_str());
}

void fetch(const std::function<http::Response()>& respond) {
  http::Router routes;
  routes.get("/", [&](http::Request&) { return respond(); });
  const http::Server server = http::listen({}, routes);
  http::Client().get("http://" + server.address().text() + "/");
}

TEST(Limits, Decompression) {
  expect_refusal("268435456", 600, [] { gunzip(repeated(bomb(), 10'000)); });
  expect_refusal("268435456", 32, [] { flow::gunzip(endlessly(bomb())).count(); });
}

TEST(Limits, Json) {
  expect_refusal("512", 200, [] { json::parse(std::string(10 * mib, '[')); });
  expect_refusal("16777216", 100,
                 [] { json::parse_lines<int>(endlessly(Bytes(std::string(mib, '1')))).count(); });
}

TEST(Limits, FilesAndProcesses) {
  expect_refusal("1048576", 32, [] { fs::lines("/dev/zero").count(); });
  expect_refusal("1048576", 32, [] { fs::open_to_read("/dev/zero").read_line(); });
  expect_refusal("268435456", 600, [] { fs::open_to_read("/dev/zero").read_all(); });
  expect_refusal("1073741824", 2200, [] { fs::read("/dev/zero"); });
  expect_refusal("268435456", 600, [] { run_process({"cat", "/dev/zero"}); });
}

TEST(Limits, TheServer) {
  const std::string post =
      "POST / HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-www-form-urlencoded\r\n";
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
  expect_refusal(" 414 ", 16, [] { flood("GET /", std::string(1000, 'a')); });
  expect_refusal(" 431 ", 16, [&] { flood(post, repeated("A: b\r\n", 200)); });
  expect_refusal(" 413 ", 16,
                 [&] { flood(post + "Content-Length: 999999999999\r\n\r\n", std::string(1000, 'a')); });
  expect_refusal(" 413 ", 100, [&] { flood(chunked, repeated("1\r\na\r\n", 1000)); });
  expect_refusal(" 413 ", 100,
                 [&] { flood(post + "Content-Length: 16000000\r\n\r\n", repeated("a=b&", 1000)); });
  expect_refusal(" 4", 16, [&] { flood(chunked + "1;", std::string(1000, 'a')); });
  expect_refusal(" 4", 16, [&] { flood(chunked + "0\r\n", repeated("A: b\r\n", 200)); });
}

TEST(Limits, AWebSocket) {
  using namespace std::string_literals;
  const std::string handshake =
      "GET / HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
      "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
  const std::string terabyte = "\x82\xff\0\0\1\0\0\0\0\0\0\0\0\0"s;
  expect_refusal("close 1009", 16, [&] { flood(handshake + terabyte, std::string(1000, 'a')); });
  expect_refusal("close 1009", 100,
                 [&] { flood(handshake + "\x02\x80\0\0\0\0"s, repeated("\0\x84\0\0\0\0text"s, 1000)); });
}

TEST(Limits, TheClient) {
  expect_refusal("67108864", 200, [] { fetch([] { return endlessly(Bytes(std::string(mib, 'a'))); }); });
  expect_refusal("67108864", 200, [] {
    fetch([] { return http::Response(endlessly(bomb())).set_header("Content-Encoding", "gzip"); });
  });
  expect_refusal("redirect", 32, [] { fetch([] { return http::Response::redirect("/"); }); });
}

TEST(Limits, Actors) {
  struct Hoarder {
    void handle(int) {}
    void handle(long) {
      for (;;) self(this).send(0);
    }
  };
  expect_refusal("max_overdraft", 64, [] { spawn_actor<Hoarder>().ask(0L); });
}

TEST(Limits, Groups) {
  // Each key has a buffer of 1,024 items.
  expect_refusal("65536", 65536 * sizeof(long) / 1024,
                 [] { flow::range(0L, 1L << 60).group_by([](long key) { return key; }).count(); });
}

}  // namespace
}  // namespace weft::test
