#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include <weft/ext/ref.hpp>

namespace weft {

namespace io {
class Buffer;
}

namespace detail {

/// The memory behind `Bytes`.
class Storage {
 public:
  using Destroy = void (*)(Storage&) noexcept;

  explicit Storage(Destroy destroy) noexcept : destroy_(destroy) {}

  void retain() noexcept { references_.add(); }
  void release() noexcept {
    if (references_.drop()) destroy_(*this);
  }

  /// Whether the caller has the only reference, and the memory is of the kind that `destroy` frees.
  bool is_unshared(Destroy destroy) const noexcept { return destroy_ == destroy && references_.unique(); }

 private:
  ext::RefCount references_;
  Destroy destroy_;
};

}  // namespace detail

/// Immutable bytes that copies and slices share, so they are cheap to put into a message. Any thread, also
/// after the runtime has stopped; nothing here waits.
class Bytes {
 public:
  Bytes() = default;

  /// Copies `text`.
  explicit Bytes(std::string_view text);
  explicit Bytes(const char* text) : Bytes(std::string_view(text)) {}

  /// Takes over the string's memory.
  explicit Bytes(std::string&& text);

  Bytes(const Bytes&) = default;
  Bytes(Bytes&& other) noexcept
      : storage_(std::move(other.storage_)), view_(std::exchange(other.view_, "")) {}
  Bytes& operator=(Bytes other) noexcept {
    storage_ = std::move(other.storage_);
    view_ = other.view_;
    return *this;
  }
  ~Bytes() = default;

  const char* data() const noexcept { return view_.data(); }
  std::size_t size() const noexcept { return view_.size(); }
  bool empty() const noexcept { return view_.empty(); }
  const char* begin() const noexcept { return data(); }
  const char* end() const noexcept { return data() + size(); }

  std::string_view view() const noexcept { return view_; }
  operator std::string_view() const noexcept { return view_; }  // NOLINT(google-explicit-constructor)

  /// Up to `count` bytes from `offset`. They keep all of the memory alive. Throws `std::out_of_range`.
  Bytes slice(std::size_t offset, std::size_t count = std::string_view::npos) const {
    return {storage_, view_.substr(offset, count)};
  }

  bool operator==(const Bytes& other) const noexcept { return view_ == other.view_; }
  bool operator==(std::string_view other) const noexcept { return view_ == other; }

 private:
  friend class io::Buffer;

  Bytes(ext::Ref<detail::Storage> storage, std::string_view view) noexcept
      : storage_(std::move(storage)), view_(view) {}

  ext::Ref<detail::Storage> storage_;
  std::string_view view_ = "";  // NOLINT(readability-redundant-string-init): `data` is never null
};

}  // namespace weft
