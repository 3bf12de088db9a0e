// RFC 7578, and the HTML standard's rules for names.
#include "input/multipart.hpp"

#include <cstring>

#include <weft/http/response.hpp>

#include <weft/io/detail/lines.hpp>
#include "message/field_value.hpp"

namespace weft::http {
namespace {

constexpr std::size_t npos = std::string_view::npos;

[[noreturn]] void refuse(const std::string& why) { throw Error(400, "the multipart form " + why); }

/// Unlike `string_view::find`, it takes linear time whatever the client sends.
std::size_t search(std::string_view text, std::string_view needle, std::size_t from) noexcept {
  const void* found = memmem(text.data() + from, text.size() - from, needle.data(), needle.size());
  return found != nullptr ? static_cast<const char*>(found) - text.data() : npos;
}

/// Browsers escape these three characters in a name, and nothing else: not even "%".
std::string unescape_name(std::string_view name) {
  std::string text;
  while (!name.empty()) {
    const std::optional<char> byte = escaped_byte(name);
    const bool escaped = byte == '"' || byte == '\r' || byte == '\n';
    text += escaped ? *byte : name[0];
    name.remove_prefix(escaped ? 3 : 1);
  }
  return text;
}

/// So that a handler which joins it to a folder stays in that folder.
std::string base_name(std::string path) {
  path.erase(0, path.find_last_of(std::string_view("/\\\0", 3)) + 1);
  return path == "." || path == ".." ? "" : path;
}

/// .NET and some others write a name that is not ASCII as in RFC 8187, with or without a plain one beside it.
std::optional<std::string> filename_in(std::string_view disposition) {
  if (const std::optional<std::string> extended = find_value_parameter(disposition, "filename*")) {
    std::string_view text = *extended;
    const std::string_view charset = cut(text, '\'');
    cut(text, '\'');  // The language.
    if (equal_ignoring_case(charset, "UTF-8")) return base_name(percent_decode(text, '+'));
  }
  const std::optional<std::string> plain = find_value_parameter(disposition, "filename");
  return plain ? std::optional(base_name(unescape_name(*plain))) : std::nullopt;
}

FormField parse_part(const Bytes& part) {
  constexpr std::size_t max_head_size = std::size_t{16} * 1024;
  const std::string_view start = part.view().substr(0, max_head_size);
  std::string_view rest = start;
  std::string_view disposition;
  FormField field;
  while (!rest.empty() || start.size() < part.size()) {
    if (rest.find('\n') == npos) refuse("has a part whose headers do not end");
    std::string_view line = cut(rest, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty()) break;
    const std::string_view name = cut(line, ':');
    if (equal_ignoring_case(name, "Content-Disposition")) disposition = line;
    if (equal_ignoring_case(name, "Content-Type")) field.content_type = trim(line);
  }
  const std::optional<std::string> name = find_value_parameter(disposition, "name");
  if (!name) refuse("has a part with no name");
  field.name = unescape_name(*name);
  field.filename = filename_in(disposition);
  field.value = part.slice(start.size() - rest.size());
  return field;
}

/// The delimiter lines of one body.
class Delimiters {
 public:
  Delimiters(std::string_view text, std::string_view boundary)
      : text_(text), delimiter_("--" + std::string(boundary)) {
    // A body that was written in an editor may have bare line feeds. Its first delimiter tells.
    const std::size_t size = delimiter_.size();
    const std::size_t first = search(text, delimiter_, 0);
    if (first != npos && text.substr(first + size).starts_with('\n')) line_break_ = "\n";
    delimiter_.insert(0, line_break_);
    // The first needs no line break before it.
    const bool leads = first == 0 || (first == 3 && text.starts_with(io::byte_order_mark));
    if (!leads || !ends_line(first + size)) next();
  }

  bool is_last() const noexcept { return is_last_; }
  std::size_t end() const noexcept { return end_; }

  /// Goes on to the next one, and returns where it begins.
  std::size_t next() {
    for (std::size_t at = end_; (at = search(text_, delimiter_, at)) != npos; ++at) {
      if (ends_line(at + delimiter_.size())) return at;
    }
    refuse("ends before its last boundary");
  }

 private:
  /// Otherwise the boundary is only the start of a line of content.
  bool ends_line(std::size_t at) noexcept {
    is_last_ = text_.substr(at).starts_with("--");
    at = std::min(text_.find_first_not_of(" \t", is_last_ ? at + 2 : at), text_.size());
    if (is_last_) return at == text_.size() || text_[at] == '\r' || text_[at] == '\n';
    if (!text_.substr(at).starts_with(line_break_)) return false;
    end_ = at + line_break_.size();
    return true;
  }

  std::string_view text_;
  std::string_view line_break_ = "\r\n";
  std::string delimiter_;
  std::size_t end_ = 0;
  bool is_last_ = false;
};

}  // namespace

std::vector<FormField> parse_multipart(const Bytes& body, std::string_view boundary, std::size_t limit) {
  if (boundary.empty() || boundary.size() > 256) refuse("has no valid boundary in its Content-Type");
  std::vector<FormField> fields;
  for (Delimiters delimiters(body, boundary); !delimiters.is_last() && fields.size() < limit;) {
    const std::size_t begin = delimiters.end();
    fields.push_back(parse_part(body.slice(begin, delimiters.next() - begin)));
  }
  return fields;
}

}  // namespace weft::http
