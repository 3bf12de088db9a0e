#include "actor/references.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>
#include <unordered_set>

#include "actor/cold_state.hpp"
#include "actor/container_tree.hpp"
#include "actor/process_memory.hpp"
#include "actor/std_layouts.hpp"

namespace weft::actor_detail {

namespace {

using Word = ProcessMemory::Word;

/// A vector is read in pieces of this size. A larger block is taken for a buffer, or for part of the runtime.
constexpr std::size_t largest_read = 1024;

/// The links of a node are among its first words. A later one may lie in unused space.
constexpr std::size_t link_words = 4;

/// Most containers hold no references, so the search of one ends after this many nodes without any. Each node
/// with a reference allows more, which carries the search past those of actors that have ended.
constexpr std::size_t first_nodes = 16;
constexpr std::size_t nodes_for_each_find = 256;

/// A member that is a map, a set or a list without references in this many actors of a class is skipped in
/// the rest. Any other is then read only one container deep.
constexpr std::size_t fruitless_searches = 1000;

Word supervisor_of(ActorCell& cell) noexcept {
  const ext::BiasedGuard guard(cell.lock);
  const ColdState* const cold = find_cold_state(cell);
  return cold != nullptr && cold->supervised ? reinterpret_cast<Word>(cold->supervised->supervisor.get()) : 0;
}

/// An old pointer in an actor may lead to any block, also to the scanner's own. So it keeps actors' addresses
/// inverted, and reads into its stack or into a block that is too large to be followed.
class Scanner {
 public:
  explicit Scanner(std::span<const AnyActor> actors) : actors_(actors) {
    by_address_.reserve(actors.size());
    for (const AnyActor& actor : actors) {
      by_address_.emplace_back(~actor.id(), by_address_.size());
      supervisors_.insert(~supervisor_of(actor.cell()));
    }
    std::ranges::sort(by_address_);
    graph_.may_send.resize(actors.size());
    is_scanned_.resize(actors.size());
  }

  ReferenceGraph scan_all() && {
    for (std::size_t actor = 0; actor < actors_.size(); ++actor) {
      if (actors_[actor].cell().actor_class().on_stop != nullptr) add_sender(actor);
    }
    // Both lists grow meanwhile.
    for (std::size_t next = 0; next < senders_.size();) scan(senders_[next++], Role::sender);
    for (std::size_t next = 0; next < indirect_senders_.size();)
      scan(indirect_senders_[next++], Role::indirect_sender);
    for (std::size_t actor = 0; actor < actors_.size(); ++actor) scan(actor, Role::silent);
    containers_.add_references(graph_, actors_.size());
    return std::move(graph_);
  }

 private:
  using Claim = ContainerTree::Claim;
  using Buffer = std::array<Word, largest_read / sizeof(Word)>;

  /// Whether an actor may send a last message, and if that is known only through an indirect reference.
  enum class Role : std::uint8_t { sender, indirect_sender, silent };

  struct Node {
    Word address = 0;
    std::size_t size = 0;
    bool has_reference = false;
  };

  struct MemberHistory {
    std::size_t fruitless = 0;
    std::size_t fruitless_links = 0;
    bool has_had_references = false;
  };

  /// Tells whether a word is a reference, and notes it if so.
  using Note = bool (Scanner::*)(Word);

  void add_sender(std::size_t actor) {
    if (graph_.may_send[actor]) return;
    graph_.may_send[actor] = true;
    senders_.push_back(actor);
  }

  std::optional<std::size_t> actor_at(Word address) const {
    const auto held = std::ranges::lower_bound(by_address_, std::pair(~address, std::size_t{0}));
    if (held == by_address_.end() || held->first != ~address) return std::nullopt;
    return held->second;
  }

  bool note_direct(Word address) {
    const std::optional<std::size_t> held = actor_at(address);
    if (!held) return false;
    graph_.direct.emplace_back(holder_, *held);
    if (role_ == Role::sender) add_sender(*held);
    if (role_ == Role::indirect_sender) note_indirect(address);
    return true;
  }

  bool note_indirect(Word address) {
    const std::optional<std::size_t> held = actor_at(address);
    if (!held) return false;
    graph_.indirect.emplace_back(holder_, *held);
    indirect_senders_.push_back(*held);
    return true;
  }

  bool note_in_container(Word address) {
    const std::optional<std::size_t> held = actor_at(address);
    if (!held) return false;
    containers_.hold(*held);
    indirect_senders_.push_back(*held);
    return true;
  }

