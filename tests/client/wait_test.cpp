// Time limits, cancellation, threads, and bodies that are streamed.
#include <dlfcn.h>
#include <netdb.h>

#include <atomic>
#include <sstream>
#include <thread>

#include <weft/event.hpp>
#include <weft/flow/sources.hpp>
#include <weft/io/gzip.hpp>
#include <weft/io/lines.hpp>
#include <weft/offload.hpp>

#include "peer.hpp"

namespace {
std::atomic<int> resolving{0};
std::atomic<bool> resolver_released{false};
}  // namespace

// The resolver of this program knows no name, and hangs on one.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the library's names are reserved
extern "C" int getaddrinfo(const char* name, const char* service, const addrinfo* hints, addrinfo** result) {
  if ((hints->ai_flags & AI_NUMERICHOST) != 0)
    return reinterpret_cast<decltype(&getaddrinfo)>(dlsym(RTLD_NEXT, "getaddrinfo"))(name, service, hints,
                                                                                     result);
  if (std::string_view(name) == "hanging.invalid") {
    ++resolving;
    resolver_released.wait(false);
    --resolving;
  }
  return EAI_NONAME;
}

namespace weft::test {
namespace {

using http::Client;

constexpr std::string_view chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
constexpr std::size_t piece_size = 0x10000;

/// Says `text` and then nothing, until the client hangs up.
Peer::Script stall_after(std::string_view text) {
  return [text](const Asked&, const tcp::Stream& stream) {
    stream.write(text);
    while (!stream.read().empty()) {
    }
    return false;
  };
}

/// The body of a chunked request, or "cut".
std::string read_chunks(const tcp::Stream& stream) {
  std::string body;
  while (const std::optional<Bytes> line = stream.read_line()) {
    const std::size_t size = std::stoul(std::string(*line), nullptr, 16);
    body += stream.read_exactly(size + 2).slice(0, size);
    if (size == 0) return body;
  }
  return "cut";
}

std::string read_all(const http::ClientStream& response) {
  std::string body;
  response.body().for_each([&](const Bytes& piece) { body += piece; });
  return body;
}

TEST(Names, AResolverThatHangsHoldsUpNothing) {
  resolver_released = false;
  on_loop([] {
    const Client client({.proxy = ""});
    EXPECT_TRUE(fails(Cause::resolve, "unknown.invalid", [&] { client.get("http://unknown.invalid/"); }));
    Task<> task = spawn([&] { client.get("http://hanging.invalid/"); });
    wait_until([] { return resolving == 1; });
    task = {};
    const Client hasty({.connect_timeout = 20ms, .proxy = ""});
    EXPECT_TRUE(fails(Cause::timeout, "no connection", [&] { hasty.get("http://hanging.invalid/"); }));
  });
  EXPECT_GE(resolving, 1);
  resolver_released = true;
  resolver_released.notify_all();
  while (resolving > 0) std::this_thread::yield();
}

TEST(TimeLimits, EndEveryKindOfSilence) {
  in_order([] {
    for (const std::string_view text : {std::string_view(), std::string_view("HTTP/1.1 200"), chunked}) {
      const Peer peer(stall_after(text));
      const Client client({.stall_timeout = 20ms});
      EXPECT_TRUE(fails(Cause::timeout, "stalled for 20 ms", [&] { client.get(peer.url()); }));
      EXPECT_TRUE(fails(Cause::timeout, "stalled", [&] { read_all(client.open({.url = peer.url()})); }));
      wait_until([&] { return peer.ended == 2; });
    }
    const tcp::Listener deaf = tcp::listen();
    const std::string place = deaf.address().text();
    EXPECT_TRUE(fails(Cause::timeout, "timed out",
                      [&] { Client({.connect_timeout = 20ms}).get("https://" + place); }));
    const auto endless = flow::range(0, 1 << 30).map([](int) { return std::string(piece_size, 'x'); });
    EXPECT_TRUE(fails(Cause::timeout, "stalled",
                      [&] { Client({.stall_timeout = 20ms}).post("http://" + place, endless); }));
  });
}

TEST(TimeLimits, EndATrickleButNotAStream) {
  in_order([] {
    const Peer peer([](const Asked&, const tcp::Stream& stream) {
      for (stream.write(chunked);; sleep_for(2ms)) stream.write("1\r\nx\r\n"), stream.flush();
      return false;
    });
    const Client client({.timeout = 500ms});
    const auto stream = client.open({.url = peer.url()});
    EXPECT_TRUE(fails(Cause::timeout, "after 500 ms", [&] { client.get(peer.url()); }));
    EXPECT_EQ(stream.body().take(3).count(), 3);
  });
}

TEST(Cancelling, DropsTheConnectionAndLeavesTheClientUsable) {
  on_loop([] {
    const Client client;
    for (const std::string_view text : {std::string_view(), chunked}) {
      const Peer peer(stall_after(text));
      Task<> whole = spawn([&] { client.get(peer.url()); });
      Task<> streamed = spawn([&] { read_all(client.open({.url = peer.url()})); });
      wait_until([&] { return peer.asked.size() == 2; });
      whole = {};
      streamed = {};
      wait_until([&] { return peer.ended == 2; });
    }
    EXPECT_TRUE(client.get(Peer(reply("")).url()).ok());
  });
}

TEST(Runtime, WaitsForARequestButNotForIdleConnectionsOrUnreadBodies) {
  Runtime servers({.loops = 1});
  auto peer = servers.block_on([] {
    return std::make_unique<Peer>([](const Asked& request) {
      sleep_for(10ms);
      return request.line == "GET /" ? reply("late") : std::string(chunked);
    });
  });
  const Client client({.idle_timeout = 24h});
  std::optional<http::ClientStream> unread;
  Bytes body;
  on_loop([&] {
    unread = client.open({.url = peer->url("/endless")});
    spawn([&] { body = client.get(peer->url()).body(); }).detach();
  });
  EXPECT_EQ(body.view(), "late");
  EXPECT_THROW(read_all(*unread), RuntimeStopped);
  EXPECT_THROW(client.get(peer->url()), std::logic_error);
  servers.block_on([&] {
    wait_until([&] { return peer->ended == 2; });
    peer.reset();
  });
}

TEST(Threads, AnyLoopOrJobMayAskAndRead) {
  run({.loops = 2}, [] {
    const std::string text(1'000'000, 'x');
    const Peer peer([&](const Asked&) { return reply(text); });
    const Client client;
    const http::ClientRequest request{.url = peer.url()};
    const auto open = [&] { return client.open(request); };
    EXPECT_TRUE(spawn_on(1, [&] { return client.send(request); }).get().body() == text);
    EXPECT_TRUE(blocking([&] { return client.send(request); }).body() == text);
    EXPECT_TRUE(read_all(spawn_on(1, open).get()) == text);
    EXPECT_TRUE(blocking([&] { return read_all(open()); }) == text);
    EXPECT_TRUE(spawn_on(1, [&] { return Client().open(request); }).get().ok());

    const Peer silent(stall_after(""));
    EXPECT_THROW(with_timeout(20ms, [&] { blocking([&] { client.get(silent.url()); }); }), TimedOut);
  });
}

TEST(Download, AReaderThatStopsStopsTheServer) {
  on_loop([] {
    constexpr std::size_t total = 1024 * piece_size;
    std::size_t written = 0;
    const Peer peer([&](const Asked&, const tcp::Stream& stream) {
      stream.write("HTTP/1.1 200 OK\r\nContent-Length: " + std::to_string(total) + "\r\n\r\n");
      for (; written < total; written += piece_size)
        stream.write(std::string(piece_size, char(written / piece_size)));
      return true;
    });
    const auto response = Client({.max_body_size = 1}).open({.url = peer.url()});
    EXPECT_LT(settled(written), total / 4);
    std::size_t read = 0;
    for (const Bytes& piece : response.body()) {
      ASSERT_EQ(piece.view().front(), char(read / piece_size));
      read += piece.size();
      ASSERT_EQ(piece.view().back(), char((read - 1) / piece_size));
      ASSERT_LT(written - std::min(written, read), total / 2);
    }
    EXPECT_EQ(read, total);
    EXPECT_THROW(read_all(response), std::logic_error);
  });
}

TEST(Download, GivesEachPieceAsItComesAndThenTheFailure) {
  on_loop([] {
    Event seen;
    const Peer peer([&](const Asked&, const tcp::Stream& stream) {
      stream.write(std::string(chunked) + "4\r\none\n\r\n");
      seen.wait();
      stream.write("4\r\ntwo\n\r\n");
      return false;
    });
    std::string lines;
    EXPECT_TRUE(fails(Cause::closed, peer.url(), [&] {
      for (const Bytes& line : split_lines(Client().open({.url = peer.url()}).body())) {
        lines += line;
        seen.set();
      }
    }));
    EXPECT_EQ(lines, "onetwo");
  });
}

TEST(Download, KeepsSmallAndLargeChunksInOrder) {
  on_loop([] {
    std::string body;
    std::ostringstream wire;
    wire << chunked << std::hex;
    for (std::size_t i = 0; i < 300; ++i) {
      const std::string piece(1 + i * i * 31 % 20'000, static_cast<char>(i));
      body += piece;
      wire << piece.size() << "\r\n" << piece << "\r\n";
    }
    const Peer peer(wire.str() + "0\r\n\r\n");
    EXPECT_TRUE(Client().get(peer.url()).body() == body);
    EXPECT_TRUE(read_all(Client().open({.url = peer.url()})) == body);
  });
}

TEST(Download, IsDecompressedUpToALimit) {
  on_loop([] {
    const std::string text(3'000'000, 'x');
    Bytes body = gzip(text);
    const Peer peer([&](const Asked&) { return reply(body, "Content-Encoding: gzip\r\n"); });
    const auto fetch = [&](const http::ClientOptions& options) {
      return read_all(Client(options).open({.url = peer.url()}));
    };
    EXPECT_TRUE(fetch({}) == text);
    EXPECT_TRUE(
        fails(Cause::too_large, peer.url(), [&] { fetch({.max_decompressed_size = text.size() - 1}); }));
    body = body.slice(0, body.size() - 1);
    EXPECT_TRUE(fails(Cause::closed, peer.url(), [&] { fetch({}); }));
    body = {};
    EXPECT_EQ(fetch({}), "");
  });
}

TEST(Upload, AServerThatStopsReadingStopsTheProducer) {
  on_loop([] {
    constexpr std::size_t count = 512;
    Event go;
    const Peer peer([&](const Asked&, const tcp::Stream& stream) {
      go.wait();
      stream.write(reply(std::to_string(read_chunks(stream).size())));
      return true;
    });
    std::size_t made = 0;
    const auto pieces = flow::range(0, count).map([&](auto) { return ++made, std::string(piece_size, 'x'); });
    auto response = spawn([&] { return Client().post(peer.url(), pieces); });
    EXPECT_LT(settled(made), count / 2);
    go.set();
    EXPECT_EQ(response.get().body().view(), std::to_string(count * piece_size));
  });
}

TEST(Upload, HasTheSizeThatItAnnounces) {
  on_loop([] {
    const Peer peer([](const Asked& request) { return reply(request.body); });
    const Client client;
    const auto pieces = flow::of(Bytes("ab"), Bytes(), Bytes("cd"));
    EXPECT_EQ(client.post(peer.url(), {pieces, 4}).body().view(), "abcd");
    for (const int size : {2, 3, 5})
      EXPECT_THROW(client.post(peer.url(), {pieces, size}), std::invalid_argument);
    wait_until([&] { return peer.ended == peer.accepted; });
    for (const Asked& request : peer.asked) {
      const bool whole = std::to_string(request.body.size()) == request.header("Content-Length");
      EXPECT_EQ(whole, &request == &peer.asked.front());
    }
  });
}

TEST(Upload, AProducersFailureIsNotTakenForTheEnd) {
  on_loop([] {
    std::string body;
    const Peer peer(
        [&](const Asked&, const tcp::Stream& stream) { return body = read_chunks(stream), false; });
    const auto pieces = flow::concat(flow::of(Bytes("half")), flow::fail<Bytes>(std::runtime_error("disk")));
    EXPECT_EQ(thrown_by([&] { Client().post(peer.url(), pieces); }), "disk");
    wait_until([&] { return peer.ended == 1; });
    EXPECT_EQ(body, "cut");
  });
}

TEST(Upload, AnEarlyAnswerOrAHangUpEndsAProducerThatWaits) {
  on_loop([] {
    const auto stuck = flow::create<Bytes>([](auto& emit) {
      emit(Bytes("some"));
      sleep_until(never);
    });
    const Client client;
    const Peer refusing([](const Asked&) { return reply("too large", "", 413); });
    EXPECT_EQ(client.post(refusing.url(), stuck).body().view(), "too large");
    const Peer closing(reply("no", "Connection: close\r\n", 403));
    EXPECT_EQ(client.post(closing.url(), stuck).body().view(), "no");
    const Peer moved([](const Asked&) { return redirect(307, "/again"); });
    EXPECT_TRUE(fails(Cause::redirect, "streamed", [&] { client.post(moved.url(), stuck); }));
    const Peer gone("");
    EXPECT_TRUE(fails(Cause::closed, gone.url(), [&] { client.post(gone.url(), stuck); }));
  });
}

TEST(Upload, AServerMayAnswerWhileItReads) {
  on_loop([] {
    const Peer echo([](const Asked&, const tcp::Stream& stream) {
      stream.write(chunked);
      for (std::size_t size = 1; size > 0;) {
        const Bytes line = stream.read_until("\n");
        if (line.empty()) return false;
        size = std::stoul(std::string(line), nullptr, 16);
        stream.write(line);
        stream.write(stream.read_exactly(size + 2));
      }
      return true;
    });
    const auto pieces = flow::range(0, 400).map([](int) { return std::string(piece_size, 'x'); });
    EXPECT_EQ(Client().post(echo.url(), pieces).body().size(), 400 * piece_size);
    EXPECT_TRUE(fails(Cause::too_large, "300000 bytes",
                      [&] { Client({.max_body_size = 300'000}).post(echo.url(), pieces); }));
  });
}

}  // namespace
}  // namespace weft::test
