#include "client/head.hpp"

#include <charconv>
#include <utility>

#include "message/syntax.hpp"

namespace weft::http::client {

void Head::add_line(std::string_view line) {
  size_ += line.size();
  if (complete_) return;
  line = line.substr(0, line.find_last_not_of("\r\n") + 1);
  if (line.empty()) {
    complete_ = status_ >= 200;
    if (!complete_) status_ = 0;
  } else if (status_ == 0) {
    constexpr std::size_t usual_size = 256;
    lines_.clear();
    lines_.reserve(usual_size);
    version_ = line.starts_with("HTTP/2") ? 2 : 1;
    line.remove_prefix(std::min(line.find_first_not_of(' ', line.find(' ')), line.size()));
    std::from_chars(line.data(), line.data() + line.size(), status_);
  } else if (line[0] == ' ' || line[0] == '\t') {
    // A folded line goes on with the field before it.
    if (lines_.empty()) return;
    lines_.resize(lines_.size() - 2);
    lines_ += ' ';
    append(line.substr(std::min(line.find_first_not_of(" \t"), line.size())));
  } else if (const std::size_t colon = line.find(':');
             colon < line.size() && is_token(line.substr(0, colon))) {
    append(line);
  }
}

void Head::append(std::string_view text) {
  if (is_field_value(text)) {
    lines_ += text;
  } else {
    for (const char c : text) lines_ += is_field_value({&c, 1}) ? c : ' ';
  }
  lines_ += "\r\n";
}

void Head::forget_encoding() {
  const std::string all = std::exchange(lines_, {});
  for (const Header field : Headers(all)) {
    if (among(field.name, {"Content-Encoding", "Content-Length"})) continue;
    lines_.append(field.name).append(": ").append(field.value).append("\r\n");
  }
}

}  // namespace weft::http::client
