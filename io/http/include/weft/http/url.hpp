#pragma once

#include <string>
#include <string_view>

namespace weft::http {

/// An absolute http or https URL. It is read as browsers read one: blanks around it and line breaks in it are
/// dropped, other spaces and non-ASCII text are escaped, and "." and ".." are resolved. Those two are refused
/// if they are escaped, since servers disagree on what that means. It keeps no fragment. Any thread; nothing
/// here waits.
class Url {
 public:
  // NOLINTBEGIN(google-explicit-constructor): text stands wherever a URL does
  /// Throws `std::invalid_argument`.
  Url(std::string_view text);
  Url(const char* text) : Url(std::string_view(text)) {}
  Url(const std::string& text) : Url(std::string_view(text)) {}
  // NOLINTEND(google-explicit-constructor)

  /// Where a link on this page leads. Throws `std::invalid_argument` if that is no http or https URL.
  Url resolve(std::string_view link) const;

  /// With one more query parameter, escaped.
  Url with_query(std::string_view name, std::string_view value) const;

  /// Without the user and the password, so it is fit for a log.
  const std::string& text() const noexcept { return text_; }

  /// "https://example.com:8443", in lower case and without a default port.
  std::string_view origin() const noexcept { return std::string_view(text_).substr(0, path_at_); }

  /// The origin without its scheme.
  std::string_view authority() const noexcept { return origin().substr(secure() ? 8 : 7); }

  /// Both are still escaped. The path starts with "/", and the query comes without its "?".
  std::string_view path() const noexcept;
  std::string_view query() const noexcept;

  bool secure() const noexcept { return text_.starts_with("https"); }

  /// "user:password" as it stood in the URL, or empty.
  const std::string& credentials() const noexcept { return credentials_; }

  bool operator==(const Url&) const = default;

 private:
  std::string text_;
  std::string credentials_;
  std::size_t path_at_ = 0;
};

/// `text` with a %XX for each byte but letters, digits and "-._~": fit for a part of a path or of a query.
std::string escape(std::string_view text);

}  // namespace weft::http
