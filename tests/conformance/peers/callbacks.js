// Reads programs, one on each line, runs each until the loop is empty, and prints its trace on one line.
// node_test.cpp has the same interpreter for weft.
'use strict';
const fs = require('node:fs');

function start(routines, trace, timers) {
  const steps = {
    tick: (target) => process.nextTick(call, target),
    microtask: (target) => queueMicrotask(() => call(target)),
    immediate: (target) => setImmediate(call, target),
    timeout: (target, delay) => timers.push([target, setTimeout(call, delay, target)]),
    interval(target, period) {
      let beats = 0;
      const timer = setInterval(() => {
        if (++beats === 3) clearInterval(timer);
        call(target);
      }, period);
      timers.push([target, timer]);
    },
    clear: (target) => timers.forEach(([id, timer]) => id === target && clearTimeout(timer)),
    unref: (target) => timers.forEach(([id, timer]) => id === target && timer.unref()),
    ref: (target) => timers.forEach(([id, timer]) => id === target && timer.ref()),
    busy(_, length) {
      for (const end = performance.now() + length; performance.now() < end; );
    },
  };
  function call(routine) {
    trace.push(routine);
    for (const [name, target, amount] of routines[routine]) steps[name](target, amount);
  }
  // An I/O callback stands where weft's tasks do: after the timers and before the immediates.
  fs.access(__filename, () => call(0));
}

function runFrom(programs, index, output) {
  if (index === programs.length) return console.log(output.join('\n'));
  const trace = [];
  const timers = [];
  process.once('beforeExit', () => {
    for (const [, timer] of timers) clearTimeout(timer);
    output.push(trace.join(' '));
    runFrom(programs, index + 1, output);
  });
  start(JSON.parse(programs[index]), trace, timers);
}

runFrom(fs.readFileSync(0, 'utf8').trim().split('\n'), 0, []);
