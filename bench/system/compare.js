#!/usr/bin/env node
// compare.js [BUILD_TREE [CASES]] times files, standard output and child processes in weft and in Node, and
// prints microseconds as a Markdown table. CASES is a regular expression.
'use strict';
const child = require('child_process');
const { once } = require('events');
const fs = require('fs');
const os = require('os');
const { join } = require('path');
const readline = require('readline');
const execFile = require('util').promisify(child.execFile);

const seconds = 0.3;
const large = { encoding: 'buffer', maxBuffer: 1 << 28 };

async function writeLines(stream) {
  const count = 10000;
  for (let n = 0; n < count; ++n) {
    if (!stream.write(`line ${n} of the output\n`)) await once(stream, 'drain');
  }
  await new Promise((done) => stream.write('', done));
  return count;
}

async function countEvents(emitter, event, weigh) {
  let sum = 0;
  emitter.on(event, (item) => (sum += weigh(item)));
  await once(emitter, 'close');
  return sum;
}

/** For each case, the form that leaves the loop free and, if there is one, the form that blocks it. */
function operations(path, data) {
  const copy = `${path}.copy`;
  const echo = async () => (await execFile('echo', ['hello'], large)).stdout.length;
  const call = (name, ...args) =>
    new Promise((done, fail) => fs[name](...args, (error, value) => (error ? fail(error) : done(value))));
  return {
    read: [async () => (await fs.promises.readFile(path)).length, () => fs.readFileSync(path).length],
    chunks: [() => countEvents(fs.createReadStream(path), 'data', (chunk) => chunk.length)],
    lines: [() => countEvents(readline.createInterface({ input: fs.createReadStream(path) }), 'line', () => 1)],
    stat: [async () => (await call('stat', path)).size, () => fs.statSync(path).size],
    list: [
      async () => (await call('readdir', path, { withFileTypes: true })).length,
      () => fs.readdirSync(path, { withFileTypes: true }).length,
    ],
    write: [
      async () => (await call('unlink', copy), await call('writeFile', copy, data), data.length),
      () => (fs.unlinkSync(copy), fs.writeFileSync(copy, data), data.length),
    ],
    replace: [
      async () => {
        await fs.promises.writeFile(`${copy}.tmp`, data, { flush: true });
        await fs.promises.rename(`${copy}.tmp`, copy);
        const folder = await fs.promises.open(join(copy, '..'));
        await folder.sync();
        await folder.close();
        return data.length;
      },
    ],
    stream: [
      async () => {
        await call('unlink', copy);
        const stream = fs.createWriteStream(copy);
        return writeLines(stream).finally(() => stream.end());
      },
    ],
    stdout: [() => writeLines(process.stdout)],
    spawn: [echo, () => child.execFileSync('echo', ['hello']).length],
    spawn16: [async () => (await Promise.all(Array.from({ length: 16 }, echo))).reduce((a, b) => a + b)],
    capture: [
      async () => (await execFile('cat', [path], large)).stdout.length,
      () => child.execFileSync('cat', [path], large).length,
    ],
  };
}

async function measure(form, name, path) {
  const operation = operations(path, /write|replace/.test(name) && fs.readFileSync(path))[name][form];
  if (!operation) return;
  const times = [];
  let result = await operation();
  for (const first = performance.now(); times.length < 3 || performance.now() - first < seconds * 1000; ) {
    const start = performance.now();
    result = form === 0 ? await operation() : operation();
    times.push(performance.now() - start);
  }
  console.error(times.sort((a, b) => a - b)[times.length >> 1] * 1000, result);
}

/** Each run has a process of its own, whose output goes through a pipe to `cat`. */
function timeOf(...command) {
  const script = 'set -o pipefail; "$@" | cat >/dev/null';
  const { status, stderr } = child.spawnSync('bash', ['-c', script, 'bash', ...command], { encoding: 'utf8' });
  if (status !== 0) throw new Error(`${command.join(' ')}: ${stderr}`);
  const [time, result] = stderr.trim().split(' ');
  return time ? { time: Number(time), result } : null;
}

function compare(folder, build = join(__dirname, '../../build/release'), filter = '') {
  const line = 'a line of the usual length, as in a log: 0123456789\n';
  const sizes = { '100 B': 100, '64 KB': 64e3, '1 MB': 1e6, '100 MB': 1e8 };
  for (const [name, size] of Object.entries(sizes)) {
    fs.writeFileSync(join(folder, name), Buffer.alloc(size, line), { flush: true });
  }
  fs.mkdirSync(join(folder, '1,000 names'));
  for (let n = 0; n < 1000; ++n) fs.writeFileSync(join(folder, '1,000 names', `file ${n}`), '');

  const cases = {
    read: Object.keys(sizes),
    chunks: ['100 MB'],
    lines: ['100 MB'],
    stat: ['100 B'],
    list: ['1,000 names'],
    write: ['100 B', '1 MB', '100 MB'],
    replace: ['100 B'],
    stream: ['10,000 lines'],
    stdout: ['10,000 lines'],
    spawn: ['echo'],
    spawn16: ['echo'],
    capture: ['100 MB'],
  };
  const figure = (value) => Number(value.toPrecision(value < 10 ? 2 : 3)).toLocaleString('en');
  console.log('| case | input | weft | Node | Node / weft | Node, blocking its loop |\n|---|---|---|---|---|---|');
  for (const [name, inputs] of Object.entries(cases)) {
    for (const input of inputs.filter((each) => new RegExp(filter).test(`${name} ${each}`))) {
      const path = join(folder, input);
      const ours = timeOf(join(build, 'bin/bench-system'), name, path, seconds);
      const [free, blocking] = [0, 1].map((form) => timeOf(process.execPath, __filename, '--measure', form, name, path));
      if ([free, blocking].some((peer) => peer && peer.result !== ours.result)) throw new Error(`${name} differs`);
      const cells = [ours.time, free.time, free.time / ours.time, blocking?.time].map((n) => (n ? figure(n) : ''));
      console.log(`| \`${name}\` | ${input} | ${cells.join(' | ')} |`);
    }
  }
}

const words = process.argv.slice(2);
if (words[0] === '--measure') {
  measure(Number(words[1]), words[2], words[3]);
} else {
  const folder = fs.mkdtempSync(join(os.tmpdir(), 'weft-'));
  try {
    compare(folder, ...words);
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
}
