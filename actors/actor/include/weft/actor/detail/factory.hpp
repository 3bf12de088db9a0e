#pragma once

#include <tuple>
#include <utility>

#include <weft/actor/spawn.hpp>

namespace weft::actor_detail {

/// How a supervised actor's object is made, at its start and at each restart.
class Factory {
 public:
  Factory() = default;
  Factory(const Factory&) = delete;
  Factory& operator=(const Factory&) = delete;
  virtual ~Factory() = default;

  virtual void build(ActorCell& cell) const = 0;
};

template <class A, class... Args>
class FactoryFor final : public Factory {
 public:
  explicit FactoryFor(Args... args) : args_(std::move(args)...) {}

  void build(ActorCell& cell) const override {
    std::apply([&](const Args&... args) { construct<A>(cell, Args(args)...); }, args_);
  }

 private:
  std::tuple<Args...> args_;
};

}  // namespace weft::actor_detail
