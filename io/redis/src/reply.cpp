#include <charconv>

#include <weft/redis/reply.hpp>

namespace weft::redis {
namespace {

[[noreturn]] void mismatch(const Reply& reply, const std::string& wanted) {
  if (reply.kind == Reply::Kind::error) throw Error(reply.text);
  throw Error("MISMATCH the reply is " + std::string(reply.kind == Reply::Kind::nil ? "nil, " : "") + "not " +
              wanted);
}

template <class Number>
std::optional<Number> parse(const Reply& reply) {
  Number value{};
  const char* const last = reply.text.data() + reply.text.size();
  const auto [end, error] = std::from_chars(reply.text.data(), last, value);
  return error == std::errc() && end == last ? std::optional(value) : std::nullopt;
}

template <class Wide>
Wide within(const Reply& reply, Wide least, Wide most) {
  const bool is_integer = reply.kind == Reply::Kind::integer && std::in_range<Wide>(reply.integer);
  const auto value = is_integer ? std::optional(static_cast<Wide>(reply.integer)) : parse<Wide>(reply);
  if (value && *value >= least && *value <= most) return *value;
  mismatch(reply, "an integer from " + std::to_string(least) + " to " + std::to_string(most));
}

}  // namespace

void Reply::require_array(bool of_pairs) const {
  if (kind != Kind::array || (of_pairs && elements.size() % 2 != 0))
    mismatch(*this, of_pairs ? "an array of keys and values" : "an array");
}

std::string Reply::take_string() {
  if (kind == Kind::integer) return std::to_string(integer);
  if (kind != Kind::string && kind != Kind::status) mismatch(*this, "a string");
  return std::move(text);
}

std::int64_t Reply::to_integer(std::int64_t least, std::int64_t most) const {
  return within(*this, least, most);
}
std::uint64_t Reply::to_integer(std::uint64_t least, std::uint64_t most) const {
  return within(*this, least, most);
}

double Reply::to_double() const {
  constexpr std::int64_t exact = std::int64_t{1} << std::numeric_limits<double>::digits;
  if (kind == Kind::integer) return static_cast<double>(to_integer(-exact, exact));
  if (const std::optional<double> value = parse<double>(*this)) return *value;
  mismatch(*this, "a number");
}

}  // namespace weft::redis
