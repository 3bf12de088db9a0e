// What the server and the client share in their use of nghttp2.
#pragma once

#include <nghttp2/nghttp2.h>

#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>

#include <weft/io/ext/output_queue.hpp>

#include "message/syntax.hpp"

namespace weft::http::h2 {

inline constexpr std::size_t frame_head_size = 9;

/// Throws if `result` is one of nghttp2's errors.
inline void check(std::int64_t result) {
  if (result == NGHTTP2_ERR_NOMEM) throw std::bad_alloc();
  if (result < 0)
    throw std::runtime_error(std::string("nghttp2: ") + nghttp2_strerror(static_cast<int>(result)));
}

template <class T>
std::unique_ptr<T, void (*)(T*)> make(int (*create)(T**), void (*destroy)(T*)) {
  T* made = nullptr;
  check(create(&made));
  return {made, destroy};
}

/// For a session that reopens its windows itself.
inline auto make_options() {
  auto option = make(&nghttp2_option_new, &nghttp2_option_del);
  nghttp2_option_set_no_auto_window_update(option.get(), 1);
  nghttp2_option_set_no_closed_streams(option.get(), 1);
  // A longer head would be dropped in silence.
  nghttp2_option_set_max_send_header_block_length(option.get(), INT32_MAX);
  return option;
}

/// For a new session. Any thread.
nghttp2_mem* pooled_allocator() noexcept;

struct Nghttp2Deleter {
  void operator()(nghttp2_session* nghttp2) const noexcept { nghttp2_session_del(nghttp2); }
};

inline std::string_view text_of(const std::uint8_t* data, std::size_t size) noexcept {
  return {reinterpret_cast<const char*>(data), size};
}

/// nghttp2 copies it, and puts the name in lower case.
inline nghttp2_nv field_of(std::string_view name, std::string_view value, std::uint8_t flags = 0) noexcept {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), flags};
}

/// HTTP/2 forbids these.
inline bool is_about_connection(std::string_view name) noexcept {
  const auto is = [name](std::string_view other) { return equal_ignoring_case(name, other); };
  return is("connection") || is("keep-alive") || is("proxy-connection") || is("te") || is("upgrade");
}

/// Moves the next frame that nghttp2 has to `output`. False if there is none for now.
inline bool write_frame(nghttp2_session* nghttp2, io::OutputQueue& output) {
  const std::uint8_t* frame = nullptr;
  const ssize_t size = nghttp2_session_mem_send(nghttp2, &frame);
  check(size);
  output.copy(text_of(frame, size));
  return size > 0;
}

}  // namespace weft::http::h2
