#include <limits>
#include <memory>
#include <stdexcept>

#include <weft/flow/flow.hpp>
#include <weft/io/byte_stream.hpp>
#include <weft/io/ext/byte_stream_impl.hpp>

namespace weft {
namespace {

/// The items that `next` reads, through a handle of the flow's own.
template <class Next>
Flow<Bytes> flow_of(io::ByteStreamImpl& impl, Next next) {
  impl.add_handle();
  ByteStream own(&impl);
  return flow::detail::erased<Bytes>([stream = std::move(own), next](flow::detail::Sink<Bytes> sink) {
    for (;;) {
      std::optional<Bytes> item = next(stream);
      if (!item) return true;
      if (!sink(std::move(*item))) return false;
    }
  });
}

}  // namespace

using io::ByteStreamImpl;

ByteStream::ByteStream(ByteStreamImpl* impl) noexcept : Handle(impl) {}

ByteStreamImpl& ByteStream::impl() const { return static_cast<ByteStreamImpl&>(object()); }

Bytes ByteStream::read() const {
  return on_home_loop(impl(), &ByteStreamImpl::read, std::size_t{1}, std::numeric_limits<std::size_t>::max());
}

std::size_t ByteStream::read(std::span<char> buffer) const {
  if (buffer.empty()) throw std::invalid_argument("read was given an empty buffer");
  const Bytes taken = on_home_loop(impl(), &ByteStreamImpl::read, std::size_t{1}, buffer.size());
  return taken.view().copy(buffer.data(), buffer.size());
}

Bytes ByteStream::read_exactly(std::size_t count) const {
  return on_home_loop(impl(), &ByteStreamImpl::read, count, count);
}

Bytes ByteStream::read_all(std::size_t limit) const {
  return on_home_loop(impl(), &ByteStreamImpl::read_all, limit);
}

std::optional<Bytes> ByteStream::read_line(std::size_t limit) const {
  return on_home_loop(impl(), &ByteStreamImpl::read_line, limit);
}

Bytes ByteStream::read_until(std::string_view delimiter, std::size_t limit) const {
  if (delimiter.empty()) throw std::invalid_argument("read_until was given an empty delimiter");
  return on_home_loop(impl(), &ByteStreamImpl::read_until, delimiter, limit);
}

Flow<Bytes> ByteStream::chunks() const {
  return flow_of(impl(), [](const ByteStream& stream) {
    Bytes chunk = stream.read();
    return chunk.empty() ? std::nullopt : std::optional(std::move(chunk));
  });
}

Flow<Bytes> ByteStream::lines(std::size_t limit) const {
  return flow_of(impl(), [limit](const ByteStream& stream) { return stream.read_line(limit); });
}

void ByteStream::write(std::string_view data) const { on_home_loop(impl(), &ByteStreamImpl::write, data); }
void ByteStream::write_shared(const Bytes& data) const {
  on_home_loop(impl(), &ByteStreamImpl::write_shared, data);
}
void ByteStream::flush() const { on_home_loop(impl(), &ByteStreamImpl::flush); }
void ByteStream::shutdown() const { on_home_loop(impl(), &ByteStreamImpl::shutdown); }
void ByteStream::close() const { on_home_loop(impl(), &ByteStreamImpl::close); }

}  // namespace weft
