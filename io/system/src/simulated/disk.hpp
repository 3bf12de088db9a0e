// One host's file system in a simulation. It has files and directories, and no links, owners or access
// checks.
//
// A crash follows what ext4 and XFS promise. Changes of names reach the disk in order, each whole or not at
// all, and a directory's sync saves all up to its own last. A file's sync saves its bytes, and not its name.
#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <weft/ext/simulation.hpp>
#include <weft/testing/disk.hpp>

#include "simulated/contents.hpp"

namespace weft::io::simulated {

struct Node;
using NodeRef = std::shared_ptr<Node>;
using Nodes = std::map<std::uint64_t, Node*>;

/// A file or a directory.
struct Node {
  Node(Nodes& its_disk, std::uint64_t its_inode, bool directory, unsigned its_permissions);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() { all.erase(inode); }

  /// Where it was last put, for the event log.
  std::string path() const;
  std::string path_of(std::string_view entry) const;

  Nodes& all;
  const std::uint64_t inode;
  const bool is_directory;
  unsigned permissions;
  std::chrono::system_clock::time_point modified = ext::wall_clock();
  std::weak_ptr<Node> parent;
  std::string name;
  int links = 0;
  int opens = 0;
  Contents contents;
  std::map<std::string, NodeRef, std::less<>> entries;
  std::uint64_t last_change = 0;  ///< Of a directory: the number of the last that made it or its entries.
};

/// Sets an entry of a directory. A null `node` removes it.
struct Edit {
  NodeRef directory;
  std::string name;
  NodeRef node;
};

class Disk {
 public:
  Disk(ext::Simulation& simulation, const ext::SimulatedHost& host);

  static std::shared_ptr<Disk> of(ext::Simulation& simulation, const ext::SimulatedHost& host);

  void set_options(const testing::DiskOptions& options) noexcept { options_ = options; }
  const NodeRef& root() const noexcept { return root_; }
  std::uint64_t device() const noexcept { return device_; }
  /// Changes with each crash, and when the simulation ends.
  std::uint64_t mount() const noexcept { return mount_; }
  bool has_unnamed_files() const noexcept { return has_unnamed_files_; }

  /// Begins a system call on what was opened under `mount`, and blocks the thread for the time that it takes.
  /// Returns an `errno`, or zero if the call is to go on.
  int begin(std::uint64_t mount, const char* operation, const Node& node, std::string_view entry = {});

  /// The same for a call that must not block: `EAGAIN` unless the answer is to count as cached.
  int begin_cached(std::uint64_t mount) noexcept;

  /// How many bytes of `count` a read or a write transfers.
  std::size_t shorten(std::size_t count) noexcept;
  std::uint64_t free_bytes() const noexcept;
  void record(const std::string& text);

  NodeRef make_node(bool directory, unsigned permissions);
  /// Makes the edits, as one change. `text` is for the event log, if a crash undoes it.
  void change(std::string text, std::vector<Edit> edits);
  void sync_directory(const Node& directory) noexcept;

  void crash() noexcept;
  void unmount() noexcept { ++mount_; }

 private:
  struct Change {
    std::uint64_t number;
    std::string text;
    std::vector<Edit> undo;
  };

  bool is_gone(std::uint64_t mount) const noexcept { return mount != mount_ || simulation_.crashed(); }

  ext::Simulation& simulation_;
  const ext::SimulatedHost& host_;
  const std::uint64_t device_;
  const bool has_unnamed_files_;
  testing::DiskOptions options_;
  std::uint64_t mount_ = 0;
  const std::atomic<std::uint32_t> power_{0};  ///< What a call waits on, so that a crash ends it.
  Nodes nodes_;
  std::uint64_t inodes_ = 0;
  std::uint64_t changes_ = 0;
  NodeRef root_;
  std::deque<Change> unsynced_;
};

}  // namespace weft::io::simulated
