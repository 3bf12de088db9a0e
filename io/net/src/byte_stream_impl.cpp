#include <weft/io/ext/byte_stream_impl.hpp>

#include <algorithm>
#include <limits>

#include <weft/io/detail/lines.hpp>
#include <weft/offload.hpp>

namespace weft::io {

Bytes ByteStreamImpl::take(std::size_t count) {
  Bytes taken = unread().take_large(count);
  taken_ += count;
  on_taken();
  return taken;
}

void ByteStreamImpl::throw_too_long(const char* what, std::size_t limit) const {
  throw TooLong("read from " + name() + ": " + what + " is longer than " + std::to_string(limit) + " bytes");
}

bool ByteStreamImpl::fill_large(std::size_t count) {
  constexpr std::size_t large = std::size_t{2} << 20;
  // `fill` brings less than this beyond what it is asked for, so the buffer need not grow by itself.
  constexpr std::size_t margin = std::size_t{1} << 20;
  while (count > large) {
    const std::size_t reach = std::max(unread().size() + unread().room(), large + margin) - margin;
    if (count <= reach) break;
    if (!fill(reach)) return false;
    // Room that is never filled takes no memory, so it grows in long steps.
    if (unread().size() < count) enlarge(std::min(count, 8 * unread().size()) + margin);
    if (unread().size() >= count) break;
  }
  return fill(count);
}

void ByteStreamImpl::enlarge(std::size_t capacity) {
  const std::uint64_t start = taken_;
  const Bytes held = unread().peek(unread().size());
  Buffer larger;
  larger.reserve(capacity);  // On the loop, or each pool thread would keep large blocks in its malloc arena.
  blocking([&] { larger.append(held); });
  if (taken_ != start || unread().size() < held.size()) return;  // Another task has read, or closed.
  larger.append(unread().view().substr(held.size()));
  unread().swap(larger);
}

Bytes ByteStreamImpl::read(std::size_t least, std::size_t most) {
  fill_large(least);
  return take(std::min(most, unread().size()));
}

Bytes ByteStreamImpl::read_all(std::size_t limit) {
  if (fill_large(std::min(limit, std::numeric_limits<std::size_t>::max() - 1) + 1))
    throw_too_long("the stream", limit);
  return take(unread().size());
}

template <class TooLong>
std::size_t ByteStreamImpl::scan(std::string_view delimiter, TooLong too_long) {
  // A position in the stream, because another task may take bytes while this one waits.
  std::uint64_t searched = 0;
  for (bool more = fill(1);; more = fill(unread().size() + 1)) {
    const std::string_view text = unread().view();
    const std::size_t found = text.find(delimiter, std::max(searched, taken_) - taken_);
    if (found != std::string_view::npos) return found + delimiter.size();
    if (!more || too_long(text)) return text.size();
    searched = taken_ + text.size() - std::min(text.size(), delimiter.size() - 1);
  }
}

std::optional<Bytes> ByteStreamImpl::read_line(std::size_t limit) {
  const auto too_long = [&](std::string_view raw) { return exceeds(raw, taken_ == 0, limit); };
  const std::size_t size = scan("\n", too_long);
  const std::string_view raw = unread().view().substr(0, size);
  if (too_long(raw)) throw_too_long("a line", limit);
  const bool first = taken_ == 0;
  const Bytes line = take(size);
  if (!line.view().ends_with('\n') && !is_last_line(line, first)) return std::nullopt;
  return Bytes(text_of_line(line, first));  // A slice that the reader kept would keep the whole buffer.
}

Bytes ByteStreamImpl::read_until(std::string_view delimiter, std::size_t limit) {
  const std::size_t size = scan(delimiter, [&](std::string_view text) { return text.size() > limit; });
  if (size > limit) throw_too_long("the text up to the delimiter", limit);
  return take(size);
}

}  // namespace weft::io
