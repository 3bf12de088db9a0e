// Usage: example-grpc-client URL
// Makes each kind of call to weft-grpc.
#include <chrono>
#include <iostream>

#include <weft/grpc/client.hpp>
#include <weft/runtime.hpp>

#include "words.weft.hpp"

namespace {

using namespace std::chrono_literals;
namespace grpc = weft::grpc;
using demo::Text;

void talk_to(const char* url) {
  const grpc::Client client(url);
  Text text;
  text.set_text("Ada Lovelace");
  std::cout << client.call(demo::Words::Greet, text).text() << '\n';

  const weft::Flow<Text> words = client.call(demo::Words::Split, text);
  std::cout << client.call(demo::Words::Measure, words).count() << '\n';
  for (const Text& word : client.call(demo::Words::Shout, words)) std::cout << word.text() << '\n';

  grpc::ResponseMetadata received;
  const grpc::CallOptions options{.metadata = {{"language", "fr"}}, .timeout = 30s, .received = &received};
  std::cout << client.call(demo::Words::Greet, text, options).text() << '\n';
  std::cout << received.trailers.find("served-by").value_or("nobody") << '\n';

  try {
    client.call(demo::Words::Greet, Text());
  } catch (const grpc::Error& error) {
    if (error.code() != grpc::Code::invalid_argument) throw;
    std::cout << error.message() << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    weft::run([&] { talk_to(argc > 1 ? argv[1] : "http://127.0.0.1:50051"); });
  } catch (const std::exception& error) {
    std::cerr << "example-grpc-client: " << error.what() << '\n';
    return 1;
  }
}
