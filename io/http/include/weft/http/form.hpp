#pragma once

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include <weft/http/detail/fields.hpp>

namespace weft::http {

struct FormOptions {
  /// Past it: 413.
  std::size_t max_fields = 10'000;
};

/// The fields of a form, in their order. They own their memory. Any thread; nothing here waits.
class Form final : private detail::Fields {
 public:
  explicit Form(std::vector<FormField> fields) noexcept : Fields("form field"), fields_(std::move(fields)) {}

  /// As `Request::query<T>(name)`. `T` may be `UploadedFile` too.
  template <class T = std::string>
  T get(std::string_view name) const {
    return detail::get_field<T>(*this, name);
  }

  /// As `Request::query<Struct>()`.
  template <class Struct>
  Struct as(const FieldOptions& options = {}) const {
    return detail::get_struct<Struct>(*this, options);
  }

  auto begin() const noexcept { return fields_.begin(); }
  auto end() const noexcept { return fields_.end(); }

 private:
  void visit(std::string_view name, Visitor visitor) const override;

  std::vector<FormField> fields_;
};

}  // namespace weft::http
