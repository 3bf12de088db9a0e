// Commands and replies in RESP2.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <weft/io/ext/output_queue.hpp>
#include <weft/redis/pipeline.hpp>
#include <weft/redis/reply.hpp>

struct redisReader;

namespace weft::redis::detail {

void append_command(std::string& encoded, Words words);

/// What one call sends, in one piece. It borrows from the caller.
struct Request {
  /// Throws `std::invalid_argument` for what no connection of a client can take.
  explicit Request(Words its_words);
  explicit Request(const Pipeline& commands, bool is_atomic = false) noexcept;

  void write_to(io::OutputQueue& output) const;

  Words words;  ///< Of a single command.
  std::string_view encoded;
  bool atomic = false;  ///< Between MULTI and EXEC.
  std::size_t replies = 1;
  Effects effects;
};

/// hiredis' parser, which here builds each `Reply` directly.
class Reader {
 public:
  explicit Reader(std::size_t max_reply);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  /// The next reply, for which it takes what it needs of `input`, or null. The reply lasts until the next
  /// call. Throws `Error` for bad input.
  Reply* next(io::Buffer& input);

 private:
  const std::unique_ptr<redisReader, void (*)(redisReader*)> reader_;
  const std::size_t max_reply_;
  std::size_t fed_ = 0;  ///< Since the last reply.
  Reply reply_;
};

}  // namespace weft::redis::detail
