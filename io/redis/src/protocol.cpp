#include "protocol.hpp"

#include <hiredis/hiredis.h>

#include <algorithm>
#include <new>
#include <stdexcept>

namespace weft::redis {
namespace detail {
namespace {

/// `name` has only capital letters.
bool is(const Word& word, std::string_view name) noexcept {
  return std::ranges::equal(word.text(), name, {}, [](char c) { return c & ~0x20; });
}

template <class... Names>
bool is_any(const Word& word, const Names&... names) noexcept {
  return (is(word, {names, sizeof names - 1}) || ...);
}

Effects effects_of(Words words) {
  if (words.empty()) throw std::invalid_argument("a Redis command needs a name");
  const Word& name = words[0];
  if (name.text().size() < 4) return {};
  if (is_any(name, "BLPOP", "BRPOP", "BLMOVE", "BLMPOP", "BRPOPLPUSH", "BZPOPMIN", "BZPOPMAX", "BZMPOP"))
    return {.blocks = true};
  if (is_any(name, "LPOP", "RPOP", "LMPOP", "SPOP", "ZPOPMIN", "ZPOPMAX", "ZMPOP", "GETDEL", "GETSET"))
    return {.takes = true};
  if (is_any(name, "XREAD", "XREADGROUP")) {
    return {.blocks = std::ranges::any_of(words, [](const Word& word) { return is(word, "BLOCK"); }),
            .takes = is(name, "XREADGROUP")};
  }
  if (is_any(name, "WAIT", "WAITAOF")) return {.blocks = true, .depends = true};
  if (is_any(name, "WATCH", "UNWATCH")) return {.depends = true, .watches = true};
  constexpr Effects lasting{.depends = true, .changes = true};
  if (is_any(name, "MULTI", "EXEC", "DISCARD", "SELECT", "AUTH", "RESET", "QUIT", "READONLY", "READWRITE"))
    return lasting;
  const auto is_pair = [&](std::string_view first, const auto&... second) {
    return is(name, first) && words.size() > 1 && is_any(words[1], second...);
  };
  // After these, replies no longer match commands one to one.
  if (is_any(name, "SUBSCRIBE", "PSUBSCRIBE", "SSUBSCRIBE", "UNSUBSCRIBE", "PUNSUBSCRIBE", "SUNSUBSCRIBE"))
    throw std::invalid_argument("use redis::Client::subscribe in place of " + std::string(name.text()));
  if (is_any(name, "MONITOR", "SYNC", "PSYNC", "REPLCONF", "HELLO") || is_pair("CLIENT", "REPLY") ||
      is_pair("SCRIPT", "DEBUG")) {
    throw std::invalid_argument("this use of " + std::string(name.text()) + " would change the protocol");
  }
  return is_pair("CLIENT", "TRACKING", "CACHING") ? lasting : Effects();
}

constexpr std::size_t most_header = 23;

std::size_t most_size(Words words) noexcept {
  std::size_t size = most_header;
  for (const Word& word : words) size += most_header + word.text().size() + 2;
  return size;
}

char* end_line(char* out) noexcept { return std::copy_n("\r\n", 2, out); }

char* write_header(char* out, char type, std::size_t size) noexcept {
  *out = type;
  return end_line(std::to_chars(out + 1, out + most_header, size).ptr);
}

/// Returns how many bytes it has written.
std::size_t encode(Words words, char* start) noexcept {
  char* out = write_header(start, '*', words.size());
  for (const Word& word : words)
    out = end_line(std::ranges::copy(word.text(), write_header(out, '$', word.text().size())).out);
  return out - start;
}

/// Makes the next part of a reply. Null tells hiredis that memory has run out.
void* add_part(const redisReadTask* task, Reply::Kind kind, std::string_view text = {},
               std::int64_t integer = 0) noexcept try {
  Reply& part = task->parent != nullptr ? static_cast<Reply*>(task->parent->obj)->elements.emplace_back()
                                        : *static_cast<Reply*>(task->privdata);
  part.kind = kind;
  part.integer = integer;
  part.text.assign(text);
  part.elements.clear();
  return &part;
} catch (const std::bad_alloc&) {
  return nullptr;
}

redisReplyObjectFunctions* builders() {
  static redisReplyObjectFunctions functions = [] {
    redisReplyObjectFunctions made{};
    made.createString = [](const redisReadTask* task, char* text, std::size_t size) {
      const Reply::Kind kind = task->type == REDIS_REPLY_ERROR    ? Reply::Kind::error
                               : task->type == REDIS_REPLY_STATUS ? Reply::Kind::status
                                                                  : Reply::Kind::string;
      return add_part(task, kind, {text, size});
    };
    made.createArray = [](const redisReadTask* task, auto) { return add_part(task, Reply::Kind::array); };
    made.createInteger = [](const redisReadTask* task, long long value) {
      return add_part(task, Reply::Kind::integer, {}, value);
    };
    made.createNil = [](const redisReadTask* task) { return add_part(task, Reply::Kind::nil); };
    made.freeObject = [](void*) {};
    return made;
  }();
  return &functions;
}

}  // namespace

void append_command(std::string& encoded, Words words) {
  const std::size_t before = encoded.size();
  encoded.resize(before + most_size(words));
  encoded.resize(before + encode(words, encoded.data() + before));
}

Request::Request(Words its_words) : words(its_words), effects(effects_of(words)) {}

Request::Request(const Pipeline& commands, bool is_atomic) noexcept
    : encoded(commands.encoded_),
      atomic(is_atomic),
      replies(commands.size_ + (atomic ? 2 : 0)),
      effects(commands.effects_) {}

void Request::write_to(io::OutputQueue& output) const {
  if (!words.empty()) return output.commit(encode(words, output.reserve(most_size(words))));
  constexpr std::string_view multi = "*1\r\n$5\r\nMULTI\r\n";
  constexpr std::string_view exec = "*1\r\n$4\r\nEXEC\r\n";
  output.reserve(multi.size() + encoded.size() + exec.size());  // So that no copy fails half-way.
  if (atomic) output.copy(multi);
  output.copy(encoded);
  if (atomic) output.copy(exec);
}

Reader::Reader(std::size_t max_reply)
    : reader_(redisReaderCreateWithFunctions(builders()), redisReaderFree), max_reply_(max_reply) {
  if (!reader_) throw std::bad_alloc();
  reader_->privdata = &reply_;
}

Reply* Reader::next(io::Buffer& input) {
  for (;;) {
    void* whole = nullptr;
    if (redisReaderGetReply(reader_.get(), &whole) != REDIS_OK)
      throw Error(std::string("LOST cannot read a reply: ") + reader_->errstr);
    if (whole != nullptr) {
      fed_ = 0;
      return &reply_;
    }
    if (fed_ > max_reply_)
      throw Error("LOST a reply has more than max_reply, " + std::to_string(max_reply_) + " bytes");
    if (input.empty()) return nullptr;
    // In small pieces, because hiredis moves all that it holds after each kilobyte of replies.
    const std::size_t piece = std::min<std::size_t>(input.size(), 4096);
    const std::string_view bytes = input.view().substr(0, piece);
    redisReaderFeed(reader_.get(), bytes.data(), bytes.size());
    input.consume(piece);
    fed_ += piece;
  }
}

}  // namespace detail

void Pipeline::add_words(detail::Words words) {
  const detail::Effects effects = detail::effects_of(words);
  detail::append_command(encoded_, words);
  effects_ |= effects;
  ++size_;
}

}  // namespace weft::redis
