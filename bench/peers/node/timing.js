// The twin of bench/timing.hpp. It warms up for twice as long, for the compiler's sake.
'use strict';

exports.report = async (seconds, operation, print = console.log) => {
  let mean, result;
  for (const length of [2 * seconds, seconds]) {
    const start = performance.now();
    for (let calls = 0, elapsed = 0; elapsed < length; mean = elapsed / calls) {
      for (const goal = calls + 1 + (calls >> 2); calls < goal; ++calls) {
        result = operation();
        if (result instanceof Promise) result = await result;
      }
      elapsed = (performance.now() - start) / 1000;
    }
  }
  print(`${mean} ${result}`);
};
