#include "actor/references.hpp"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "actor/cold_state.hpp"
#include "actor/process_memory.hpp"

namespace weft::actor_detail {

namespace {

using Word = ProcessMemory::Word;

/// A vector is read in pieces of this size. A larger block is taken for a buffer, or for part of the runtime.
constexpr std::size_t largest_read = 1024;

/// Most containers hold no references, so the search of one ends after this many nodes without any. Each node
/// with a reference allows more, which carries the search past those of actors that have ended.
constexpr std::size_t first_nodes = 16;
constexpr std::size_t nodes_for_each_find = 256;

Word supervisor_of(ActorCell& cell) noexcept {
  const ext::BiasedGuard guard(cell.lock);
  const ColdState* const cold = find_cold_state(cell);
  return cold != nullptr && cold->supervised ? reinterpret_cast<Word>(cold->supervised->supervisor.get()) : 0;
}

class Scanner {
 public:
  Scanner(std::span<const AnyActor> actors, std::vector<Reference>& found) : actors_(actors), found_(found) {
    by_address_.reserve(actors.size());
    for (const AnyActor& actor : actors) {
      by_address_.emplace_back(actor.id(), by_address_.size());
      supervisors_.insert(supervisor_of(actor.cell()));
    }
    std::ranges::sort(by_address_);
  }

  void scan(std::size_t holder, bool follow_pointers) {
    holder_ = holder;
    const AnyActor& actor = actors_[holder];
    note(supervisor_of(actor.cell()));
    const ActorClass& type = actor.cell().actor_class();
    // A reference has a destructor, and a supervisor refers only to its children, which stop before it.
    if (type.destroy == nullptr || supervisors_.contains(actor.id())) return;
    const std::vector<Word> members =
        memory_.read(actor.id() + type.object_offset, type.cell_size - type.object_offset);
    for (std::size_t at = 0; at < members.size(); ++at) {
      if (note(members[at])) continue;
      if (at + 2 < members.size() && is_vector(members[at], members[at + 1], members[at + 2])) {
        scan_items(members[at], members[at + 1]);
      } else if (follow_pointers) {
        scan_nodes(members[at]);
      }
    }
  }

 private:
  /// False if the word is no actor's address.
  bool note(Word word) {
    const auto held = std::ranges::lower_bound(by_address_, std::pair(word, std::size_t{0}));
    if (held == by_address_.end() || held->first != word) return false;
    found_.emplace_back(holder_, held->second);
    return true;
  }

  /// Three pointers may also rise by chance, but then they do not lie in one block.
  bool is_vector(Word begin, Word end, Word capacity) {
    return begin != 0 && begin <= end && end <= capacity && begin < capacity &&
           (begin | end | capacity) % sizeof(Word) == 0 &&
           (!memory_.knows_blocks() || capacity - begin <= memory_.block_size(begin));
  }

  /// Reads on only while it finds references.
  void scan_items(Word begin, Word end) {
    for (Word from = begin; from < end; from += largest_read) {
      const std::vector<Word> items = memory_.read(from, std::min(end - from, largest_read));
      if (std::ranges::count_if(items, [&](Word word) { return note(word); }) == 0) return;
    }
  }

  void scan_nodes(Word first) {
    const std::size_t size = memory_.block_size(first);
    if (size == 0 || size > largest_read) return;
    std::deque<Word> nodes{first};
    std::vector<Word> seen{first};
    bool has_found = false;
    for (std::size_t left = first_nodes; left > 0 && !nodes.empty(); --left, nodes.pop_front()) {
      for (const Word word : memory_.read(nodes.front(), size)) {
        if (note(word)) {
          has_found = true;
          left = nodes_for_each_find;
        } else if (word != first && !seen_nodes_.contains(word) && is_node(word, size)) {
          seen_nodes_.insert(word);
          seen.push_back(word);
          nodes.push_back(word);
        }
      }
    }
    if (has_found) return;
    for (const Word node : seen) seen_nodes_.erase(node);
  }

  /// glibc makes a block larger by 16 bytes if the rest would be too small to use.
  bool is_node(Word address, std::size_t size) {
    const std::size_t own = memory_.block_size(address);
    return own != 0 && own <= size + 16 && size <= own + 16;
  }

  const std::span<const AnyActor> actors_;
  std::vector<Reference>& found_;
  std::vector<std::pair<Word, std::size_t>> by_address_;
  std::unordered_set<Word> supervisors_;
  /// The nodes of containers that hold references. Each is followed once, however many members lead to it.
  std::unordered_set<Word> seen_nodes_;
  ProcessMemory memory_;
  std::size_t holder_ = 0;
};

}  // namespace

ReferenceGraph find_references(std::span<const AnyActor> actors) {
  ReferenceGraph graph{.references = {}, .may_send = std::vector<bool>(actors.size())};
  Scanner scanner(actors, graph.references);
  const auto scan_sender = [&](std::size_t actor) {
    if (graph.may_send[actor]) return;
    graph.may_send[actor] = true;
    scanner.scan(actor, /*follow_pointers=*/true);
  };
  for (std::size_t actor = 0; actor < actors.size(); ++actor) {
    if (actors[actor].cell().actor_class().on_stop != nullptr) scan_sender(actor);
  }
  // The list grows meanwhile.
  for (std::size_t next = 0; next < graph.references.size();) scan_sender(graph.references[next++].second);
  for (std::size_t actor = 0; actor < actors.size(); ++actor) {
    if (!graph.may_send[actor]) scanner.scan(actor, /*follow_pointers=*/false);
  }
  std::ranges::sort(graph.references);
  return graph;
}

}  // namespace weft::actor_detail
