// A state machine. A message that its state cannot handle waits for one that can.
#include <cstdio>

#include <weft/weft.hpp>

using namespace std::chrono_literals;

struct Coin {
  int value;
};
struct Push {};

struct Turnstile {
  struct Locked {};
  struct Unlocked {
    int paid;
  };
  weft::Behaviour<Locked, Unlocked> behaviour;

  void handle(Locked&, Coin coin) { behaviour.become(Unlocked{coin.value}); }
  int handle(Unlocked& state, Push) {
    behaviour.become(Locked{});
    return state.paid;
  }
};

int main() {
  const int paid = weft::run([] {
    const auto turnstile = weft::spawn_actor<Turnstile>();
    turnstile.send_after(10ms, Coin{50});
    return turnstile.ask(Push{});  // set aside until the coin has come
  });
  std::printf("let through for %d\n", paid);
  return paid == 50 ? 0 : 1;
}
