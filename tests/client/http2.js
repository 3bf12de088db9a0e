// An HTTP/2 server that is not weft's. It reads a key and a certificate from its arguments, prints its port,
// and ends with its input.
const http2 = require("node:http2");
const [key, cert] = process.argv.slice(2);
let sessions = 0;
let written = 0;
const waiting = [];

function answer(request, response) {
  if (request.url === "/echo") return request.pipe(response);
  if (request.url === "/sessions") return response.end(String(sessions));
  if (request.url === "/written") return response.end(String(written));
  if (request.url === "/cut") return response.write("half", () => request.stream.destroy(new Error("cut")));
  if (request.url === "/together") {
    if (waiting.push(response) === 20) waiting.splice(0).forEach((each) => each.end("together"));
    return;
  }
  if (request.url !== "/large") return;
  const piece = Buffer.alloc(1 << 16, "x");
  written = 0;
  (function pump() {
    while (written < 48 << 20) {
      written += piece.length;
      if (!response.write(piece)) return response.once("drain", pump);
    }
    response.end();
  })();
}

const server = http2.createSecureServer({ key, cert, allowHTTP1: true }, answer);
server.on("session", () => ++sessions).listen(0, "127.0.0.1", () => console.log(String(server.address().port)));
process.stdin.on("end", () => process.exit()).resume();
