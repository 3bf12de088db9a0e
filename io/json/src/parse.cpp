#include <simdjson.h>

#include <algorithm>
#include <bit>
#include <memory>
#include <new>

#include <weft/io/json.hpp>

#include <weft/io/detail/lines.hpp>
#include <weft/io/detail/output.hpp>
#include <weft/io/detail/work.hpp>
#include "document.hpp"
#include "mismatch.hpp"
#include "syntax.hpp"

namespace weft::json::detail {
namespace {

/// A thread keeps its parser for texts up to this size. A larger text has one of its own.
constexpr std::size_t largest_kept = std::size_t{1024} * 1024;

/// simdjson, with the buffers that it needs.
class TapeParser final : public TapeSource {
 public:
  TapeParser(std::size_t capacity, std::size_t depth)
      : capacity_(std::max(capacity, simdjson::dom::MINIMAL_DOCUMENT_CAPACITY)),
        padded_(std::make_unique_for_overwrite<char[]>(capacity_ + simdjson::SIMDJSON_PADDING)) {
    if (parser_.allocate(capacity_, depth + 1) != simdjson::SUCCESS ||
        parser_.doc.allocate(capacity_) != simdjson::SUCCESS) {
      throw std::bad_alloc();
    }
    words = parser_.doc.tape.get();
    strings = reinterpret_cast<const char*>(parser_.doc.string_buf.get());
    deep = depth > shallow;
    if (capacity_ < 4 * largest_kept) return;
    prepare_to_fill(padded_.get(), capacity_);
    prepare_to_fill(parser_.implementation->structural_indexes.get(), capacity_ * sizeof(std::uint32_t));
    prepare_to_fill(parser_.doc.tape.get(), capacity_ * sizeof(std::uint64_t));
    prepare_to_fill(parser_.doc.string_buf.get(), capacity_);
  }

  std::size_t capacity() const noexcept { return capacity_; }

  simdjson::error_code parse(std::string_view text) noexcept {
    parsed_size_ = text.size();
    std::fill_n(std::copy(text.begin(), text.end(), padded_.get()), simdjson::SIMDJSON_PADDING, ' ');
    return parser_.parse(padded_.get(), text.size(), false).error();
  }

  /// `text` is what the program gave.
  void read(std::string_view text, Reading reading) {
    text_ = text;
    try {
      reading({this, words + 1});
    } catch (const Mismatch& mismatch) {
      throw error_at_token(text, mismatch.tokens_before(), mismatch.reason, mismatch.path());
    }
    stored_ = {};
  }

  StoredTape& stored() override {
    if (!stored_) {
      stored_ = capacity_ > largest_kept ? give_buffers() : copy();
      stored_->deep = deep;
    }
    return *stored_;
  }

 private:
  /// Whether the tape may hold a double, the only value whose text is needed later. If the text is mostly
  /// strings, looking for a double costs less than keeping the text.
  bool may_need_text() const noexcept {
    constexpr std::size_t bytes_per_look = 32;
    const TapeNode root{this, words + 1};
    return root.span() * bytes_per_look > text_.size() ||
           std::find(root.word, root.next().word, word_of(Tag::real)) != root.next().word;
  }

  ext::Ref<StoredTape> give_buffers() {
    const bool needs_text = may_need_text();
    const bool respelled = parsed_size_ != text_.size();
    ext::Ref<StoredTape> tape = StoredTape::make(0, 0, needs_text && respelled ? text_ : "");
    tape->adopt(std::move(parser_.doc.tape), std::move(parser_.doc.string_buf));
    if (needs_text && !respelled) tape->adopt_text(std::move(padded_), parsed_size_);
    return tape;
  }

  ext::Ref<StoredTape> copy() const {
    const std::uint64_t* end = TapeNode{this, words + 1}.next().word;
    const std::size_t string_bytes = strings_before(end);
    ext::Ref<StoredTape> tape =
        StoredTape::make(end - words, string_bytes + string_padding, may_need_text() ? text_ : "");
    std::copy(words, end, const_cast<std::uint64_t*>(tape->words));
    std::fill_n(std::copy_n(strings, string_bytes, const_cast<char*>(tape->strings)), string_padding, '\0');
    return tape;
  }

  /// Where the last string ends. A number's bits may look like any word, but only they follow an odd run of
  /// words that look like a number's tag.
  std::size_t strings_before(const std::uint64_t* end) const noexcept {
    const auto is_number_tag = [&](const std::uint64_t* at) {
      return TapeNode{this, at}.is_number() && *at << 8 == 0;
    };
    for (TapeNode node{this, end - 1}; node.word > words; --node.word) {
      if (node.tag() != Tag::string) continue;
      const std::uint64_t* run = node.word;
      while (is_number_tag(run - 1)) --run;
      if ((node.word - run) % 2 == 0) return node.text().end() - strings;
    }
    return 0;
  }

  std::size_t capacity_;
  std::unique_ptr<char[]> padded_;
  std::size_t parsed_size_ = 0;
  std::string_view text_;
  simdjson::dom::parser parser_;
  ext::Ref<StoredTape> stored_;
};

/// For a text that simdjson has refused: it has an error, nests deeply, or has an integer of more than 64
/// bits.
void read_slowly(std::string_view text, Reading reading) {
  const std::string respelled = check_syntax(text);
  on_large_stack([&] {
    TapeParser parser(respelled.size(), max_depth);
    if (const simdjson::error_code error = parser.parse(respelled))
      throw Error(simdjson::error_message(error));
    parser.read(text, reading);
  });
}

void read_here(std::string_view text, Reading reading) {
  // The parser is taken out of here while it is in use, since a program's `Convert` may parse or wait.
  thread_local std::unique_ptr<TapeParser> kept;
  const bool keeps = text.size() <= largest_kept;
  std::unique_ptr<TapeParser> parser = keeps ? std::move(kept) : nullptr;
  if (!parser || parser->capacity() < text.size()) {
    parser = std::make_unique<TapeParser>(keeps ? std::bit_ceil(text.size()) : text.size(), shallow);
  }
  const bool parsed = parser->parse(text) == simdjson::SUCCESS;
  if (parsed) parser->read(text, reading);
  if (keeps) kept = std::move(parser);
  parser.reset();
  if (!parsed) read_slowly(text, reading);
}

}  // namespace

void prepare_to_fill(void* start, std::size_t bytes) noexcept {
  io::prefer_huge_pages(static_cast<char*>(start), bytes);
}

void read_text(std::string_view text, Reading reading) {
  using io::byte_order_mark;
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (text.size() > simdjson::SIMDJSON_MAXSIZE_BYTES) throw Error("the text is longer than 4 GiB");
  read_here(text, reading);
}

void read_text_offloaded(std::string_view text, Reading reading) {
  io::compute(io::Cost::json, text.size(), [&] { read_text(text, reading); });
}

}  // namespace weft::json::detail
