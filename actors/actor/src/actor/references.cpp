#include "actor/references.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "actor/cold_state.hpp"
#include "actor/process_memory.hpp"

namespace weft::actor_detail {

namespace {

using Word = ProcessMemory::Word;

/// A vector is read in pieces of this size. A larger block is taken for a buffer, or for part of the runtime.
constexpr std::size_t largest_read = 1024;

/// How many vectors in vectors are read. The limit also ends a search that an old pointer has led in a
/// circle.
constexpr int nested_vectors = 2;

/// The links of a node are among its first words. A later one may lie in unused space.
constexpr std::size_t link_words = 4;

/// Most containers hold no references, so the search of one ends after this many nodes without any. Each node
/// with a reference allows more, which carries the search past those of actors that have ended.
constexpr std::size_t first_nodes = 16;
constexpr std::size_t nodes_for_each_find = 256;

/// A member that is a container without references in this many actors of a class is skipped in the rest.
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
    for (const Container& container : containers_) {
      if (container.is_shared) continue;
      for (const std::size_t held : container.held) graph_.indirect.emplace_back(container.holder, held);
    }
    return std::move(graph_);
  }

 private:
  using Buffer = std::array<Word, largest_read / sizeof(Word)>;

  /// Whether an actor may send a last message, and if that is known only through an indirect reference.
  enum class Role : std::uint8_t { sender, indirect_sender, silent };

  /// The nodes that one member leads to, after the first.
  struct Container {
    std::size_t holder = 0;
    std::vector<std::size_t> held{};
    bool is_shared = false;
  };

  struct Node {
    Word address = 0;
    std::size_t size = 0;
    bool has_reference = false;
  };

