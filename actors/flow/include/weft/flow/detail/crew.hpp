// Tells the wait graph which tasks a pipe's reader waits for.
#pragma once

#include <weft/ext/biased_lock.hpp>
#include <weft/ext/known_wait.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/ref.hpp>

namespace weft::flow::detail {

/// The tasks that fill some pipes. Any thread.
class Crew final : public ext::Counted {
 public:
  /// Makes the calling task a member for a block.
  class [[nodiscard]] Member : public ext::Link<> {
   public:
    explicit Member(Crew& crew) noexcept;
    ~Member();

   private:
    friend class Crew;
    Crew& crew_;
    const ext::Work& work_ = ext::RunContext::current()->work();
  };

  static ext::Ref<Crew> form() { return ext::Ref<Crew>::adopt(new Crew); }

  /// Any member may write the next item, so a reader is surely stuck only if all are.
  void add_to(ext::Parties& parties) noexcept;

 private:
  ext::BiasedLock lock_;
  bool searched_ = false;  ///< The graph has asked since a member last left. Under `lock_`, as is the next.
  ext::List<Member> members_;
};

}  // namespace weft::flow::detail
