// example-echo-tls CERTIFICATE KEY: a TLS echo server and a client that trusts its certificate.
#include <iostream>

#include <weft/io/tls.hpp>
#include <weft/runtime.hpp>
#include <weft/task.hpp>

namespace tls = weft::tls;

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: example-echo-tls CERTIFICATE KEY\n";
    return 2;
  }
  return weft::run([certificate = argv[1], key = argv[2]] {
    const tls::Credentials credentials(
        {.certificates = {{.chain = tls::Pem::file(certificate), .key = tls::Pem::file(key)}}});
    const weft::tcp::Listener listener = weft::tcp::listen();
    const weft::Task<> server = weft::spawn([&] {
      const tls::Stream stream = tls::accept(listener.accept(), credentials, {.alpn = {"echo/1"}});
      stream.write(stream.read_all());
      stream.close();
    });

    const tls::Trust trust(tls::Pem::file(certificate));
    const tls::Stream stream =
        tls::connect("localhost", listener.port(), {.trust = trust, .alpn = {"echo/1"}});
    stream.write("for your eyes only");
    stream.shutdown();
    const weft::Bytes answer = stream.read_all();

    std::cout << stream.agreement().version << ": " << answer.view() << '\n';
    return answer == "for your eyes only" && stream.agreement().protocol == "echo/1" ? 0 : 1;
  });
}
