#pragma once

#include <pthread.h>

#include <csignal>
#include <initializer_list>

namespace weft::detail {

/// Gives the calling thread its present signal mask back at the end of the block.
class SavedSignalMask {
 public:
  SavedSignalMask(const SavedSignalMask&) = delete;
  SavedSignalMask& operator=(const SavedSignalMask&) = delete;

 protected:
  SavedSignalMask() = default;
  ~SavedSignalMask() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

  /// Once, as `pthread_sigmask`.
  void change(int how, const sigset_t& signals) noexcept { pthread_sigmask(how, &signals, &before_); }

 private:
  sigset_t before_{};
};

/// A thread that is started while this lives takes none of the process's signals, and has no `SIGPIPE`.
struct SignalsBlocked : SavedSignalMask {
  SignalsBlocked() noexcept {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&blocked, fault);
    change(SIG_BLOCK, blocked);
  }
};

/// For `survive_faults`, on a thread whose mask comes from the program. A fault that is blocked kills.
struct FaultsUnblocked : SavedSignalMask {
  FaultsUnblocked() noexcept {
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    change(SIG_UNBLOCK, faults);
  }
};

}  // namespace weft::detail
