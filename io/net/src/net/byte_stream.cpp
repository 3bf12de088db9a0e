#include <limits>
#include <memory>
#include <stdexcept>

#include <weft/flow/flow.hpp>
#include <weft/io/byte_stream.hpp>

#include "net/conduit.hpp"

namespace weft {
namespace {

/// The items that `next` reads, through a handle of the flow's own.
template <class Next>
Flow<Bytes> flow_of(io::Conduit& conduit, Next next) {
  conduit.add_handle();
  ByteStream own(&conduit);
  return flow::detail::erased<Bytes>([stream = std::move(own), next](flow::detail::Sink<Bytes> sink) {
    for (;;) {
      std::optional<Bytes> item = next(stream);
      if (!item) return true;
      if (!sink(std::move(*item))) return false;
    }
  });
}

}  // namespace

using io::Conduit;

ByteStream::ByteStream(Conduit* conduit) noexcept : Handle(conduit) {}

Conduit& ByteStream::conduit() const { return static_cast<Conduit&>(resident()); }

Bytes ByteStream::read() const {
  return at_home(conduit(), &Conduit::read, std::size_t{1}, std::numeric_limits<std::size_t>::max());
}

std::size_t ByteStream::read(std::span<char> buffer) const {
  if (buffer.empty()) throw std::invalid_argument("read was given an empty buffer");
  const Bytes taken = at_home(conduit(), &Conduit::read, std::size_t{1}, buffer.size());
  return taken.view().copy(buffer.data(), buffer.size());
}

Bytes ByteStream::read_exactly(std::size_t count) const {
  return at_home(conduit(), &Conduit::read, count, count);
}

Bytes ByteStream::read_all(std::size_t limit) const { return at_home(conduit(), &Conduit::read_all, limit); }

std::optional<Bytes> ByteStream::read_line(std::size_t limit) const {
  return at_home(conduit(), &Conduit::read_line, limit);
}

Bytes ByteStream::read_until(std::string_view delimiter, std::size_t limit) const {
  if (delimiter.empty()) throw std::invalid_argument("read_until was given an empty delimiter");
  return at_home(conduit(), &Conduit::read_until, delimiter, limit);
}

Flow<Bytes> ByteStream::chunks() const {
  return flow_of(conduit(), [](const ByteStream& stream) {
    Bytes chunk = stream.read();
    return chunk.empty() ? std::nullopt : std::optional(std::move(chunk));
  });
}

Flow<Bytes> ByteStream::lines(std::size_t limit) const {
  return flow_of(conduit(), [limit](const ByteStream& stream) { return stream.read_line(limit); });
}

void ByteStream::write(std::string_view data) const { at_home(conduit(), &Conduit::write, data); }
void ByteStream::write_shared(const Bytes& data) const { at_home(conduit(), &Conduit::write_shared, data); }
void ByteStream::flush() const { at_home(conduit(), &Conduit::flush); }
void ByteStream::shutdown() const { at_home(conduit(), &Conduit::shutdown); }
void ByteStream::close() const { at_home(conduit(), &Conduit::close); }

}  // namespace weft
