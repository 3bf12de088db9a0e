#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <weft/ext/function_ref.hpp>

#include <weft/io/ext/buffer.hpp>

namespace weft::http::h2 {

/// Filters a client's bytes before nghttp2 sees them. nghttp2 ends the whole connection at once if a head has
/// a field of more than 64 KiB, or has too many frames.
///
/// So a head of several frames is held back until it can be checked. If it is too long, it is withheld, and
/// nghttp2 gets an empty request in its place, so that the stream can be answered. No later head can be
/// decompressed without the withheld one. Later streams are therefore dropped, and the session tells the
/// client to retry them on another connection. Earlier streams go on.
class HeaderBlockGuard {
 public:
  static constexpr std::size_t frame_head_size = 9;
  static constexpr std::size_t longest_frame = std::size_t{16} * 1024;
  static constexpr std::size_t most_frames = 9;
  static constexpr std::size_t most_held = most_frames * (frame_head_size + longest_frame);

  /// Consumes what it can of `input`, and gives `feed` what nghttp2 is to see, until that returns false.
  void pass(io::Buffer& input, ext::FunctionRef<bool(std::string_view)> feed);

  /// The stream whose head is waiting in the input, or zero.
  std::int32_t held() const noexcept { return held_; }

  /// The stream whose head was too long, or zero.
  std::int32_t withheld() const noexcept { return withheld_; }

 private:
  struct Http2FrameHeader;

  bool passes(const Http2FrameHeader& frame) noexcept;

  std::size_t left_ = 24;  ///< The rest of the present frame, or at first of the preface.
  bool drops_ = false;     ///< That rest is dropped.
  std::int32_t held_ = 0;
  std::int32_t withheld_ = 0;
  std::int32_t last_stream_ = 0;  ///< The highest that nghttp2 has been or will be shown.
};

}  // namespace weft::http::h2
