#include "actor/references.hpp"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <unordered_set>

#include <weft/io/ext/fd.hpp>

#include "actor/cold_state.hpp"

namespace weft::actor_detail {

namespace {

using Word = std::uintptr_t;

/// Reads this process's memory. The kernel makes the copy, so the address may be a bad one, and another
/// thread may be writing there.
class Memory {
 public:
  /// Leaves in `words` as many as could be read.
  void read(Word address, std::size_t bytes, std::vector<Word>& words) {
    words.resize(bytes / sizeof(Word));
    const iovec to{words.data(), words.size() * sizeof(Word)};
    const iovec from{reinterpret_cast<void*>(address), to.iov_len};
    words.resize(std::max<ssize_t>(copy(to, from), 0) / sizeof(Word));
  }

 private:
  /// Emulators lack `process_vm_readv`, and sandboxes may forbid it. There the bytes go through a file, which
  /// is the second choice because it needs a descriptor and Valgrind objects to it.
  ssize_t copy(const iovec& to, const iovec& from) {
    if (!file_) {
      const ssize_t copied = process_vm_readv(process_, &to, 1, &from, 1, 0);
      if (copied >= 0 || errno == EFAULT) return copied;
      file_ = io::Fd(memfd_create("weft-references", MFD_CLOEXEC));
    }
    // Not through libc, where the sanitizers would check the address.
    const ssize_t written = syscall(SYS_pwrite64, file_.get(), from.iov_base, from.iov_len, off_t{0});
    return written > 0 ? pread(file_.get(), to.iov_base, static_cast<std::size_t>(written), 0) : written;
  }

  const pid_t process_ = getpid();
  io::Fd file_;
};

/// Whether these could be the begin, the end and the end of capacity of a vector that holds pointers.
bool looks_like_vector(Word begin, Word end, Word capacity) noexcept {
  return begin != 0 && begin < end && end <= capacity && (begin | end | capacity) % sizeof(Word) == 0;
}

/// The size of the block at `address`, if that is one of glibc's, which has its size in the word before it.
std::size_t block_size(Memory& memory, Word address) {
  std::vector<Word> header;
  memory.read(address - sizeof(Word), sizeof(Word), header);
  return header.empty() ? 0 : header.front() & ~Word{7};
}

/// False if the range is longer than its first block, as between three pointers that rise by chance.
bool may_be_one_block(Memory& memory, Word begin, Word end) {
  static const bool has_glibc_headers = [&] {
    const std::vector<Word> known(5);
    return block_size(memory, reinterpret_cast<Word>(known.data())) == 6 * sizeof(Word);
  }();
  return !has_glibc_headers || end - begin < block_size(memory, begin);
}

Word supervisor_of(ActorCell& cell) noexcept {
  const ext::BiasedGuard guard(cell.lock);
  const ColdState* const cold = find_cold_state(cell);
  return cold != nullptr && cold->supervised ? reinterpret_cast<Word>(cold->supervised->supervisor.get()) : 0;
}

}  // namespace

std::vector<Reference> find_references(std::span<const AnyActor> actors) {
  std::vector<std::pair<Word, std::size_t>> by_address;
  by_address.reserve(actors.size());
  for (const AnyActor& actor : actors) by_address.emplace_back(actor.id(), by_address.size());
  std::ranges::sort(by_address);

  std::unordered_set<Word> supervisors;
  for (const AnyActor& actor : actors) supervisors.insert(supervisor_of(actor.cell()));

  Memory memory;
  std::vector<Reference> references;
  std::vector<Word> members;
  std::vector<Word> items;
  for (std::size_t holder = 0; holder < actors.size(); ++holder) {
    const auto note = [&](Word word) {
      const auto found = std::ranges::lower_bound(by_address, std::pair(word, std::size_t{0}));
      if (found == by_address.end() || found->first != word) return false;
      references.emplace_back(holder, found->second);
      return true;
    };
    ActorCell& cell = actors[holder].cell();
    note(supervisor_of(cell));
    const ActorClass& type = cell.actor_class();
    // A reference has a destructor, and a supervisor refers only to its children, which stop before it.
    if (type.destroy == nullptr || supervisors.contains(actors[holder].id())) continue;
    memory.read(actors[holder].id() + type.object_offset, type.cell_size - type.object_offset, members);
    for (std::size_t at = 0; at < members.size(); ++at) {
      if (note(members[at]) || at + 2 >= members.size() ||
          !looks_like_vector(members[at], members[at + 1], members[at + 2]) ||
          !may_be_one_block(memory, members[at], members[at + 2]))
        continue;
      // Most vectors hold no references, so this reads on only while it finds some.
      constexpr std::size_t step = 1024;
      for (Word from = members[at], end = members[at + 1]; from < end; from += step) {
        memory.read(from, std::min(end - from, step), items);
        if (std::ranges::count_if(items, note) == 0) break;
      }
    }
  }
  return references;
}

}  // namespace weft::actor_detail
