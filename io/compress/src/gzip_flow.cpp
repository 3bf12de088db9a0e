#include <weft/io/gzip_flow.hpp>

#include <weft/io/detail/decoder.hpp>
#include "encoder.hpp"

namespace weft::flow {

Flow<Bytes> compress(Compression format, const Flow<Bytes>& chunks, const CompressOptions& options) {
  const auto checks_the_level = io::make_encoder(format, options.level);
  return detail::erased<Bytes>([=](detail::Sink<Bytes> sink) {
    const auto encoder = io::make_encoder(format, options.level);
    const auto write = [&](std::string_view data, io::Flush flush) {
      Bytes output = encoder->write(data, flush);
      return output.empty() || sink(std::move(output));
    };
    const io::Flush each = options.flush ? io::Flush::sync : io::Flush::none;
    return chunks.run(detail::with_hooks_of(sink, [&](Bytes&& chunk) { return write(chunk, each); })) &&
           write("", io::Flush::finish);
  });
}

Flow<Bytes> decompress(Compression format, const Flow<Bytes>& chunks, const GunzipOptions& options) {
  return detail::erased<Bytes>([=](detail::Sink<Bytes> sink) {
    const auto decoder = io::make_decoder(format, options.max_size);
    if (!chunks.run(detail::with_hooks_of(sink, [&](Bytes&& chunk) { return decoder->read(chunk, sink); })))
      return false;
    decoder->finish();
    return true;
  });
}

}  // namespace weft::flow
