#include <weft/io/path.hpp>

#include <fcntl.h>

#include <stdexcept>

#include <weft/offload.hpp>

#include "lookup.hpp"

namespace weft::fs {
namespace {

std::string join(std::string directory, std::string_view name) {
  if (!directory.empty() && !name.empty() && !directory.ends_with('/')) directory += '/';
  return directory.append(name);
}

std::shared_ptr<const io::RootDirectory> open_root(const Path& path) {
  io::FileHandle directory = blocking([&] { return PathLookup(path, "open").open(O_PATH | O_DIRECTORY); });
  return std::make_shared<io::RootDirectory>(std::move(directory), path.text());
}

}  // namespace

Path::Path(std::shared_ptr<const io::RootDirectory> root, std::string text)
    : root_(std::move(root)), text_(std::move(text)) {
  if (const std::size_t nul = text_.find('\0'); nul != std::string::npos) {
    throw std::invalid_argument("a path has a NUL byte after \"" + text_.substr(0, nul) + '"');
  }
}

Path Path::operator/(std::string_view name) const { return {root_, join(text_, name)}; }

Path Path::parent() const {
  const std::size_t name_end = text_.find_last_not_of('/');
  const std::size_t slash = text_.rfind('/', name_end);
  if (slash == std::string::npos) return {root_, root_ ? "" : "."};
  const std::size_t last = text_.find_last_not_of('/', slash);
  return {root_, last == std::string::npos ? "/" : text_.substr(0, last + 1)};
}

std::string Path::text() const { return root_ ? join(root_->name, text_) : text_; }

Root::Root(const Path& directory) : Path(open_root(directory), "") {}

}  // namespace weft::fs
