#pragma once

#include <cstdint>
#include <optional>

#include <weft/context.hpp>
#include <weft/flow/flow.hpp>
#include <weft/http/response.hpp>
#include <weft/io/file.hpp>
#include <weft/time.hpp>

namespace weft::http {

/// A part of an open file.
struct FilePart {
  /// The part without its first `skipped` bytes.
  Flow<Bytes> chunks(std::uint64_t skipped = 0) const {
    return file.chunks({offset + skipped, length - skipped, std::size_t{128} * 1024});
  }

  fs::File file;
  std::uint64_t offset;
  std::uint64_t length;
};

/// A streamed body.
struct StreamedBody {
  /// Null unless the response has one.
  static const StreamedBody* of(const Response& response) noexcept;
  static void attach(Response& response, StreamedBody streamed);

  /// With status 200. `type` must be static.
  static Response response(std::string_view type, StreamedBody streamed);

  Flow<Bytes> flow;
  std::optional<std::uint64_t> length;
  Context context;
  std::optional<Delay> keep_alive;    ///< Only an event stream has it.
  std::function<Bytes()> trailers{};  ///< Returns their lines.
  bool flushes_head = false;
  bool long_lived = false;         ///< An HTTP/2 client may keep the stream's window shut for any time.
  std::optional<FilePart> file{};  ///< What the flow reads, for as long as nothing has replaced the flow.
};

}  // namespace weft::http
