// Receiving by plain system calls: all of it on epoll, and pipes and bulk on io_uring.
#include <algorithm>
#include <new>

#include "poll/reactor.hpp"

namespace weft::io {
namespace {

constexpr std::size_t block_size = std::size_t{256} * 1024;
constexpr std::size_t bulk_in_turn = 2 * block_size;

/// Less than this is copied out of a block, of which it would waste too much.
constexpr std::size_t worth_a_block = block_size / 4;

}  // namespace

std::span<char> Reactor::scratch() {
  scratch_.reserve(block_size);
  return {scratch_.end(), block_size};
}

void Reactor::revisit(Descriptor& descriptor) noexcept {
  if (!descriptor.link<Unfinished>().linked())
    (descriptor.is_bulk() ? bulk_due_ : small_due_).push_back(descriptor);
}

void Reactor::receive_due() noexcept {
  if (!has_revisits()) return;
  ext::List<Descriptor, Unfinished> small;
  ext::List<Descriptor, Unfinished> bulk;
  small.append(small_due_);
  bulk.append(bulk_due_);
  while (Descriptor* descriptor = small.pop_front()) receive(*descriptor);
  for (std::size_t taken = 0; taken < bulk_in_turn && !bulk.empty();) taken += receive(*bulk.pop_front());
  // Those that have had no turn are first in the next.
  bulk.append(bulk_due_);
  bulk_due_.append(bulk);
}

std::size_t Reactor::receive(Descriptor& descriptor) noexcept {
  Buffer* const own = descriptor.receiving_buffer();
  const bool in_place = own != nullptr && own->room() >= worth_a_block;
  std::span<char> room;
  ssize_t result = 0;
  try {
    room = in_place ? std::span(own->end(), std::min(own->room(), block_size)) : scratch();
    result = descriptor.receive_now(room);
  } catch (const std::bad_alloc&) {
    result = -ENOMEM;
  }
  if (result <= 0 && result != -EAGAIN) {
    descriptor.deliver_end(static_cast<int>(-result));
    return 0;
  }

  const std::size_t size = std::max<ssize_t>(result, 0);
  descriptor.has_input_ = size > 0 && (descriptor.exceptional_ || size == room.size());
  if (size > small_receive) {
    descriptor.note_bulk();
  } else if (descriptor.bulk_ > 0) {
    --descriptor.bulk_;
  }

  if (size > 0 && own != nullptr && (in_place || (own->empty() && size >= worth_a_block))) {
    if (!in_place) {
      own->swap(scratch_);
      scratch_.clear();
    }
    own->commit(size);
    descriptor.on_appended();
  } else if (size > 0) {
    descriptor.on_received({room.data(), size});
  }
  if (descriptor.wanted_.has(Operation::receive)) start(descriptor, Operation::receive);
  return size;
}

}  // namespace weft::io
