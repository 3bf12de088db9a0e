// How a layer above the core learns which loops can take more work.
#pragma once

#include <span>

#include <weft/ext/list.hpp>

namespace weft::detail {
class LoadMeter;
}

namespace weft::ext {

struct Load {
  /// The share of its recent time for which the loop has been awake, from 0 to 1.
  float busy = 0;
  /// One turn has held it for 10 ms or more, and still does.
  bool stalled = false;
};

/// Is told the load of a runtime's loops about a hundred times a second, except while all of them sleep. The
/// monitor thread makes the calls, so they go on while loops are stalled. A simulation makes none.
class LoadObserver : public Link<LoadObserver> {
 public:
  /// `loads` is indexed by loop. `weight`, from 0 to 1, is how much the time since the last call counts in
  /// the moving average `busy`, for an observer that keeps averages of its own. It may post work and wake
  /// waiters. It must not block, nor begin or end an observation.
  virtual void on_load(std::span<const Load> loads, float weight) noexcept = 0;

 protected:
  LoadObserver() = default;
  ~LoadObserver() = default;
};

/// Has `observer` told about the calling loop's runtime, which must outlive this object. Once it has been
/// destroyed, on any thread, no call is under way.
class [[nodiscard]] LoadObservation {
 public:
  /// Loops only.
  explicit LoadObservation(LoadObserver& observer);
  LoadObservation(const LoadObservation&) = delete;
  LoadObservation& operator=(const LoadObservation&) = delete;
  ~LoadObservation();

 private:
  LoadObserver& observer_;
  detail::LoadMeter& meter_;
};

}  // namespace weft::ext
