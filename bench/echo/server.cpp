// A TCP echo server on one loop. It prints its port.
#include <cstdio>
#include <system_error>

#include <weft/io/tcp.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

namespace {

void echo(const weft::tcp::Stream& stream) try {
  for (weft::Bytes data; !(data = stream.read()).empty();) stream.write(data);
  stream.close();
} catch (const std::system_error&) {
  return;  // The load ends by leaving.
}

}  // namespace

int main() {
  weft::run({.loops = 1}, [] {
    const weft::tcp::Listener listener = weft::tcp::listen();
    std::printf("%d\n", listener.port());
    std::fflush(stdout);
    for (;;) weft::spawn([stream = listener.accept()] { echo(stream); }).detach();
  });
}
