#pragma once

#include <tuple>
#include <utility>

#include <weft/actor/spawn.hpp>

namespace weft::actor_detail {

/// How a supervised actor's object is made, at its start and at each restart.
class Recipe {
 public:
  Recipe() = default;
  Recipe(const Recipe&) = delete;
  Recipe& operator=(const Recipe&) = delete;
  virtual ~Recipe() = default;

  virtual void build(Cell& cell) const = 0;
};

template <class A, class... Args>
class RecipeFor final : public Recipe {
 public:
  explicit RecipeFor(Args... args) : args_(std::move(args)...) {}

  void build(Cell& cell) const override {
    std::apply([&](const Args&... args) { construct<A>(cell, Args(args)...); }, args_);
  }

 private:
  std::tuple<Args...> args_;
};

}  // namespace weft::actor_detail
