// The kernel is only ever asked for one name in a directory that is open already, and never to follow a link
// or a "..". So a link that appears in the middle of the walk can make it fail, but cannot lead it outside.
#include "beneath.hpp"

#include <fcntl.h>

#include <algorithm>
#include <climits>
#include <vector>

namespace weft::io {
namespace {

Fd refuse(int error) noexcept {
  errno = error;
  return {};
}

/// Removes the first name from `path`, and leaves the slashes after it. A path of slashes alone gives ".".
std::string take_name(std::string& path) {
  const std::size_t start = std::min(path.find_first_not_of('/'), path.size());
  const std::size_t end = std::min(path.find('/', start), path.size());
  std::string name = start == end ? "." : path.substr(start, end - start);
  path.erase(0, end);
  return name;
}

}  // namespace

std::string link_target(int directory, const std::string& name) {
  std::string target(PATH_MAX, '\0');
  target.resize(std::max<ssize_t>(readlinkat(directory, name.c_str(), target.data(), target.size()), 0));
  return target;
}

Fd open_beneath(int root, std::string path, int flags, unsigned permissions) {
  if (path.size() >= PATH_MAX) return refuse(ENAMETOOLONG);
  if (path.starts_with('/')) return refuse(EXDEV);
  const bool creates = (flags & O_CREAT) != 0;
  const bool follows_last = (flags & O_NOFOLLOW) == 0 && (!creates || (flags & O_EXCL) == 0);
  std::vector<Fd> entered;
  for (int links = 0;;) {
    const int here = entered.empty() ? root : entered.back().get();
    const std::string name = take_name(path);
    const bool last = path.empty();
    if (name == "..") {
      if (entered.empty()) return refuse(EXDEV);
      entered.pop_back();
      continue;
    }
    if (name == "." && !last) continue;
    if (creates && !last && path.find_first_not_of('/') == std::string::npos) return refuse(EISDIR);
    if (const std::string target = !last || follows_last ? link_target(here, name) : ""; !target.empty()) {
      if (++links > most_links) return refuse(ELOOP);
      if (target.starts_with('/')) return refuse(EXDEV);
      path.insert(0, target);
      continue;
    }
    Fd fd(openat(here, name.c_str(), O_NOFOLLOW | (last ? flags : O_PATH | O_DIRECTORY | O_CLOEXEC),
                 permissions));
    if (last || !fd) return fd;
    entered.push_back(std::move(fd));
  }
}

}  // namespace weft::io
