#pragma once

#include <cstddef>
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
  std::size_t size() const noexcept { return size_; }
  ext::Runnable* front() const noexcept { return head_; }

  void push(ext::Runnable& work) noexcept {
    work.next = nullptr;
    *tail_ = &work;
    tail_ = &work.next;
    ++size_;
  }

  void push_front(ext::Runnable& work) noexcept {
    work.next = std::exchange(head_, &work);
    if (size_++ == 0) tail_ = &work.next;
  }

  /// Null if the queue is empty.
  ext::Runnable* pop() noexcept {
    ext::Runnable* const work = head_;
    if (work == nullptr) return nullptr;
    head_ = work->next;
    if (--size_ == 0) tail_ = &head_;
    return work;
  }

  /// Moves all of `other` to the back of this queue.
  void append(Fifo& other) noexcept {
    if (other.empty()) return;
    *tail_ = std::exchange(other.head_, nullptr);
    tail_ = std::exchange(other.tail_, &other.head_);
    size_ += std::exchange(other.size_, 0);
  }

 private:
  ext::Runnable* head_ = nullptr;
  ext::Runnable** tail_ = &head_;
  std::size_t size_ = 0;
};

}  // namespace weft::detail
