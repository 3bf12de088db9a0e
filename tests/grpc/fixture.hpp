#pragma once

#include <string>

#include <weft/flow/sources.hpp>
#include <weft/grpc.hpp>
#include <weft/http/server.hpp>
#include <weft/runtime.hpp>

#include "interop.weft.hpp"
#include "support/harness.hpp"

namespace weft::test {

namespace pb = ::grpc::testing;
using grpc::Code;
using pb::Chunk;

inline Chunk chunk(std::size_t size) {
  Chunk made;
  made.mutable_payload()->mutable_body()->resize(size);
  return made;
}

inline std::size_t size_of(const Chunk& of) { return of.payload().body().size(); }

inline grpc::Client client_of(int port, const grpc::ClientOptions& options = {}) {
  return grpc::Client("http://127.0.0.1:" + std::to_string(port), options);
}

inline Code code_of(ext::FunctionRef<void()> call) {
  try {
    call();
    return Code::ok;
  } catch (const grpc::Error& error) {
    return error.code();
  }
}

}  // namespace weft::test
