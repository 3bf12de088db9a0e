// A TCP echo server on all loops, and a client that sends it a compressed message.
#include <iostream>

#include <weft/io.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

namespace {

void echo(const weft::tcp::Stream& stream) {
  for (weft::Bytes data; !(data = stream.read()).empty();) stream.write(data);
  stream.close();
}

void serve(const weft::tcp::Listener& listener) {
  for (std::size_t next = 0;; ++next) {
    const std::size_t loop = next % weft::this_loop::count();
    weft::spawn_on(loop, [stream = listener.accept()] { echo(stream); }).detach();
  }
}

}  // namespace

int main() {
  return weft::run([] {
    const weft::tcp::Listener listener = weft::tcp::listen({.port = 0});
    const weft::Task<> server = weft::spawn([&] { serve(listener); });

    const weft::tcp::Stream stream = weft::tcp::connect(listener.address());
    stream.on_close([] { std::cout << "closed\n"; });
    const weft::Bytes packed = weft::gzip("there and back again");
    stream.write(packed);
    const weft::Bytes text = weft::gunzip(stream.read_exactly(packed.size()));
    stream.close();

    std::cout << text.view() << '\n';
    return text == "there and back again" ? 0 : 1;
  });
}
