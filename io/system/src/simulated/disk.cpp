#include "simulated/disk.hpp"

#include <algorithm>
#include <cerrno>
#include <ranges>
#include <stdexcept>
#include <utility>

namespace weft::io::simulated {
namespace {

/// An open file shares the disk, and may outlive the simulation.
struct MountedDisk : ext::SimulatedState {
  explicit MountedDisk(const ext::SimulatedHost& host)
      : disk(std::make_shared<Disk>(*ext::simulation(), host)) {}
  ~MountedDisk() override { disk->unmount(); }
  void on_crash(const ext::SimulatedHost& /*host*/) noexcept override { disk->crash(); }

  const std::shared_ptr<Disk> disk;
};

/// Returns what the entry held.
NodeRef make_edit(const Edit& edit) {
  NodeRef old = std::exchange(edit.directory->entries[edit.name], edit.node);
  if (old) --old->links;
  if (edit.node) {
    ++edit.node->links;
    edit.node->parent = edit.directory;
    edit.node->name = edit.name;
  } else {
    edit.directory->entries.erase(edit.name);
  }
  return old;
}

}  // namespace

Node::Node(Nodes& its_disk, std::uint64_t its_inode, bool directory, unsigned its_permissions)
    : all(its_disk), inode(its_inode), is_directory(directory), permissions(its_permissions) {
  all.emplace(inode, this);
}

std::string Node::path() const {
  if (const NodeRef above = parent.lock()) return above->path_of(name);
  return is_directory ? "/" : "a file without a name";
}

std::string Node::path_of(std::string_view entry) const {
  if (entry.starts_with('/')) return std::string(entry);
  std::string text = path();
  if (!entry.empty() && !text.ends_with('/')) text += '/';
  return text.append(entry);
}

Disk::Disk(ext::Simulation& simulation, const ext::SimulatedHost& host)
    : simulation_(simulation),
      host_(host),
      device_(host.index + 1),
      has_unnamed_files_(!simulation.chaos() || simulation.choose(4) != 0),
      root_(make_node(true, 0777)) {
  root_->links = 1;
}

std::shared_ptr<Disk> Disk::of(ext::Simulation& simulation, const ext::SimulatedHost& host) {
  return simulation.state<MountedDisk>(host).disk;
}

int Disk::begin(std::uint64_t mount, const char* operation, const Node& node, std::string_view entry) {
  constexpr std::uint64_t steps = std::uint64_t{1} << 32;
  if (is_gone(mount)) return EIO;
  const auto longest = static_cast<std::uint64_t>(options_.latency.length().count());
  const Delay time = std::chrono::nanoseconds(simulation_.choose(longest + 1));
  simulation_.wait(power_, time.from_now());
  if (is_gone(mount)) return EIO;
  if (static_cast<double>(simulation_.choose(steps)) >= options_.failure_rate * steps) return 0;
  record(std::string("fails to ") + operation + ' ' + node.path_of(entry));
  return EIO;
}

int Disk::begin_cached(std::uint64_t mount) noexcept {
  if (is_gone(mount)) return EIO;
  const bool is_sound = options_.latency.length().count() == 0 && options_.failure_rate == 0;
  return is_sound && (!simulation_.chaos() || simulation_.choose(4) != 0) ? 0 : EAGAIN;
}

std::size_t Disk::shorten(std::size_t count) noexcept {
  return count > 1 && simulation_.chaos() && simulation_.choose(4) == 0 ? 1 + simulation_.choose(count)
                                                                        : count;
}

std::uint64_t Disk::free_bytes() const noexcept {
  if (!options_.capacity) return UINT64_MAX;
  std::uint64_t free = *options_.capacity;
  for (const Node* node : std::views::values(nodes_)) {
    if (node->links + node->opens > 0) free -= std::min<std::uint64_t>(free, node->contents.bytes().size());
  }
  return free;
}

void Disk::record(const std::string& text) { simulation_.record(host_, "disk: " + text); }

NodeRef Disk::make_node(bool directory, unsigned permissions) {
  constexpr unsigned umask = 022;
  return std::make_shared<Node>(nodes_, ++inodes_, directory, permissions & 07777 & ~umask);
}

void Disk::change(std::string text, std::vector<Edit> edits) {
  // A journal is not endless, and this one keeps removed files in memory.
  constexpr std::size_t most_unsynced = 1024;
  ++changes_;
  for (Edit& edit : edits) {
    edit.directory->last_change = changes_;
    edit.directory->modified = ext::wall_clock();
    if (edit.node) edit.node->last_change = changes_;
    edit.node = make_edit(edit);
  }
  std::ranges::reverse(edits);
  unsynced_.push_back({changes_, std::move(text), std::move(edits)});
  if (unsynced_.size() > most_unsynced) unsynced_.pop_front();
}

void Disk::sync_directory(const Node& directory) noexcept {
  while (!unsynced_.empty() && unsynced_.front().number <= directory.last_change) unsynced_.pop_front();
}

void Disk::crash() noexcept {
  ++mount_;
  simulation_.wake(power_);
  const std::size_t kept = simulation_.chaos() ? simulation_.choose(unsynced_.size() + 1) : 0;
  for (; unsynced_.size() > kept; unsynced_.pop_back()) {
    record("the crash undoes " + unsynced_.back().text);
    for (const Edit& edit : unsynced_.back().undo) make_edit(edit);
  }
  unsynced_.clear();
  for (Node* node : std::views::values(nodes_)) {
    node->opens = 0;
    if (node->links == 0) continue;
    if (const std::string fate = node->contents.crash(simulation_); !fate.empty())
      record(node->path() + ' ' + fate);
  }
}

}  // namespace weft::io::simulated

void weft::testing::detail::set_disk(const ext::SimulatedHost* host, const DiskOptions& options) {
  ext::Simulation* const simulation = ext::simulation();
  if (simulation == nullptr) throw std::logic_error("testing::set_disk needs a simulation");
  const bool is_share = options.failure_rate >= 0 && options.failure_rate <= 1;
  if (!is_share) throw std::invalid_argument("a disk's failure_rate must be from 0 to 1");
  if (simulation->crashed()) return;
  io::simulated::Disk::of(*simulation, host != nullptr ? *host : simulation->host())->set_options(options);
}
