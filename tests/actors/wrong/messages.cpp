#include <string_view>

#include <weft/actor/recipient.hpp>

struct Reset {};

struct Counter {
  long total = 0;
  long handle(long amount) { return total += amount; }
  void handle(std::string_view text) { total += static_cast<long>(text.size()); }
};

void use(const weft::ActorRef<Counter>& counter) {
#if defined(WRONG_SEND)
  counter.send(Reset{});
#elif defined(WRONG_ASK)
  counter.ask(Reset{});
#elif defined(WRONG_CONVERTIBLE)
  counter.send(1);
#elif defined(WRONG_RECIPIENT)
  const weft::Recipient<Reset> recipient = counter;
#elif defined(WRONG_VIEW)
  counter.send(std::string_view("text"));
#else
  counter.send(1L);
#endif
}
