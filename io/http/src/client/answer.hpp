#pragma once

#include <memory>
#include <optional>

#include <weft/http/client.hpp>
#include <weft/io/gzip.hpp>

#include "client/transfer.hpp"

namespace weft::http::client {

/// The last response to a request, with its body still to be read.
struct Answer {
  ClientHead head;
  std::unique_ptr<Transfer> transfer;
  std::optional<Compression> compression;  ///< What must be undone.
};

/// Sends the request and follows its redirects. Loops only.
Answer ask(Session& session, const ClientRequest& request);

/// For a handler of a decompressor's exception: throws it as a `ClientError`, and any other as it is.
[[noreturn]] void rethrow_decoding(std::string_view method, const Url& url);

}  // namespace weft::http::client
