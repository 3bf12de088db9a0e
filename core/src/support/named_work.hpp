#pragma once

#include <weft/ext/run_context.hpp>

namespace weft::detail {

/// Work that has nothing but a name.
class NamedWork final : public ext::Work {
 public:
  constexpr explicit NamedWork(std::string_view kind) noexcept : kind_(kind) {}
  ext::Label label() const noexcept override { return {kind_}; }

 private:
  std::string_view kind_;
};

/// The work of code that weft did not start.
inline ext::Work& plain_thread() noexcept {
  static constinit NamedWork work("thread");
  return work;
}

}  // namespace weft::detail