  void scan(std::size_t holder, Role role) {
    if (is_scanned_[holder]) return;
    is_scanned_[holder] = true;
    if (++scanned_ % actors_between_yields == 0) ext::force_yield();
    holder_ = holder;
    role_ = role;
    const AnyActor& actor = actors_[holder];
    note_direct(supervisor_of(actor.cell()));
    const ActorClass& type = actor.cell().actor_class();
    // A reference has a destructor, and a supervisor refers only to its children, which stop before it.
    if (type.destroy == nullptr || supervisors_.contains(~actor.id())) return;
    members_.resize(std::max<std::size_t>(type.cell_size, 2 * largest_read) / sizeof(Word));
    const std::span<const Word> members =
        memory_.read(actor.id() + type.object_offset,
                     {members_.data(), (type.cell_size - type.object_offset) / sizeof(Word)});
    for (std::size_t at = 0; at < members.size(); ++at) {
      const std::span<const Word> member = members.subspan(at);
      if (note_direct(member[0])) continue;
      const std::optional<Sequence> sequence = sequence_at(memory_, member);
      if (role == Role::silent || !memory_.knows_blocks()) {
        if (sequence) scan_sequence(*sequence, 0, &Scanner::note_direct);
      } else if (sequence || member[0] - actor.id() >= type.cell_size) {
        follow(member[0], sequence, histories_[{&type, at}]);
      }
      if (sequence && memory_.knows_blocks()) at += sequence->words - 1;
    }
  }

  void follow(Word member, const std::optional<Sequence>& sequence, MemberHistory& history) {
    const auto is_often = [&](std::size_t count) {
      return count >= fruitless_searches && !history.has_had_references;
    };
    if (is_often(history.fruitless_links) || member == reinterpret_cast<Word>(actors_.data())) return;
    const int depth = is_often(history.fruitless) ? 1 : nested_containers;
    has_read_inner_ = has_read_links_ = false;
    containers_.open(holder_);
    const bool found = sequence
                           ? scan_sequence(*sequence, depth, &Scanner::note_direct)
                           : scan_nodes({member, memory_.block_size(member)}, depth, &Scanner::note_indirect);
    containers_.close(found);
    history.has_had_references = history.has_had_references || found;
    history.fruitless += has_read_inner_ ? 1 : 0;
    history.fruitless_links += has_read_links_ ? 1 : 0;
  }

  std::span<const Word> read(Word address, std::size_t bytes, Buffer& buffer) {
    return memory_.read(address, {buffer.data(), std::min(bytes, largest_read) / sizeof(Word)});
  }

  // The functions called `scan_` return whether they have found a reference. They read containers in
  // containers, `depth` deep.

  /// Goes on to a deque's last block after two with no reference, since the first may be nearly empty.
  bool scan_sequence(const Sequence& items, int depth, Note note) {
    bool found = false;
    Word slot = items.first_slot;
    for (int misses = 0; slot <= items.last_slot; slot += sizeof(Word)) {
      if (misses == 2) slot = items.last_slot;
      const Word block = slot != 0 ? memory_.read_word(slot) : 0;
      const bool has_references =
          scan_items(slot == items.first_slot ? items.begin : block,
                     slot == items.last_slot ? items.end : block + items.block_bytes, depth, note);
      misses = has_references ? 0 : misses + 1;
      found = found || has_references;
    }
    return found;
  }

  /// Reads on only while it finds references.
  bool scan_items(Word begin, Word end, int depth, Note note) {
    Buffer buffer;
    for (Word from = begin; from < end;) {
      const std::span<const Word> words = read(from, end - from, buffer);
      // A container that begins in the last words of a piece is read with the next piece.
      const bool is_last = end - from <= largest_read || words.size() < container_words;
      const std::size_t count = words.size() - (is_last ? 0 : container_words - 1);
      bool found = false;
      std::size_t at = 0;
      for (; at < count; ++at) {
        if (const auto inner = depth > 0 ? sequence_at(memory_, words.subspan(at)) : std::nullopt) {
          has_read_inner_ = true;
          found = scan_sequence(*inner, depth - 1, note) || found;
          at += inner->words - 1;
        } else if ((this->*note)(words[at]) || scan_inner_nodes(from, words, at, depth)) {
          found = true;
        }
      }
      if (!found) return from != begin;
      from += at * sizeof(Word);
    }
    return begin != end;
  }

