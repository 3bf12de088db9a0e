#pragma once

#include <cstdint>

#include <weft/detail/activity.hpp>
#include <weft/ext/pool.hpp>
#include <weft/ext/ref.hpp>

namespace weft::detail {

/// An activity that counts its own references.
class CountedActivity : public Activity, public ext::Pooled {
 public:
  virtual ~CountedActivity() = default;

  void retain() noexcept { references_.add(); }
  void release() noexcept {
    if (references_.drop()) delete this;
  }

 protected:
  CountedActivity(std::source_location origin, std::uint32_t references) noexcept
      : Activity(origin), references_(references) {}

  /// Destroys the function, unbinds the activity, and drops the loop's reference.
  void finish() noexcept;

 private:
  ext::RefCount references_;
};

/// A function that is called once, from one of a loop's queues.
class Callback : public CountedActivity, protected ext::Runnable {
 public:
  explicit Callback(std::source_location origin) noexcept : CountedActivity(origin, 1), Runnable(&call) {}

  /// Takes over the caller's reference.
  void start(ext::Queue queue, const char* operation);

  ext::Label label() const noexcept override { return label_as("callback"); }

 private:
  static void call(ext::Runnable& self) noexcept;
};

}  // namespace weft::detail
