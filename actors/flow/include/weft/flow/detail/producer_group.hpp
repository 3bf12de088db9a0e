// How flows tell the wait graph whom a stage waits for. A stage that waits for an item names the
// `ProducerGroup` upstream of it. A stage that waits for room or for demand names its reader. So the graph
// can follow a cycle through a flow in either direction.
#pragma once

#include <weft/ext/biased_lock.hpp>
#include <weft/ext/known_wait.hpp>
#include <weft/ext/list.hpp>
#include <weft/ext/ref.hpp>

namespace weft::flow::detail {

/// A known wait whose parties `find(ext::Parties&)` names. The rules of `ext::KnownWait` apply to `find`: it
/// is called on any thread, and names nobody if the wait is about to end.
template <class Find>
class StageWait final : public ext::KnownWait {
 public:
  explicit StageWait(Find find) noexcept : find_(find) {}

 private:
  void find_parties(ext::Parties& parties) noexcept override { find_(parties); }

  Find find_;
};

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
