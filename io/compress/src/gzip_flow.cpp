#include <weft/io/gzip_flow.hpp>

#include <weft/io/detail/inflater.hpp>
#include "deflater.hpp"

namespace weft::flow {

Flow<Bytes> compress(Compression format, const Flow<Bytes>& chunks, const CompressOptions& options) {
  const io::Deflater checks_the_level(format, options.level);
  return detail::erased<Bytes>([=](detail::Sink<Bytes> sink) {
    io::Deflater deflater(format, options.level);
    const auto write = [&](std::string_view data, io::Flush flush) {
      Bytes output = deflater.write(data, flush);
      return output.empty() || sink(std::move(output));
    };
    const io::Flush each = options.flush ? io::Flush::sync : io::Flush::none;
    return chunks.run(detail::with_hooks_of(sink, [&](Bytes&& chunk) { return write(chunk, each); })) &&
           write("", io::Flush::finish);
  });
}

Flow<Bytes> decompress(Compression format, const Flow<Bytes>& chunks, const GunzipOptions& options) {
  return detail::erased<Bytes>([=](detail::Sink<Bytes> sink) {
    io::Inflater inflater(format, options.max_size);
    if (!chunks.run(detail::with_hooks_of(sink, [&](Bytes&& chunk) { return inflater.read(chunk, sink); })))
      return false;
    inflater.finish();
    return true;
  });
}

}  // namespace weft::flow
