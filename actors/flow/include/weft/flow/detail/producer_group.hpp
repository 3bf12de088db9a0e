// Tells the wait graph which tasks a pipe's reader waits for.
#pragma once

#include <weft/ext/biased_lock.hpp>
#include <weft/ext/known_wait.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/ref.hpp>

namespace weft::flow::detail {

/// The tasks that produce the items of a pipe or of a shared flow. Any thread.
class ProducerGroup final : public ext::Counted {
 public:
  /// Makes the calling task a member of the group while this object lives.
  class [[nodiscard]] Member : public ext::Link<> {
   public:
    explicit Member(ProducerGroup& group) noexcept;
    ~Member();

   private:
    friend class ProducerGroup;
    ProducerGroup& group_;
    const ext::Work& work_ = ext::RunContext::current()->work();
  };

  static ext::Ref<ProducerGroup> make() { return ext::Ref<ProducerGroup>::adopt(new ProducerGroup); }

  /// Names the members as the parties of a reader's wait. Any member may write the next item, so the reader
  /// is surely stuck only if all of them are.
  void add_to(ext::Parties& parties) noexcept;

 private:
  ext::BiasedLock lock_;   ///< Guards the rest.
  bool searched_ = false;  ///< The wait graph has asked for the members since one last left.
  ext::List<Member> members_;
};

}  // namespace weft::flow::detail
