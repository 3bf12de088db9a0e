// Those cases of streams.cpp that Node's streams have. Usage: streams.js CASE COUNT SECONDS. Prints nanoseconds an
// item and the result, or nothing. Transforms are used because they are faster than `Readable.map` and `filter`.
'use strict';
const { Readable, Transform, Writable } = require('node:stream');
const { pipeline } = require('node:stream/promises');

function numbers(count) {
  let next = 0;
  return new Readable({
    objectMode: true,
    read() {
      while (this.push(next < count ? next++ : null));
    },
  });
}

const stage = (step) => new Transform({ objectMode: true, transform: (item, _, done) => done(null, step(item)) });

async function sum(...stages) {
  let total = 0;
  const write = (item, _, done) => {
    total += item;
    done();
  };
  await pipeline(...stages, new Writable({ objectMode: true, write }));
  return total;
}

const cases = {
  chain: (n) => sum(numbers(n), stage((x) => x * 3), stage((x) => (x % 2 === 0 ? x : undefined))),
  create: (n) => sum(Readable.from((function* () { for (let item = 0; item < n; item++) yield item; })())),
  subscriber: (n) => sum(numbers(n)),
  async range_for(n) {
    let total = 0;
    for await (const item of numbers(n)) total += item;
    return total;
  },
};

async function main(run, count, seconds) {
  let best = Infinity;
  let result;
  // The best of four rounds, so that the compiler has warmed up.
  for (let round = 0; round < 4; round++) {
    const start = performance.now();
    let items = 0;
    for (; performance.now() - start < seconds * 1000; items += count) result = await run(count);
    best = Math.min(best, ((performance.now() - start) * 1e6) / items);
  }
  console.log(best, result);
}

const [name, count, seconds] = process.argv.slice(2);
if (name in cases) main(cases[name], Number(count), Number(seconds));
