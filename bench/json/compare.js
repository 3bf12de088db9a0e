#!/usr/bin/env node
// JSON and regular expressions in weft and in Node, on the same files.
// usage: compare.js PATH/TO/bench-json [SHAPE,... [BYTES,...]]
'use strict';
const {execFileSync} = require('child_process');
const fs = require('fs');
const os = require('os');
const path = require('path');

let seed = 1;
const random = () => (seed = seed * 48271 % 2147483647) / 2147483647;
const below = n => Math.floor(random() * n);
const pick = list => list[below(list.length)];
const words = 'the quick brown fox jumps over a lazy dog while seven wizards quietly box'.split(' ');
const rare = ['café', '"quoted"', 'line\n', '東京'];
const user = id => ({
  id, name: `${pick(words)} ${below(1e6)}`, active: random() < 0.5, score: below(1e4) / 100,
  tags: Array.from({length: below(4)}, () => pick(words)), address: {city: pick(words), zip: below(1e5)},
});
const sentence = length => Array.from({length}, () => pick(random() < 0.03 ? rare : words)).join(' ');

// Each gives one item of a file.
const shapes = {
  records: id => JSON.stringify(user(id)),
  indented: id => JSON.stringify(user(id), null, 2),
  numbers: () => JSON.stringify([random() * 360 - 180, random() * 180 - 90]),
  text: id => JSON.stringify({id, text: sentence(id === 0 ? 15 : 10 + below(100))}),
  log: () => `10.${below(256)}.${below(256)}.${below(256)} ${pick(['GET', 'POST', 'HEAD'])} ` +
      `/${pick(words)}/${below(1e4)} ${pick([200, 404])} ${pick(words)} ${pick(words)} ${pick(words)}\n`,
};

// Past 10 MB the items repeat, which saves the time to make them.
function make(shape, bytes) {
  const items = [];
  for (let size = 0, distinct = 0; size < bytes; size += Buffer.byteLength(items.at(-1)) + 1) {
    items.push(size < 1e7 ? shapes[shape](distinct++) : items[items.length - distinct]);
  }
  return shape === 'log' ? items.join('') : `[${items.join(',')}]`;
}

// As `report` in json.cpp.
function time(operation) {
  let best = 1e9, count;
  for (let batch = 0; batch < (best > 0.5 ? 2 : 3); ++batch) {
    const start = performance.now();
    let elapsed = 0, runs = 0;
    while (elapsed < 0.04) {
      for (const goal = runs + 1 + (runs >> 2); runs < goal; ++runs) count = operation();
      elapsed = (performance.now() - start) / 1000;
    }
    best = Math.min(best, elapsed / runs);
  }
  return {seconds: best, count};
}

// Node is given a string that is already decoded, and need not encode what it writes.
function timeNode(shape, text) {
  if (shape === 'log') {
    return {
      'test': time(() => +/[a-z]+@[a-z]+\.org/.test(text)),
      'find-all': time(() => [...text.matchAll(/(GET|POST) (\S+) (\d{3})/g)].length),
      'replace': time(() => text.replace(/\d+\.\d+\.\d+\.\d+/g, 'x').length),
      'split': time(() => text.split(/\r?\n/).length),
    };
  }
  let value;
  const parse = time(() => (value = null, value = JSON.parse(text)).length);
  const write = time(() => JSON.stringify(value) && value.length);
  return {parse, 'parse-struct': parse, write, 'write-struct': write};
}

const [program, wanted = Object.keys(shapes).join(), sizes = '100,1e4,1e6,1e8'] = process.argv.slice(2);
const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'weft-json-'));
process.on('exit', () => fs.rmSync(folder, {recursive: true}));
const file = path.join(folder, 'input');
console.log('weft in MB/s, and how many times as fast as Node it is');
for (const shape of wanted.split(',')) {
  for (const bytes of sizes.split(',').map(Number)) {
    if (shape === 'indented' && bytes > 1e7) continue;  // it keeps the whole run under a minute
    fs.writeFileSync(file, make(shape, bytes));
    const {size} = fs.statSync(file);
    const lines = execFileSync(program, [shape, file], {encoding: 'utf8'}).trim().split('\n');
    const node = timeNode(shape, fs.readFileSync(file, 'utf8'));
    const cells = lines.map(line => line.split(' ')).map(([name, seconds, count]) => {
      if (+count !== node[name].count) throw new Error(`${name}: weft found ${count}, Node ${node[name].count}`);
      const speed = (size / seconds / 1e6).toFixed(0);
      return `${name} ${speed.padStart(5)} ${(node[name].seconds / seconds).toFixed(1).padStart(4)}x`;
    });
    console.log(`${shape.padEnd(8)} ${String(size).padStart(9)} B   ${cells.join('   ')}`);
  }
}
