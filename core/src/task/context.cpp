// Messages that carry one context on several loops would contend for its reference count. So a loop keeps the
// references that it releases as spares for its next acquisitions, and returns them once in each phase.
#include <weft/context.hpp>

#include <memory>

namespace weft::detail {

namespace {

/// Each drop releases its holder's reads, and the last acquires them all.
void drop(ContextNode* node, std::size_t count = 1) noexcept {
  if (node == nullptr || count == 0) return;
  if (node->references.load(std::memory_order_acquire) == count ||
      node->references.fetch_sub(count, std::memory_order_acq_rel) == count) {
    delete node;
  }
}

ContextNode* share(ContextNode* node) noexcept {
  if (node != nullptr) node->references.fetch_add(1, std::memory_order_relaxed);
  return node;
}

using Held = std::unique_ptr<ContextNode, decltype([](ContextNode* node) { drop(node); })>;

/// `node`'s key and value in front of `rest`. A node that stores a value has no rest, so it keeps no other
/// alive.
Held link(ContextNode& node, Held rest) {
  ContextNode* const holder = node.holder != nullptr ? node.holder : &node;
  if (!rest) return Held(share(holder));
  Held linked(new ContextNode(node.key, node.value));
  linked->holder = share(holder);
  linked->rest = rest.release();
  return linked;
}

Held without(ContextNode* chain, const void* key) {  // NOLINT(misc-no-recursion): as deep as there are keys
  if (chain == nullptr) return nullptr;
  if (chain->key == key) return Held(share(chain->rest));
  Held rest = without(chain->rest, key);
  return rest.get() == chain->rest ? Held(share(chain)) : link(*chain, std::move(rest));
}

}  // namespace

ContextNode::~ContextNode() {
  drop(rest);
  drop(holder);
}

// It may run under a lock, so it gives back no spare references: that could destroy a value.
void acquire_context(ContextNode& node) noexcept {
  constexpr std::size_t batch = 64;
  const bool again = local.spare_context == &node;
  node.references.fetch_add(again ? batch + 1 : 1, std::memory_order_relaxed);
  if (again) local.spare_references = batch;
  if (local.spare_references == 0 && local.loop != nullptr) local.spare_context = &node;
}

void replace_spare_context(ContextNode& node) noexcept {
  if (local.loop == nullptr) return drop(&node);
  drop(std::exchange(local.spare_context, &node), std::exchange(local.spare_references, 1));
}

void flush_spare_context() noexcept {
  drop(std::exchange(local.spare_context, nullptr), std::exchange(local.spare_references, 0));
}

ContextBinding::ContextBinding(ContextNode* node) : outer_(local.context) {
  Held holder(node);
  Held rest = without(outer_, node->key);
  local.context = node_ = rest ? link(*node, std::move(rest)).release() : holder.release();
}

ContextBinding::~ContextBinding() {
  local.context = outer_;
  if (local.spare_context == node_) flush_spare_context();
  drop(node_);
}

}  // namespace weft::detail
