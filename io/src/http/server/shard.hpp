#pragma once

#include <weft/ext/list.hpp>
#include <weft/future.hpp>

#include "http/server/site.hpp"
#include "poll/fd.hpp"

namespace weft::http {

/// One loop's part of a server. Only that loop may touch it.
class Shard {
 public:
  /// A connection, in any protocol.
  class Member : public ext::Link<Member> {
   public:
    /// Closes once the request that has begun, if any, is answered. Neither call destroys the member.
    virtual void drain() noexcept = 0;

    /// Cancels what is running, and closes.
    virtual void abort() noexcept = 0;

   protected:
    ~Member() = default;
  };

  /// Serves until `drain` has been called and the last member has gone. If it is cancelled, it aborts the
  /// members and waits for them.
  void run(Site& site);

  /// Takes a new connection, or closes it if the shard is not serving.
  void adopt(io::Fd fd, const Address& peer) noexcept;

  void drain() noexcept;
  bool draining() const noexcept { return draining_; }

  // For members.
  Site& site() const noexcept { return *site_; }
  void add(Member& member) noexcept { members_.push_back(member); }
  void remove(Member& member) noexcept;

 private:
  void check_drained() noexcept;

  Site* site_ = nullptr;
  ext::List<Member, Member> members_;
  bool draining_ = false;
  const Promise<> drained_;
};

}  // namespace weft::http
