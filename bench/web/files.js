// The least that a file server on Node does. Usage: node files.js FOLDER PORT
const fs = require('node:fs');
const [folder, port] = process.argv.slice(2);

require('node:http').createServer((request, response) => {
  const path = `${folder}/${require('node:path').basename(request.url)}`;
  fs.stat(path, (error, status) => {
    if (error) return response.writeHead(404).end();
    response.writeHead(200, {'Content-Length': status.size, 'Last-Modified': status.mtime.toUTCString()});
    fs.createReadStream(path).pipe(response);
  });
}).listen(Number(port), '127.0.0.1');
