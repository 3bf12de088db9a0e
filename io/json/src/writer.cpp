#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>

#include <weft/io/encoding.hpp>
#include <weft/io/json.hpp>
#include <weft/offload.hpp>
#include <weft/waiter.hpp>

#include <weft/io/detail/output.hpp>
#include <weft/io/detail/utf8.hpp>
#include <weft/io/detail/work.hpp>
#include "document.hpp"
#include "escape.hpp"
#include "syntax.hpp"

namespace weft::json::detail {
namespace {

constexpr std::size_t write_in_place = io::in_place_limit(io::Cost::json);
constexpr std::size_t never_due = SIZE_MAX;

/// Lays out compact JSON.
Bytes indented(std::string_view text, unsigned indent) {
  std::string out;
  std::size_t depth = 0;
  const auto new_line = [&] { out.append(1, '\n').append(depth * indent, ' '); };
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      const std::size_t start = std::exchange(at, end_of_string(text, at));
      out += text.substr(start, at - start);
    } else if (c == ']' || c == '}') {
      --depth;
      if (text[at - 1] != '[' && text[at - 1] != '{') new_line();
    }
    out += c;
    if (c == ':') out += ' ';
    if (c == '[' || c == '{') ++depth;
    if ((c == ',' || c == '[' || c == '{') && text[at + 1] != ']' && text[at + 1] != '}') new_line();
  }
  return Bytes(std::move(out));
}

}  // namespace

/// Most texts fit on the stack, and are then copied to a block of their own size.
struct TextWriter::Output {
  std::array<char, 1024> first;
  io::Buffer rest;
};

/// The parts of `TextWriter` that know about tapes.
struct TapeWriter {
  /// A string that was parsed is `padded` and `known_utf8`. Without `start`, the opening quote and a first
  /// part have been written already.
  template <bool padded, bool known_utf8, bool start = true>
  static void string(TextWriter& out, std::string_view text) {
    constexpr std::size_t slack = sizeof(Block) + 8;
    char* at = out.room(text.size() + slack);
    if (start) *at++ = '"';
    while (!text.empty()) {
      const Block block =
          padded || text.size() >= sizeof(Block) ? load(text.begin()) : load_short(text.data(), text.size());
      std::memcpy(at, &block, sizeof block);
      const std::size_t plain = plain_bytes<known_utf8>(block);
      if (plain >= text.size()) {
        at += text.size();
        break;
      }
      if (plain == sizeof block) {
        at += sizeof block;
        text.remove_prefix(sizeof block);
        continue;
      }
      out.at_ = at + plain;
      text.remove_prefix(plain);
      if (!known_utf8 && static_cast<signed char>(text[0]) < 0) return finish_non_ascii(out, text);
      put_escape(text[0], out.at_);
      text.remove_prefix(1);
      at = out.room(text.size() + slack);
    }
    *at++ = '"';
    *at++ = ',';
    out.at_ = at;
  }

  /// Writes the rest of a string, from its first byte that is not ASCII.
  [[gnu::noinline]] static void finish_non_ascii(TextWriter& out, std::string_view rest) {
    if (io::is_utf8(rest)) return string<false, true, false>(out, rest);
    if (!out.options_.replace_invalid_utf8) {
      out.refuse("the string is not UTF-8; put binary data in weft::Bytes, or set replace_invalid_utf8");
    }
    string<false, true, false>(out, io::replace_invalid_utf8(rest));
  }

  /// Where a walk over a tape stands. It needs no recursion.
  struct TapeWalk {
    TapeNode node;
    const std::uint64_t* end;
    bool key_next = false;
    /// For each level, whether it is an object.
    std::array<bool, max_depth + 1> keyed;
    std::size_t depth = 0;
    /// The long numbers that are still to come. They are looked up at the first double.
    std::optional<std::span<const LongNumber>> long_numbers;
  };

  static void walk(TextWriter& out, TapeWalk& state) {
    bool key_next = state.key_next;
    for (TapeNode node = state.node; node.word != state.end; ++node.word) {
      const Tag tag = node.tag();
      if (out.due() || (tag == Tag::string && node.text().size() > out.due_at_)) [[unlikely]] {
        state.node = node;
        state.key_next = key_next;
        return out.continue_elsewhere([&] { walk(out, state); });
      }
      if (tag == Tag::string) {
        string<true, true>(out, node.text());
        if (std::exchange(key_next, false)) {
          out.end_key();
          continue;
        }
      } else if (node.is_container()) {
        out.open(static_cast<char>(tag));
        state.keyed[++state.depth] = tag == Tag::object;
      } else if (node.is_end()) {
        out.close(static_cast<char>(tag));
        --state.depth;
      } else {
        atom(out, state, node.word);
        node.word += node.is_number();
      }
      key_next = state.keyed[state.depth];
    }
  }

  static void real(TextWriter& out, TapeWalk& state, TapeNode node) {
    auto& rest = state.long_numbers;
    if (!rest) {
      auto& tape = static_cast<StoredTape&>(source_of(node));
      if (const std::size_t size = tape.unscanned())
        out.is_heavy(size) ? offload([&] { tape.scan(); }) : tape.scan();
      rest = tape.long_numbers(node.word);
    }
    if (rest->empty() || rest->front().word != node.word) return out.real(std::bit_cast<double>(node.bits()));
    out.raw(rest->front().spelling);
    out.raw(",");
    rest = rest->subspan(1);
  }

