// The twin of bench/json/json.cpp. Usage: node json.js SHAPE OPERATION FILE SECONDS
'use strict';
const { readFileSync } = require('node:fs');
const { report } = require('./timing');

const [, name, file, seconds] = process.argv.slice(2);
const text = readFileSync(file, 'utf8');
const value = name.startsWith('write') && JSON.parse(text);
const operations = {
  parse: () => JSON.parse(text).length,
  write: () => JSON.stringify(value) && value.length,
  test: () => +/[a-z]+@[a-z]+\.org/.test(text),
  'find-all': () => [...text.matchAll(/(GET|POST) (\S+) (\d{3})/g)].length,
  replace: () => text.replace(/\d+\.\d+\.\d+\.\d+/g, 'x').length,
  split: () => text.split(/\r?\n/).length,
};
report(Number(seconds), operations[name.replace('-struct', '')]);
