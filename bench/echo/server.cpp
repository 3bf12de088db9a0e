// A TCP echo server on one loop. Usage: bench-echo PORT
#include <cstdint>
#include <string>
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

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  weft::run({.loops = 1}, [&] {
    const weft::tcp::Listener listener =
        weft::tcp::listen({.port = static_cast<std::uint16_t>(std::stoi(argv[1]))});
    for (;;) weft::spawn([stream = listener.accept()] { echo(stream); }).detach();
  });
}
