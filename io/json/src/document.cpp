#include "document.hpp"

#include <algorithm>
#include <mutex>
#include <new>
#include <unordered_map>
#include <vector>

#include <weft/ext/coroutine.hpp>
#include <weft/ext/loop.hpp>
#include <weft/ext/pool.hpp>

namespace weft::json::detail {
namespace {

/// Up to here, walking a container is as fast as asking its index.
constexpr std::size_t longest_walk = 32;

/// The pool keeps what it is given.
constexpr std::size_t largest_pooled = std::size_t{64} * 1024;

}  // namespace

/// A tape can only be walked, which would make a loop over positions or keys quadratic.
struct StoredTape::Indexes {
  template <class Index>
  using ByContainer = std::unordered_map<const void*, const Index>;

  /// Several callers may make the same index at once. The first to finish has its own kept.
  template <class Index, class F>
  const Index& find_or_make(ByContainer<Index>& known, TapeNode container, const F& make) {
    std::unique_lock hold(lock);
    if (const auto found = known.find(container.word); found != known.end()) return found->second;
    hold.unlock();
    Index fresh = make();
    hold.lock();
    return known.try_emplace(container.word, std::move(fresh)).first->second;
  }

  /// Guards changes, but not the indexes in the maps, which neither change nor move.
  std::mutex lock;
  ByContainer<std::vector<const std::uint64_t*>> arrays;
  ByContainer<std::unordered_map<std::string_view, const std::uint64_t*>> objects;
  std::vector<LongNumber> long_numbers;
};

ext::Ref<StoredTape> StoredTape::make(std::size_t word_count, std::size_t string_bytes,
                                      std::string_view text) {
  const std::size_t size =
      sizeof(StoredTape) + word_count * sizeof(std::uint64_t) + string_bytes + text.size();
  auto* tape = new (size <= largest_pooled ? ext::allocate(size) : ::operator new(size)) StoredTape(size);
  tape->words = reinterpret_cast<const std::uint64_t*>(reinterpret_cast<char*>(tape) + sizeof(StoredTape));
  tape->strings = reinterpret_cast<const char*>(tape->words + word_count);
  tape->text_ = {tape->strings + string_bytes, text.size()};
  text.copy(const_cast<char*>(tape->strings) + string_bytes, text.size());
  return ext::Ref<StoredTape>::adopt(tape);
}

void StoredTape::adopt(std::unique_ptr<std::uint64_t[]> its_words,
                       std::unique_ptr<std::uint8_t[]> its_strings) noexcept {
  words = its_words.get();
  strings = reinterpret_cast<const char*>(its_strings.get());
  adopted_words_ = std::move(its_words);
  adopted_strings_ = std::move(its_strings);
}

void StoredTape::adopt_text(std::unique_ptr<char[]> text, std::size_t size) noexcept {
  text_ = {text.get(), size};
  adopted_text_ = std::move(text);
}

StoredTape::~StoredTape() { delete indexes_.load(); }

void StoredTape::destroy(Storage& storage) noexcept {
  auto* tape = static_cast<StoredTape*>(&storage);
  const std::size_t size = tape->size_;
  tape->~StoredTape();
  size <= largest_pooled ? ext::deallocate(tape, size) : ::operator delete(tape);
}

StoredTape::Indexes& StoredTape::indexes() {
  Indexes* present = indexes_.load();
  if (present != nullptr) return *present;
  auto fresh = std::make_unique<Indexes>();
  return indexes_.compare_exchange_strong(present, fresh.get()) ? *fresh.release() : *present;
}

std::optional<TapeNode> StoredTape::item(TapeNode array, std::size_t position) {
  TapeNode each = array.inner();
  if (position <= longest_walk) {
    for (; position > 0 && !each.is_end(); --position) each = each.next();
    return each.is_end() ? std::nullopt : std::optional(each);
  }
  Indexes& all = indexes();
  const auto& index = all.find_or_make(all.arrays, array, [&] {
    std::vector<const std::uint64_t*> items;
    items.reserve(array.count());
    for (; !each.is_end(); each = each.next()) items.push_back(each.word);
    return items;
  });
  return position < index.size() ? std::optional(TapeNode{this, index[position]}) : std::nullopt;
}

std::optional<TapeNode> StoredTape::member(TapeNode object, std::string_view key) {
  if (object.count() <= longest_walk) {
    std::optional<TapeNode> last;
    for (TapeNode each = object.inner(); !each.is_end(); each = each.inner().next()) {
      if (each.text() == key) last = each.inner();
    }
    return last;
  }
  Indexes& all = indexes();
  const auto& index = all.find_or_make(all.objects, object, [&] {
    std::unordered_map<std::string_view, const std::uint64_t*> whole(object.count());
    for (TapeNode each = object.inner(); !each.is_end(); each = each.inner().next()) {
      whole[each.text()] = each.inner().word;
    }
    return whole;
  });
  const auto found = index.find(key);
  return found != index.end() ? std::optional(TapeNode{this, found->second}) : std::nullopt;
}

void StoredTape::scan() {
  std::vector<LongNumber> found = find_long_numbers(text_, {this, words + 1});
  if (found.empty()) return scanned_.store(true);
  Indexes& all = indexes();
  const std::lock_guard hold(all.lock);
  if (scanned_.load()) return;
  all.long_numbers = std::move(found);
  scanned_.store(true);
}

std::span<const LongNumber> StoredTape::long_numbers(const std::uint64_t* first) const noexcept {
  const Indexes* const all = indexes_.load();
  if (all == nullptr) return {};
  return {std::ranges::lower_bound(all->long_numbers, first, {}, &LongNumber::word), all->long_numbers.end()};
}

void on_large_stack(ext::FunctionRef<void()> work) {
  // What a thread has by default.
  constexpr std::size_t stack_size = std::size_t{8} << 20;
  ext::current_loop() != nullptr ? ext::Coroutine(work, stack_size).resume() : work();
}

TapeNode ValueAccess::node(const Value& value) noexcept {
  if (value.storage_ && value.index_ < mark<Object>) {
    const auto* tape = static_cast<const StoredTape*>(value.storage_.get());
    return {tape, tape->words + value.index_};
  }
  static constexpr std::array<std::uint64_t, 2> null{0, word_of(Tag::null)};
  static constexpr std::array<std::uint64_t, 3> array{0, word_of(Tag::array) | 3, word_of(Tag::array_end)};
  static constexpr std::array<std::uint64_t, 3> object{0, word_of(Tag::object) | 3, word_of(Tag::object_end)};
  static constexpr std::array<Tape, 3> tapes{{{null.data()}, {array.data()}, {object.data()}}};
  const Tape& tape = tapes[!value.storage_ ? 0 : value.index_ == mark<Array> ? 1 : 2];
  return {&tape, tape.words + 1};
}

std::size_t size_of(TapeNode container) {
  if (container.count() < TapeNode::most_counted) return container.count();
  std::size_t nodes = 0;
  for (TapeNode each = container.inner(); !each.is_end(); each = each.next()) ++nodes;
  return container.tag() == Tag::object ? nodes / 2 : nodes;
}

Value keep(TapeNode node) {
  if (node.tag() == Tag::null) return {};
  StoredTape& tape = source_of(node).stored();
  tape.retain();
  return ValueAccess::make(ext::Ref<weft::detail::Storage>::adopt(&tape), node.word - node.tape->words);
}

Object keep_members(TapeNode node) {
  std::vector<Object::Member> members;
  TapeNode key = first_key(node);
  members.reserve(node.count());
  for (; !key.is_end(); key = key.inner().next()) members.emplace_back(key.text(), keep(key.inner()));
  return Object(std::move(members));
}

}  // namespace weft::json::detail