  struct MemberHistory {
    std::size_t fruitless = 0;
    bool has_had_references = false;
  };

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
    if (role_ == Role::indirect_sender) {
      graph_.indirect.emplace_back(holder_, *held);
      indirect_senders_.push_back(*held);
    }
    return true;
  }

  void scan(std::size_t holder, Role role) {
    if (is_scanned_[holder]) return;
    is_scanned_[holder] = true;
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
      const Word member = members[at];
      if (note_direct(member)) continue;
      if (has_vector_at(members, at)) {
        scan_items(member, members[at + 1],
                   role != Role::silent && memory_.knows_blocks() ? nested_vectors : 0,
                   [this](Word word) { return note_direct(word); });
        if (memory_.knows_blocks()) at += 2;
      } else if (role != Role::silent && member - actor.id() >= type.cell_size) {
        follow(member, {&type, at});
      }
    }
  }

  /// Three pointers may also rise by chance, but then they do not lie in one block.
  bool has_vector_at(std::span<const Word> words, std::size_t at) {
    if (at + 2 >= words.size()) return false;
    const auto [begin, end, capacity] = std::tuple(words[at], words[at + 1], words[at + 2]);
    return begin != 0 && begin <= end && end <= capacity && begin < capacity &&
           (begin | end | capacity) % sizeof(Word) == 0 &&
           (!memory_.knows_blocks() || capacity - begin <= memory_.block_size(begin));
  }

  std::span<const Word> read(Word address, std::size_t bytes, Buffer& buffer) {
    return memory_.read(address, {buffer.data(), std::min(bytes, largest_read) / sizeof(Word)});
  }

  /// Tells whether a word is a reference, and notes it if so.
  using Note = ext::FunctionRef<bool(Word)>;

  /// Reads on only while it finds references, also in vectors among the items, `depth` deep. False if there
  /// are none.
  bool scan_items(Word begin, Word end, int depth, Note note) {
    Buffer buffer;
    for (Word from = begin; from < end;) {
      const std::span<const Word> words = read(from, end - from, buffer);
      // A vector that begins in the last two words of a piece is read with the next piece.
      const std::size_t count = words.size() - (end - from > largest_read && words.size() > 2 ? 2 : 0);
      bool found = false;
      std::size_t at = 0;
      for (; at < count; ++at) {
        if (depth > 0 && has_vector_at(words, at)) {
          found = scan_items(words[at], words[at + 1], depth - 1, note) || found;
          at += 2;
        } else {
          found = note(words[at]) || found;
        }
      }
      if (!found) return from != begin;
      from += at * sizeof(Word);
    }
    return begin != end;
  }

  using MemberId = std::pair<const ActorClass*, std::size_t>;

  void follow(Word first, MemberId member) {
    if (const auto history = histories_.find(member); history != histories_.end()) {
      if (history->second.fruitless >= fruitless_searches && !history->second.has_had_references) return;
    }
    const std::size_t size = memory_.block_size(first);
    if (size == 0 || size > largest_read || first == reinterpret_cast<Word>(actors_.data())) return;

    Buffer buffer;
    Container container{holder_};
    std::vector<Node> nodes{{first, size}};
    for (std::size_t next = 0, end = first_nodes; next < std::min(end, nodes.size()); ++next) {
      const std::span<const Word> words = read(nodes[next].address, nodes[next].size, buffer);
      for (std::size_t at = 0; at < words.size(); ++at) {
        const Word word = words[at];
        bool found = false;
        if (const std::optional<std::size_t> held = actor_at(word)) {
          indirect_senders_.push_back(*held);
          next == 0 ? void(graph_.indirect.emplace_back(holder_, *held)) : container.held.push_back(*held);
          found = true;
        } else if (has_vector_at(words, at)) {
          found = scan_vector_in(container, word, words[at + 1]);
        } else if (at < link_words && word != first) {
          if (const std::size_t own = claim_node(word, size)) nodes.push_back({word, own});
        }
        if (!found) continue;
        nodes[next].has_reference = true;
        end = next + nodes_for_each_find;
      }
    }
    if (nodes.size() == 1 && container.held.empty()) return;
    // Other actors may reach such a block without sharing the container.
    for (const Node& node : std::span(nodes).subspan(1)) {
      if (!node.has_reference) container_of_.erase(node.address);
    }
    MemberHistory& history = histories_[member];
    if (std::ranges::any_of(nodes, &Node::has_reference)) {
      history.has_had_references = true;
      containers_.push_back(std::move(container));
    } else {
      ++history.fruitless;
    }
  }

  /// A vector that lies in one of the container's nodes is a part of it. False if it has no references.
  bool scan_vector_in(Container& container, Word begin, Word end) {
    if (was_met(begin)) return false;
    const bool found = scan_items(begin, end, nested_vectors, [&](Word word) {
      const std::optional<std::size_t> held = actor_at(word);
      if (!held) return false;
      indirect_senders_.push_back(*held);
      container.held.push_back(*held);
      return true;
    });
    if (found) container_of_.emplace(begin, containers_.size());
    return found;
  }

  /// Whether a search has met the block. If that was another actor's, its container is shared.
  bool was_met(Word address) {
    const auto met = container_of_.find(address);
    if (met == container_of_.end()) return false;
    if (met->second < containers_.size() && containers_[met->second].holder != holder_)
      containers_[met->second].is_shared = true;
    return true;
  }

  /// The size of the node at the address, if that is about `size` and no search has met it yet. Else zero.
  std::size_t claim_node(Word address, std::size_t size) {
    if (was_met(address)) return 0;
    // glibc makes a block larger by 16 bytes if the rest would be too small to use.
    const std::size_t own = memory_.block_size(address);
    if (own == 0 || own > size + 16 || size > own + 16) return 0;
    container_of_.emplace(address, containers_.size());
    return own;
  }

  const std::span<const AnyActor> actors_;
  std::vector<std::pair<Word, std::size_t>> by_address_;
  std::unordered_set<Word> supervisors_;
  ProcessMemory memory_;
  ReferenceGraph graph_;
  std::vector<std::size_t> senders_;
  std::vector<std::size_t> indirect_senders_;
  std::vector<bool> is_scanned_;
  std::vector<Container> containers_;
  std::unordered_map<Word, std::size_t> container_of_;  ///< By node.
  std::map<MemberId, MemberHistory> histories_;

  // Of the actor that is being scanned.
  std::size_t holder_ = 0;
  Role role_ = Role::silent;
  std::vector<Word> members_;
};

}  // namespace

ReferenceGraph find_references(std::span<const AnyActor> actors) { return Scanner(actors).scan_all(); }

}  // namespace weft::actor_detail
