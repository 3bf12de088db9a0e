// Receiving by plain system calls: for every descriptor on epoll, and for pipes and bulk sockets on io_uring.
#include <algorithm>
#include <bit>
#include <new>

#include "poll/reactor.hpp"

namespace weft::io {
namespace {

constexpr unsigned largest_power = 18;
constexpr std::size_t largest_receive = std::size_t{1} << largest_power;
constexpr std::size_t bulk_in_turn = largest_receive;

}  // namespace

std::span<char> Reactor::scratch() {
  scratch_.reserve(largest_receive);
  return {scratch_.end(), largest_receive};
}

void Reactor::queue_receive(Descriptor& descriptor) noexcept {
  if (!descriptor.link<ReceiveQueued>().linked())
    (descriptor.is_bulk() ? bulk_receives_ : small_receives_).push_back(descriptor);
}

void Reactor::run_queued_receives() noexcept {
  if (!has_queued_receives()) return;
  ext::List<Descriptor, ReceiveQueued> small;
  ext::List<Descriptor, ReceiveQueued> bulk;
  small.append(small_receives_);
  bulk.append(bulk_receives_);
  while (Descriptor* descriptor = small.pop_front()) receive(*descriptor);
  for (std::size_t taken = 0; taken < bulk_in_turn && !bulk.empty();) taken += receive(*bulk.pop_front());
  // The descriptors that were not served go first in the next turn.
  bulk.append(bulk_receives_);
  bulk_receives_.append(bulk);
}

void Reactor::note_size(Descriptor& descriptor, std::size_t size, std::size_t room) const noexcept {
  descriptor.has_input_ = size > 0 && (descriptor.exceptional_ || size == room);
  if (size > small_receive_) {
    descriptor.note_bulk();
    const auto power = static_cast<unsigned>(std::bit_width(size));
    descriptor.expected_ =
        static_cast<std::uint8_t>(size == room ? largest_power : std::min(power, largest_power));
  } else if (descriptor.bulk_ > 0) {
    --descriptor.bulk_;
  }
}

std::size_t Reactor::receive(Descriptor& descriptor) noexcept {
  Buffer* const own = descriptor.bulk_ > 0 ? descriptor.receiving_buffer() : nullptr;
  std::span<char> room;
  ssize_t result = 0;
  try {
    if (own != nullptr && own->room() <= small_receive_) {
      const std::size_t expected = std::size_t{1} << descriptor.expected_;
      own->empty() ? own->reserve(expected) : own->expect(expected);
    }
    room = own != nullptr ? std::span(own->end(), std::min(own->room(), largest_receive)) : scratch();
    result = descriptor.receive_now(room);
  } catch (const std::bad_alloc&) {
    result = -ENOMEM;
  }
  const std::size_t size = std::max<ssize_t>(result, 0);
  if (result > 0 || result == -EAGAIN) note_size(descriptor, size, room.size());

  if (own != nullptr && own->empty() && size < own->room() / 4) {
    // These few bytes would keep a large block alive, so they are copied out of it.
    Buffer oversized;
    oversized.swap(*own);
    if (size > 0) descriptor.on_received({room.data(), size});
  } else if (own != nullptr && size > 0) {
    own->commit(size);
    descriptor.on_appended();
  } else if (size > 0) {
    descriptor.on_received({room.data(), size});
  }

  if (result <= 0 && result != -EAGAIN) {
    descriptor.deliver_end(static_cast<int>(-result));
  } else if (descriptor.wanted_.has(Operation::receive)) {
    start(descriptor, Operation::receive);
  }
  return size;
}

}  // namespace weft::io
