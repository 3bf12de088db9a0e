// Where a page is saved. "/docs/intro.html" keeps its name. Any other name gets an "@" and a hash, which tell
// apart what it has lost. Files have a dot and folders have none, so "/a" and "/a/b" can both be saved.
#include <algorithm>
#include <cctype>

#include <weft/io/crypto.hpp>

#include "spider.hpp"

namespace spider {
namespace {

constexpr std::size_t longest_name = 100;
constexpr std::size_t longest_folder = 500;

/// Short, not hidden, and with nothing that means something to a file system or a shell.
std::string tame(std::string_view text, bool with_dots) {
  std::string name(text.substr(0, longest_name));
  for (char& c : name) {
    const bool first = &c == name.data();
    const bool plain = std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '%' || c == '=' ||
                       (!first && (c == '-' || (c == '.' && with_dots)));
    if (!plain) c = '_';
  }
  return name;
}

std::string mark(std::string_view text) { return '@' + weft::sha256(text).hex().substr(0, 16); }

}  // namespace

std::string file_for(const Url& url, bool is_html) {
  std::string origin =
      (url.secure() ? "https+" : "http+") + std::string(url.authority().substr(0, longest_name));
  std::ranges::replace(origin, ':', '+');
  std::string folder = origin + (url.authority().size() > longest_name ? mark(url.origin()) : "") + '/';

  std::string_view rest = url.path().substr(1);
  for (std::size_t end = 0; (end = rest.find('/')) < rest.size() && folder.size() < longest_folder;) {
    const std::string_view segment = rest.substr(0, end);
    const std::string name = tame(segment, false);
    folder += name + (name == segment && !name.empty() ? "" : mark(segment)) + '/';
    rest.remove_prefix(end + 1);
  }

  const std::string name = tame(rest, true);
  const std::size_t dot = name.rfind('.');
  if (name == rest && dot != std::string::npos && url.query().empty()) return folder + name;
  const std::string ending = is_html ? ".html" : dot != std::string::npos ? name.substr(dot, 10) : ".bin";
  const std::string query = url.query().empty() ? "" : '_' + tame(url.query(), false);
  return folder + (name.empty() ? "index" : name.substr(0, dot)) + query + mark(url.text()) + ending;
}

}  // namespace spider
