// Shows the deadlock detector that a pipe's reader waits for the tasks that write to it, as if it joined
// them.
#pragma once

#include <optional>

#include <weft/detail/join.hpp>
#include <weft/ext/function_ref.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/ref.hpp>

namespace weft::flow::detail {

/// The tasks of one actor or request that fill some pipes, and whichever of its others wait for them. Other
/// loops read only what is const.
class Crew final : public ext::Counted {
 public:
  /// Marks the caller, for a block, as held up by the crew, unless that is null or has another owner.
  class Awaited : public ext::Link<> {
   public:
    explicit Awaited(Crew* crew) noexcept;
    Awaited(const Awaited&) = delete;
    Awaited& operator=(const Awaited&) = delete;
    ~Awaited() { unlink(); }

   private:
    friend class Crew;
    weft::detail::Join join_;
    std::optional<weft::detail::Joining> joining_;
  };

  /// A crew for tasks that the caller spawns. Null if it has no owner, for then nobody would ask.
  static ext::Ref<Crew> form();
  /// That of the calling task, or null.
  static ext::Ref<Crew> current() noexcept;
  /// Calls `work` as a member of `crew`, which may be null.
  static void serve(Crew* crew, ext::FunctionRef<void()> work);

 private:
  class Member;

  explicit Crew(const ext::Owner& owner) noexcept : owner_(&owner) {}

  const ext::Loop* const loop_ = ext::current_loop();
  const ext::Owner* const owner_;  ///< Only to be compared.
  ext::List<Awaited> waiting_;
};

}  // namespace weft::flow::detail