  static void atom(TextWriter& out, TapeWalk& state, const std::uint64_t* word) {
    const TapeNode node{state.node.tape, word};
    switch (node.tag()) {
      case Tag::int64: return out.integer(static_cast<std::int64_t>(node.bits()));
      case Tag::uint64: return out.integer(node.bits());
      case Tag::real: return real(out, state, node);
      case Tag::yes: return out.raw("true,");
      case Tag::no: return out.raw("false,");
      default: return out.raw("null,");
    }
  }

  /// Its frame is large, so it stays out of the functions that recurse.
  [[gnu::noinline]] static void value(TextWriter& out, TapeNode node) {
    TapeWalk state;
    state.node = node;
    state.end = node.next().word;
    state.keyed[0] = false;
    walk(out, state);
  }
};

TextWriter::TextWriter(Output& output, const WriteOptions& options, bool offloads) noexcept
    : output_(output),
      start_(output.first.data()),
      at_(start_),
      end_(start_ + output.first.size()),
      due_at_(offloads ? write_in_place : never_due),
      options_(options),
      offloads_(offloads) {}

Bytes TextWriter::run(Body body, const WriteOptions& options, Mode mode) {
  if (mode.offloads) checkpoint();
  Output output;
  TextWriter out(output, options, mode.offloads);
  body(out);
  mode.as_line ? void(out.at_[-1] = '\n') : void(--out.at_);
  const std::string_view text(out.start_, out.size());
  if (options.indent > 0) {
    const auto lay_out = [&] { return indented(text, options.indent); };
    return mode.offloads ? io::compute(io::Cost::json_indent, text.size(), lay_out) : lay_out();
  }
  if (out.start_ == output.first.data()) return Bytes(text);
  output.rest.commit(text.size());
  // The pages that a large text has not reached cost nothing.
  return text.size() <= write_in_place ? output.rest.take_compact() : output.rest.take(text.size());
}

bool TextWriter::is_heavy(std::size_t count) const noexcept {
  return count > write_in_place && offloads_ && !moved_;
}

void TextWriter::continue_elsewhere(ext::FunctionRef<void()> rest) {
  // After a deep part, the levels above it move too. Otherwise each of many deep parts would make its own
  // trip.
  const bool was_deep = due_at_ == 0;
  due_at_ = never_due;
  moved_ = true;
  offloads_ ? offload(rest) : on_large_stack(rest);
  moved_ = false;
  due_at_ = was_deep ? 0 : size() + write_in_place;
}

void TextWriter::grow(std::size_t count) {
  const std::string_view text(start_, size());
  const std::size_t capacity = std::max(4 * text.size(), text.size() + count + output_.first.size());
  const auto move = [&] {
    const Bytes old = output_.rest.take(output_.rest.size());
    io::reserve_output(output_.rest, capacity);
    start_ = output_.rest.end();
    end_ = start_ + output_.rest.room();
    at_ = start_ + text.copy(start_, text.size());
  };
  // Copying what a job has written is itself too much for a loop.
  text.size() > io::in_place_limit(io::Cost::copy) && is_heavy(text.size()) ? offload(move) : move();
}

void TextWriter::descend() {
  if (depth_ > max_depth) refuse("the nesting is deeper than " + std::to_string(max_depth));
  if (!moved_) due_at_ = 0;
}

template <class T>
void TextWriter::floating(T number) {
  if (!std::isfinite(number)) refuse(std::isnan(number) ? "JSON has no NaN" : "JSON has no infinity");
  char* start = room(longest_number);
  at_ = std::to_chars(start, start + longest_number, number).ptr;
  // Read as an integer, it would lose the sign of zero, or overflow.
  if (number == std::trunc(number) && std::find(start, at_, 'e') == at_) at_ = std::copy_n(".0", 2, at_);
  *at_++ = ',';
}

void TextWriter::real(double number) { floating(number); }
void TextWriter::real(float number) { floating(number); }

void TextWriter::string(std::string_view text) {
  if (is_heavy(text.size())) return continue_elsewhere([&] { string(text); });
  TapeWriter::string<false, false>(*this, text);
}

void TextWriter::bytes(std::string_view data) {
  if (is_heavy(data.size())) return continue_elsewhere([&] { bytes(data); });
  if (options_.replace_invalid_utf8) return string(data);
  // As a string, data with zeros in it takes up to six times its size.
  if (io::is_utf8(data) && (!options_.lossless || data.find('\0') == std::string_view::npos)) {
    return TapeWriter::string<false, true>(*this, data);
  }
  open('{');
  string(binary_key);
  end_key();
  string(to_base64(data));
  close('}');
}

void TextWriter::check_not_null() {
  constexpr std::string_view null = "null,";
  if (!options_.lossless || !std::string_view(start_, size()).ends_with(null)) return;
  at_ -= null.size();
  refuse("it holds a null, which would be read as holding nothing");
}

void TextWriter::check_slicing() {
  if (options_.lossless)
    refuse("the object is of a derived class, and would be read as its base; use a std::variant");
}

void TextWriter::value(const Value& value) {
  if (const auto* array = ValueAccess::built<Array>(value)) return put(*this, array->content);
  if (const auto* object = ValueAccess::built<Object>(value)) return put(*this, object->content);
  const TapeNode node = ValueAccess::node(value);
  node.tag() == Tag::string ? string(node.text()) : TapeWriter::value(*this, node);
}

void TextWriter::refuse(std::string_view reason) {
  // The text so far breaks off at the value, so its syntax error has the path.
  std::string path;
  try {
    const auto check = [&] { check_syntax({start_, size()}); };
    is_heavy(size()) ? offload(check) : check();
  } catch (const Error& error) {
    path = error.path();
  }
  throw WriteError(Error(std::string(reason), path).what());
}

}  // namespace weft::json::detail
