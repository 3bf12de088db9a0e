// A generator that yields from inside a recursion, and one that is sent values.
#include <cstdio>
#include <string>

#include <weft/generator.hpp>

void walk(int low, int high, weft::Yield<int>& yield) {
  if (low == high) return;
  const int middle = (low + high) / 2;
  walk(low, middle, yield);
  yield(middle);
  walk(middle + 1, high, yield);
}

int main() {
  std::string digits;
  weft::Generator<int> in_order([](weft::Yield<int>& yield) { walk(0, 8, yield); });
  for (const int value : in_order) digits += std::to_string(value);

  weft::Generator<int, int> totals([](weft::Yield<int, int>& yield) {
    for (int total = 0;;) total += yield(total);
  });
  totals.next();
  totals.next(5);
  const int total = *totals.next(7);

  std::printf("%s %d\n", digits.c_str(), total);
  return digits == "01234567" && total == 12 ? 0 : 1;
}
