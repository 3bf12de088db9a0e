#pragma once

#include <atomic>
#include <cstddef>
#include <utility>

#include <weft/detail/local.hpp>
#include <weft/ext/pool.hpp>

namespace weft {

namespace detail {

/// One key's value, in a chain that has each key once. Immutable but for the count.
struct ContextNode : ext::Pooled {
  ContextNode(const void* its_key, const void* its_value) noexcept : key(its_key), value(its_value) {}
  ContextNode(const ContextNode&) = delete;
  ContextNode& operator=(const ContextNode&) = delete;
  virtual ~ContextNode();

  const void* key;
  const void* value;
  ContextNode* rest = nullptr;  ///< Holds a reference.
  /// Holds a reference to the node that stores the value, unless this one does.
  ContextNode* holder = nullptr;
  std::atomic<std::size_t> references{1};
};

template <class T>
struct ContextValue final : ContextNode {
  ContextValue(const void* its_key, T&& its_value)
      : ContextNode(its_key, &held), held(std::move(its_value)) {}
  const T held;
};

// A loop keeps spare references to one context, so that a run of messages costs no atomic instruction.
void acquire_context(ContextNode& node) noexcept;
void replace_spare_context(ContextNode& node) noexcept;

inline void retain_context(ContextNode& node) noexcept {
  if (local.spare_context != &node || local.spare_references == 0) return acquire_context(node);
  --local.spare_references;
}

inline void release_context(ContextNode& node) noexcept {
  if (local.spare_context != &node) return replace_spare_context(node);
  ++local.spare_references;
}

/// Gives back the references that this loop has kept in hand, which may destroy values.
void flush_spare_context() noexcept;

/// Makes a new node, and the current values of all other keys, the current context for a block.
class ContextBinding {
 public:
  explicit ContextBinding(ContextNode* node);
  ContextBinding(const ContextBinding&) = delete;
  ContextBinding& operator=(const ContextBinding&) = delete;
  ~ContextBinding();

 private:
  ContextNode* node_;
  ContextNode* outer_;
};

}  // namespace detail

/// Names a value that follows the work: into child tasks, callbacks, messages and offloaded jobs. A key is
/// known by its address, so declare it `inline const` or `static`. Any thread; never waits.
template <class T>
class ContextKey {
 public:
  constexpr ContextKey() noexcept = default;
  ContextKey(const ContextKey&) = delete;
  ContextKey& operator=(const ContextKey&) = delete;

  /// Calls `function` with the key set to `value`, and returns its result.
  template <class F>
  decltype(auto) with(T value, F&& function) const {
    const detail::ContextBinding binding(new detail::ContextValue<T>(this, std::move(value)));
    return std::forward<F>(function)();
  }

  /// The current value, or null. It stays valid until the `with`, task, callback or handler ends.
  const T* get() const noexcept {
    for (const detail::ContextNode* node = detail::local.context; node != nullptr; node = node->rest) {
      if (node->key == this) return static_cast<const T*>(node->value);
    }
    return nullptr;
  }

 private:
  [[maybe_unused]] mutable char identity_ = 0;  // Writable, so that no linker merges two keys.
};

/// A snapshot of every key's value, to carry through a queue of your own. Any thread; never waits.
class Context {
 public:
  Context() = default;
  Context(const Context& other) noexcept : Context(other.node_) {}
  Context(Context&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  Context& operator=(Context other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  [[gnu::always_inline]] ~Context() {
    if (node_ != nullptr) [[unlikely]]
      detail::release_context(*node_);
  }

  [[gnu::always_inline]] static Context current() noexcept { return Context(detail::local.context); }

 private:
  friend class ContextGuard;

  [[gnu::always_inline]] explicit Context(detail::ContextNode* node) noexcept : node_(node) {
    if (node != nullptr) [[unlikely]]
      detail::retain_context(*node);
  }

  detail::ContextNode* node_ = nullptr;
};

/// Makes a snapshot the current context until the end of the block. The snapshot must outlive the guard.
class [[nodiscard]] ContextGuard {
 public:
  explicit ContextGuard(const Context& context) noexcept
      : outer_(std::exchange(detail::local.context, context.node_)) {}
  explicit ContextGuard(Context&&) = delete;
  ContextGuard(const ContextGuard&) = delete;
  ContextGuard& operator=(const ContextGuard&) = delete;
  ~ContextGuard() { detail::local.context = outer_; }

 private:
  detail::ContextNode* outer_;
};

}  // namespace weft
