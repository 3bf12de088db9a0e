#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

namespace weft::io {
struct RootDirectory;
}

namespace weft::fs {

/// A path leads outside its `Root`. The code is `std::errc::permission_denied`.
struct OutsideRoot : std::system_error {
  using std::system_error::system_error;
};

/// What the functions in `fs` take: any string, a `std::filesystem::path`, or `root / name`. Any thread;
/// nothing here waits. Text with a NUL byte throws `std::invalid_argument`.
class Path {
 public:
  template <class Text>
    requires std::convertible_to<const Text&, std::string_view> ||
             std::convertible_to<const Text&, std::string>
  Path(const Text& text) : Path(nullptr, std::string(text)) {}  // NOLINT(google-explicit-constructor)

  /// The path of `name` in this directory, beneath the same root if there is one.
  Path operator/(std::string_view name) const;

  /// The directory that holds it, going by the text alone.
  Path parent() const;

  /// The whole path, with that of its root.
  std::string text() const;

 protected:
  Path(std::shared_ptr<const io::RootDirectory> root, std::string text);

 private:
  friend class PathLookup;

  std::shared_ptr<const io::RootDirectory> root_;
  std::string text_;  ///< Relative to the root, if there is one.
};

/// A directory that paths cannot leave, for names that come from outside the program. An operation on
/// `root / name` throws `OutsideRoot` if `name` is absolute, or if `..` or a symbolic link leads out of the
/// directory. An absolute link always counts as leading out. The kernel checks as it resolves the path, so
/// moving things meanwhile does not help.
class Root : public Path {
 public:
  /// Opens the directory, and keeps to it even if it is renamed. Waits; if it is cancelled, nothing stays
  /// open.
  explicit Root(const Path& directory);
};

}  // namespace weft::fs
