#pragma once

namespace weft::ext {

/// The base of whatever goes into a List. An object that is in several lists has one `Tag` for each.
template <class Tag = void>
class Link {
 public:
  Link() = default;  // NOLINT(bugprone-crtp-constructor-accessibility): the parameter is only a tag
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;

  bool linked() const noexcept { return next_ != nullptr; }

  /// Leaves the list. False if it was in none.
  bool unlink() noexcept {
    if (!linked()) return false;
    previous_->next_ = next_;
    next_->previous_ = previous_;
    next_ = nullptr;
    return true;
  }

 private:
  template <class, class>
  friend class List;

  Link* next_ = nullptr;
  Link* previous_ = nullptr;
};

/// An intrusive, doubly linked list. It owns nothing, allocates nothing and locks nothing.
template <class T, class Tag = void>
class List {
  using Node = Link<Tag>;

 public:
  class Iterator {
   public:
    explicit Iterator(Node* node) noexcept : node_(node) {}
    T& operator*() const noexcept { return static_cast<T&>(*node_); }
    Iterator& operator++() noexcept {
      node_ = node_->next_;
      return *this;
    }
    Iterator& operator--() noexcept {
      node_ = node_->previous_;
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    Node* node_;
  };

  List() noexcept { end_.next_ = end_.previous_ = &end_; }

  bool empty() const noexcept { return end_.next_ == &end_; }
  T& front() const noexcept { return static_cast<T&>(*end_.next_); }
  T& back() const noexcept { return static_cast<T&>(*end_.previous_); }
  Iterator begin() noexcept { return Iterator(end_.next_); }
  Iterator end() noexcept { return Iterator(&end_); }

  void push_back(T& item) noexcept { insert(item, end_); }
  void push_front(T& item) noexcept { insert(item, *end_.next_); }

  /// Null if the list is empty.
  T* pop_front() noexcept {
    if (empty()) return nullptr;
    Node* node = end_.next_;
    node->unlink();
    return static_cast<T*>(node);
  }

  /// Moves all of `other` to the back of this list.
  void append(List& other) noexcept {
    if (other.empty()) return;
    other.end_.next_->previous_ = end_.previous_;
    end_.previous_->next_ = other.end_.next_;
    other.end_.previous_->next_ = &end_;
    end_.previous_ = other.end_.previous_;
    other.end_.next_ = other.end_.previous_ = &other.end_;
  }

 private:
  static void insert(Node& node, Node& before) noexcept {
    node.next_ = &before;
    node.previous_ = before.previous_;
    before.previous_->next_ = &node;
    before.previous_ = &node;
  }

  Node end_;
};

}  // namespace weft::ext
