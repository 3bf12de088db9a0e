#pragma once

#include <mutex>
#include <string>
#include <vector>

#include <weft/actor/dead_letters.hpp>
#include <weft/cancel.hpp>
#include <weft/cluster/errors.hpp>
#include <weft/io/json.hpp>
#include <weft/metrics.hpp>

#include "cluster/broker.hpp"
#include "cluster/peer.hpp"
#include "support/harness.hpp"

namespace weft::test {

using Lines = std::vector<std::string>;

/// Waits until it holds. Throws `TimedOut` after a minute.
inline void eventually(ext::FunctionRef<bool()> holds) {
  with_timeout(60s, [&] {
    while (!holds()) sleep_for(2ms);
  });
}

inline double metric(const std::string& name) {
  for (const metrics::Family& family : metrics::collect()) {
    if (family.name == "weft_cluster_" + name) return family.samples.at(0).value;
  }
  throw std::out_of_range(name);
}

/// Collects the messages that the cluster could not deliver, as "TYPE BODY: REASON".
class DeadLetters {
 public:
  DeadLetters() {
    set_dead_letter_handler([this](const DeadLetter& letter) {
      const std::lock_guard lock(mutex_);
      if (const auto* const message = letter.as<cluster::Undelivered>()) {
        lines_.push_back(message->type + ' ' + std::string(message->body) + ": " + message->reason);
      }
    });
  }
  DeadLetters(const DeadLetters&) = delete;
  ~DeadLetters() { set_dead_letter_handler(nullptr); }

  Lines lines() const {
    const std::lock_guard lock(mutex_);
    return lines_;
  }

 private:
  mutable std::mutex mutex_;
  Lines lines_;
};

}  // namespace weft::test
