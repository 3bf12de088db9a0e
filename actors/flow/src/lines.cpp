#include <weft/io/detail/lines.hpp>

#include <string>

#include <weft/io/lines.hpp>

#include <weft/io/ext/buffer.hpp>

namespace weft {
namespace {

/// One run of `split_lines`. Like a sink, its functions return false when no more is wanted.
class Splitter {
 public:
  Splitter(flow::detail::Sink<Bytes> sink, std::size_t limit) noexcept : sink_(sink), limit_(limit) {}

  bool add(std::string_view chunk) {
    std::size_t start = 0;
    for (std::size_t end = 0; (end = chunk.find('\n', start) + 1) != 0; start = end) {
      const std::string_view raw = chunk.substr(start, end - start);
      if (!(begun_.empty() ? pass(raw) : complete(raw))) return false;
    }
    begun_.append(chunk.substr(start));
    check(begun_.view());
    return true;
  }

  bool finish() { return !io::is_last_line(begun_.view(), passed_ == 0) || complete({}); }

 private:
  void check(std::string_view raw) const {
    if (!io::exceeds(raw, passed_ == 0, limit_)) return;
    throw TooLong("line " + std::to_string(passed_ + 1) + " is longer than " + std::to_string(limit_) +
                  " bytes");
  }

  bool complete(std::string_view rest) {
    begun_.append(rest);
    return pass(begun_.take(begun_.size()));
  }

  /// It passes a copy, because a slice that the reader kept would keep its whole chunk.
  bool pass(std::string_view raw) {
    check(raw);
    const std::string_view text = io::text_of_line(raw, passed_ == 0);
    if (++passed_ % flow::detail::checkpoint_interval == 0) checkpoint();
    // A shorter copy comes from the loop's cache, and a longer one is too large to keep for the next line.
    constexpr std::size_t shortest_reused = 1000;
    constexpr std::size_t longest_reused = std::size_t{64} * 1024;
    if (text.size() <= shortest_reused || text.size() > longest_reused) return sink_(Bytes(text));
    io::Buffer::assign(line_, text);
    return sink_(std::move(line_));
  }

  const flow::detail::Sink<Bytes> sink_;
  const std::size_t limit_;
  io::Buffer begun_;  ///< A line whose end is in a later chunk.
  Bytes line_;        ///< The last long line, unless the reader has taken it.
  std::size_t passed_ = 0;
};

}  // namespace

Flow<Bytes> split_lines(const Flow<Bytes>& chunks, std::size_t limit) {
  return flow::detail::erased<Bytes>([chunks, limit](flow::detail::Sink<Bytes> sink) {
    Splitter splitter(sink, limit);
    return chunks.run([&](const Bytes& chunk) { return splitter.add(chunk); }) && splitter.finish();
  });
}

}  // namespace weft