  /// Reads a block, and the blocks of its size that are linked to it.
  bool scan_nodes(Node first, int depth, Note note_in_first) {
    if (first.size == 0 || first.size > largest_read) return false;
    Buffer buffer;
    std::vector<Node> nodes{first};
    for (std::size_t next = 0, end = first_nodes; next < std::min(end, nodes.size()); ++next) {
      const Word address = nodes[next].address;
      const std::span<const Word> words = read(address, nodes[next].size, buffer);
      const Note note = next == 0 ? note_in_first : &Scanner::note_in_container;
      for (std::size_t at = 0; at < words.size(); ++at) {
        const Word word = words[at];
        bool found = false;
        if ((this->*note)(word)) {
          found = true;
        } else if (const std::optional<Sequence> inner = sequence_at(memory_, words.subspan(at))) {
          found = scan_inner(inner->begin, depth,
                             [&] { return scan_sequence(*inner, depth - 1, &Scanner::note_in_container); });
          at += inner->words - 1;
        } else if (const std::size_t size =
                       at < link_words && word != first.address ? link_size(word, first.size) : 0) {
          const Claim claim = containers_.claim(word);
          if (claim == Claim::granted) nodes.push_back({word, size});
          found = claim == Claim::shared;
        } else {
          found = scan_inner_nodes(address, words, at, depth);
        }
        if (!found) continue;
        nodes[next].has_reference = true;
        end = next + nodes_for_each_find;
      }
    }
    if (note_in_first == &Scanner::note_indirect) has_read_links_ = nodes.size() > 1;
    // Other actors may reach such a block without sharing the container.
    for (const Node& node : std::span(nodes).subspan(1)) {
      if (!node.has_reference) containers_.release(node.address);
    }
    return std::ranges::any_of(nodes, &Node::has_reference);
  }

  /// Reads the map, set, list or shared object at `words[at]`, if there is one. The words lie at `address`.
  bool scan_inner_nodes(Word address, std::span<const Word> words, std::size_t at, int depth) {
    const Word first = depth > 0 ? first_node(memory_, address + at * sizeof(Word), words.subspan(at)) : 0;
    return first != 0 && scan_inner(first, depth, [&] {
             return scan_nodes({first, memory_.block_size(first)}, depth - 1, &Scanner::note_in_container);
           });
  }

  /// Calls `scan_container` for the container that begins at `first`, unless it has been read.
  bool scan_inner(Word first, int depth, ext::FunctionRef<bool()> scan_container) {
    if (depth == 0 || without_references_.contains({first, depth})) return false;
    has_read_inner_ = true;
    containers_.open(holder_);
    const Claim claim = containers_.claim(first);
    const bool found = claim == Claim::granted ? scan_container() : claim == Claim::shared;
    if (claim == Claim::granted && !found) {
      containers_.release(first);
      without_references_.emplace(first, depth);
    }
    containers_.close(found);
    return found;
  }

  /// The size of the block at the address, if that is about `size`. Else zero.
  std::size_t link_size(Word address, std::size_t size) {
    // glibc makes a block larger by 16 bytes if the rest would be too small to use.
    const std::size_t own = memory_.block_size(address);
    return own <= size + 16 && size <= own + 16 ? own : 0;
  }

  const std::span<const AnyActor> actors_;
  std::vector<std::pair<Word, std::size_t>> by_address_;
  std::unordered_set<Word> supervisors_;
  ProcessMemory memory_;
  ReferenceGraph graph_;
  std::vector<std::size_t> senders_;
  std::vector<std::size_t> indirect_senders_;
  std::vector<bool> is_scanned_;
  std::size_t scanned_ = 0;
  ContainerTree containers_;
  std::set<std::pair<Word, int>> without_references_;  ///< Inner containers, and how deep they were read.
  std::map<std::pair<const ActorClass*, std::size_t>, MemberHistory> histories_;  ///< By class and word.

  // Of the actor that is being scanned.
  std::size_t holder_ = 0;
  Role role_ = Role::silent;
  std::vector<Word> members_;

  // Of the member that is being followed.
  bool has_read_inner_ = false;
  bool has_read_links_ = false;  ///< From the member's own block.
};

}  // namespace

ReferenceGraph find_references(std::span<const AnyActor> actors) { return Scanner(actors).scan_all(); }

}  // namespace weft::actor_detail
