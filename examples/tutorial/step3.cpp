#include <iostream>

#include <weft/weft.hpp>

#include "rooms.hpp"

int main() {
  weft::run([] {
    const weft::ActorRef<Rooms> rooms = weft::spawn_actor<Rooms>();
    weft::all(weft::spawn_anywhere([rooms] { rooms.send(Reading{"hall", 19}); }),
              weft::spawn_anywhere([rooms] { rooms.send(Reading{"attic", 23}); }));
    for (const auto& [room, degrees] : rooms.ask(Latest{})) std::cout << room << ' ' << degrees << '\n';
  });
}
