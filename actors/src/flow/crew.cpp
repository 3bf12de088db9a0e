#include <weft/flow/detail/crew.hpp>

namespace weft::flow::detail {

/// Stands for a task while it serves.
class Crew::Member final : public ext::Work {
 public:
  Member(Crew& its_crew, ext::Work& task) noexcept : crew(its_crew), task_(task), label_(task.label()) {}

  ext::Label label() const noexcept override { return label_; }
  void suspending() noexcept override { task_.suspending(); }
  ext::Work* joiner() noexcept override {
    return crew.waiting_.empty() ? task_.joiner() : crew.waiting_.front().join_.work;
  }

  Crew& crew;

 private:
  ext::Work& task_;
  const ext::Label label_;
};

Crew::Awaited::Awaited(Crew* crew) noexcept {
  if (crew == nullptr || crew->loop_ != join_.loop) return;
  const ext::Strand* const strand = ext::Strand::current();
  if (strand == nullptr || strand->owner() != crew->owner_) return;
  crew->waiting_.push_back(*this);
  joining_.emplace(join_);
}

ext::Ref<Crew> Crew::form() {
  const ext::Strand* const strand = ext::Strand::current();
  if (strand == nullptr || strand->owner() == nullptr) return {};
  return ext::Ref<Crew>::adopt(new Crew(*strand->owner()));
}

ext::Ref<Crew> Crew::current() noexcept {
  auto* const member = dynamic_cast<Member*>(&ext::Strand::current()->work());
  return member != nullptr ? ext::Ref<Crew>::share(&member->crew) : ext::Ref<Crew>();
}

void Crew::serve(Crew* crew, ext::FunctionRef<void()> work) {
  if (crew == nullptr) return work();
  ext::Strand& strand = *ext::Strand::current();
  Member member(*crew, strand.work());
  const ext::Strand::Loan loan(strand, member, strand.owner());
  work();
}

}  // namespace weft::flow::detail
