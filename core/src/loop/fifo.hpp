#pragma once

#include <utility>

#include <weft/ext/loop.hpp>

namespace weft::detail {

/// An intrusive queue of work, for one thread.
class Fifo {
 public:
  Fifo() = default;
  Fifo(const Fifo&) = delete;
  Fifo& operator=(const Fifo&) = delete;

  bool empty() const noexcept { return head_ == nullptr; }
  ext::Runnable* front() const noexcept { return head_; }

  void push(ext::Runnable& work) noexcept {
    work.next = nullptr;
    *tail_ = &work;
    tail_ = &work.next;
  }

  /// Null if the queue is empty.
  ext::Runnable* pop() noexcept {
    ext::Runnable* const work = head_;
    if (work != nullptr && (head_ = work->next) == nullptr) tail_ = &head_;
    return work;
  }

  /// Moves all of `other` to the back of this queue.
  void append(Fifo& other) noexcept {
    if (other.empty()) return;
    *tail_ = std::exchange(other.head_, nullptr);
    tail_ = std::exchange(other.tail_, &other.head_);
  }

 private:
  ext::Runnable* head_ = nullptr;
  ext::Runnable** tail_ = &head_;
};

}  // namespace weft::detail
