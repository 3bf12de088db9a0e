#include <weft/detail/holders.hpp>

#include <boost/unordered/unordered_flat_map.hpp>
#include <new>
#include <utility>

#include <weft/ext/known_wait.hpp>

namespace weft::detail {

/// How often each has locked.
struct Holders::Counts : boost::unordered_flat_map<Caller, std::size_t> {};

bool Holders::contains(Caller caller) const noexcept {
  return first_ == caller || second_ == caller || (others_ != nullptr && others_->contains(caller));
}

bool Holders::many() const noexcept {
  constexpr std::size_t few = 8;
  return others_ != nullptr && others_->size() > few;
}

void Holders::add_to(ext::Parties& parties) const noexcept {
  parties.add(first_);
  parties.add(second_);
  if (others_ == nullptr) return;
  for (const auto& [caller, count] : *others_) parties.add(caller);
}

void Holders::add_other(Caller caller) noexcept {
  try {
    if (others_ == nullptr) others_ = new Counts;
    ++(*others_)[caller];
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the lock works without the check
  }
}

void Holders::remove_other(Caller caller) noexcept {
  if (others_ == nullptr) return clear();
  const auto found = others_->find(caller);
  if (found == others_->end()) return clear();
  if (--found->second == 0) others_->erase(found);
}

void Holders::clear() noexcept {
  first_ = second_ = {};
  delete std::exchange(others_, nullptr);
}

}  // namespace weft::detail
