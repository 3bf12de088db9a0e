// Those cases of bench/streams/streams.cpp that Node's streams have. Usage: node streams.js CASE COUNT SECONDS
// Transforms are used because they are faster than `Readable.map` and `filter`.
'use strict';
const { Readable, Transform, Writable } = require('node:stream');
const { pipeline } = require('node:stream/promises');
const { report } = require('./timing');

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

const [name, count, seconds] = process.argv.slice(2);
report(Number(seconds), () => cases[name](Number(count)));
