// What a client sends in a path, a query or a form, by name.
#include <weft/http/request.hpp>
#include <weft/http/response.hpp>

#include <weft/io/detail/lines.hpp>
#include <weft/io/detail/utf8.hpp>
#include <weft/io/detail/work.hpp>
#include "input/multipart.hpp"
#include "message/field_value.hpp"
#include "message/limits.hpp"
#include "routing/pattern.hpp"

namespace weft::http {
namespace {

/// PHP, jQuery and axios write a list as "tag[]=a&tag[]=b".
bool is_called(std::string_view key, std::string_view name) noexcept {
  return key.starts_with(name) && (key.size() == name.size() || key.substr(name.size()) == "[]");
}

/// `text` itself if it has no escape, or else a view of `room`.
std::string_view decode(std::string_view text, std::string& room) {
  if (std::ranges::none_of(text, [](char c) { return c == '%' || c == '+'; })) return text;
  return room = percent_decode(text, ' ');
}

std::vector<FormField> parse_urlencoded(std::string_view text, std::size_t limit) {
  // As `curl --data-binary` sends a file from an editor.
  if (text.starts_with(io::byte_order_mark)) text.remove_prefix(3);
  while (text.ends_with('\n') || text.ends_with('\r')) text.remove_suffix(1);
  std::vector<FormField> fields;
  while (!text.empty() && fields.size() < limit) {
    std::string_view pair = cut(text, '&');
    if (pair.empty()) continue;
    std::string name = percent_decode(cut(pair, '='), ' ');
    fields.push_back({std::move(name), Bytes(percent_decode(pair, ' '))});
  }
  return fields;
}

/// The request's media type, without its parameters.
std::string_view body_type(const Request& request) {
  const std::string_view coding = request.header("Content-Encoding").value_or("");
  if (!coding.empty() && !equal_ignoring_case(coding, "identity")) {
    throw Error(415, "the body must have no Content-Encoding");
  }
  return without_parameters(request.header("Content-Type").value_or(""));
}

}  // namespace

namespace detail {

void Input::refuse(std::string_view why) const {
  throw Error(400, std::string(noun) + " \"" + std::string(name) + "\" " + std::string(why));
}

void Input::refuse_integer(long long lowest, unsigned long long highest) const {
  const std::string_view digits = numeral().substr(numeral().starts_with('-') ? 1 : 0);
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) {
    refuse("must be an integer");
  }
  refuse("must be from " + std::to_string(lowest) + " to " + std::to_string(highest));
}

void Input::refuse_choice(std::span<const std::string_view> choices) const {
  std::string why = "must be one of";
  for (const std::string_view& choice : choices)
    why.append(&choice == choices.data() ? " " : ", ").append(choice);
  refuse(why);
}

std::string_view Input::numeral() const noexcept {
  const std::string_view trimmed = trim(text);
  return trimmed.starts_with('+') && !trimmed.starts_with("+-") ? trimmed.substr(1) : trimmed;
}

std::string_view Input::utf8() const {
  if (!io::is_utf8(text)) refuse("is not UTF-8");
  return text;
}

bool Input::boolean() const {
  const auto is = [word = trim(text)](std::string_view other) { return equal_ignoring_case(word, other); };
  if (is("true") || is("on") || is("1") || is("yes")) return true;
  if (is("false") || is("off") || is("0") || is("no")) return false;
  refuse("must be true or false");
}

UploadedFile Input::file() const {
  if (field == nullptr || !field->filename) refuse("must be a file, sent as multipart/form-data");
  return {*field->filename, field->content_type, field->value};
}

void QueryFields::visit(std::string_view name, Visitor visitor) const {
  std::string room;
  for (std::string_view rest = text_; !rest.empty();) {
    std::string_view pair = cut(rest, '&');
    if (is_called(decode(cut(pair, '='), room), name) && !visitor({noun, name, decode(pair, room)})) return;
  }
}

void PathFields::visit(std::string_view name, Visitor visitor) const {
  visitor({noun, name, request_.param(name)});
}

}  // namespace detail

void Form::visit(std::string_view name, Visitor visitor) const {
  for (const FormField& field : fields_) {
    if (is_called(field.name, name) && !visitor({noun, name, field.value, &field})) return;
  }
}

std::string_view Request::param(std::string_view name) const {
  const std::string_view segmented = segmented_path();
  if (const std::optional<std::string_view> found = find_parameter(route(), segmented, name)) {
    return {path_.data() + (found->data() - segmented.data()), found->size()};
  }
  throw std::logic_error("the route \"" + std::string(route()) + "\" has no parameter " + std::string(name));
}

std::optional<std::string> Request::query(std::string_view name) const {
  std::optional<std::string> first;
  detail::QueryFields(query_).visit(name, [&](const detail::Input& input) {
    first = input.text;
    return false;
  });
  return first;
}

Form Request::form(const FormOptions& options) const {
  const std::string_view type = body_type(*this);
  const bool is_multipart = equal_ignoring_case(type, "multipart/form-data");
  if (!is_multipart && !equal_ignoring_case(type, "application/x-www-form-urlencoded")) {
    throw Error(415, "Content-Type must be application/x-www-form-urlencoded or multipart/form-data");
  }
  const Bytes text = body();
  const auto parse = [&] {
    const std::size_t limit = just_over(options.max_fields);
    if (!is_multipart) return parse_urlencoded(text, limit);
    return parse_multipart(text, find_value_parameter(*header("Content-Type"), "boundary").value_or(""),
                           limit);
  };
  std::vector<FormField> fields = io::compute(io::Cost::form, text.size(), parse);
  if (fields.size() > options.max_fields) {
    throw Error(413, "the form has more than " + std::to_string(options.max_fields) + " fields");
  }
  return Form(std::move(fields));
}

void Request::read_json(ext::FunctionRef<void(std::string_view)> parse) const {
  // Any page can make a browser post the other types, with the user's cookies.
  const std::string_view type = body_type(*this);
  if (!equal_ignoring_case(type, "application/json") && !ends_ignoring_case(type, "+json")) {
    throw Error(415, "Content-Type must be application/json");
  }
  try {
    parse(body());
  } catch (const json::Error& error) {
    throw Error(400, std::string("JSON body: ") + error.what());
  }
}

}  // namespace weft::http
