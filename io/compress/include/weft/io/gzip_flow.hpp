// Compression of flows, in bounded memory. Each run has its own state, reads nothing ahead, and `offload`s
// all but small steps. No chunk that comes out is empty. Putting a flow together never waits; any thread.
#pragma once

#include <weft/flow/flow.hpp>
#include <weft/io/gzip.hpp>

namespace weft::flow {

struct CompressOptions {
  /// As for `weft::compress`.
  int level = 6;
  /// Whether the receiver must be able to decode each chunk as soon as it has been given, as with events.
  /// Otherwise up to 1 MiB is held back, which is faster and makes the output smaller.
  bool flush = false;
};

/// One stream or gzip member of all the chunks. If they fail it stays unfinished, so that no reader takes it
/// for whole. Throws `std::invalid_argument` for a level that does not exist.
Flow<Bytes> compress(Compression format, const Flow<Bytes>& chunks, const CompressOptions& options = {});

/// Fails as `weft::decompress` does. The checksum comes last, so trust the chunks only once the flow has
/// ended.
Flow<Bytes> decompress(Compression format, const Flow<Bytes>& chunks, const GunzipOptions& options = {});

inline Flow<Bytes> gzip(const Flow<Bytes>& chunks, const CompressOptions& options = {}) {
  return compress(Compression::gzip, chunks, options);
}

inline Flow<Bytes> gunzip(const Flow<Bytes>& chunks, const GunzipOptions& options = {}) {
  return decompress(Compression::gzip, chunks, options);
}

}  // namespace weft::flow
