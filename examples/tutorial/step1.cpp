#include <iostream>

#include <weft/weft.hpp>

using namespace std::chrono_literals;

int main() {
  weft::run([] {
    std::cout << "hello\n";
    weft::sleep_for(100ms);
    std::cout << "world\n";
  });
}
