// Usage: node client.js fetch|http whole|stream URL CONCURRENCY SECONDS. It does what bench/client/client.cpp does.
const http = require("node:http");
const [api, mode, url, concurrency, seconds] = process.argv.slice(2);
let requests = 0;
let bytes = 0;

async function withFetch() {
  const response = await fetch(url);
  if (mode === "stream") {
    for await (const piece of response.body) bytes += piece.length;
  } else {
    const body = await response.arrayBuffer();
    bytes += body.byteLength;
  }
}

function withHttp() {
  return new Promise((resolve, reject) => {
    const pieces = [];
    http.get(url, (response) => {
      response.on("data", (piece) => (mode === "stream" ? (bytes += piece.length) : pieces.push(piece)));
      response.on("end", () => resolve((bytes += Buffer.concat(pieces).length)));
    }).on("error", reject);
  });
}

async function askFor(length) {
  const end = performance.now() + length * 1000;
  const ask = api === "fetch" ? withFetch : withHttp;
  await Promise.all(Array.from({ length: Number(concurrency) }, async () => {
    for (; performance.now() < end; ++requests) await ask();
  }));
}

askFor(3 * seconds).then(async () => {  // The compiler needs longer.
  requests = bytes = 0;
  const start = performance.now();
  const before = process.cpuUsage();
  await askFor(seconds);
  const cpu = process.cpuUsage(before);
  console.log(requests, bytes, (performance.now() - start) / 1e3, (cpu.user + cpu.system) / 1e6);
  process.exit();
});
