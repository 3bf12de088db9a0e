#pragma once

#include <string_view>

namespace weft::http {

/// It puts what it is sent into the document as text alone.
inline constexpr std::string_view page_html = R"html(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>weft</title>
<style>
  :root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif; }
  body { max-width: 56rem; margin: 1.5rem auto; padding: 0 1rem; }
  header { display: flex; flex-wrap: wrap; gap: 0 1.25rem; align-items: baseline; }
  h1 { margin: 0; }
  #summary { flex: 1 1 16rem; }
  .stale table { opacity: .4; }
  table { width: 100%; margin-top: 1.5rem; border-collapse: collapse; font-variant-numeric: tabular-nums; }
  caption { text-align: left; font-weight: 600; font-size: 1.1rem; }
  th, td { padding: .25rem .5rem; text-align: right; border-bottom: 1px solid #8884; }
  th { font-weight: 400; opacity: .7; }
  tr > :first-child { width: 35%; padding-left: 0; text-align: left; overflow-wrap: anywhere; }
  .bar { width: 25%; background: linear-gradient(to right, #39f6 var(--share), transparent 0); }
</style>
<header>
  <h1>weft</h1>
  <span id="summary" role="status">Sampling...</span>
  <a id="dump">Dump</a>
  <a id="trace">Trace for 1 s</a>
</header>
<table id="loops"><caption>Loops</caption></table>
<table id="busiest"><caption>Busiest actors</caption></table>
<table id="fullest"><caption>Fullest mailboxes</caption></table>
<table id="pools"><caption>Pools</caption></table>
<script>
'use strict';
const base = location.origin + location.pathname.replace(/\/$/, '');
const byId = id => document.getElementById(id);
const count = number => number.toLocaleString('en');
const bar = (share, text = `${Math.round(100 * share)}%`) => ({share, text});
const tables = {
  loops: {
    Loop: row => row.index, Load: row => bar(row.load), Lag: row => `${(1000 * row.lag).toFixed(1)} ms`,
    Ready: row => row.ready, Parked: row => row.parked, Steals: row => row.steals, Stalls: row => row.stalls,
  },
  busiest: {
    Actor: row => row.name, 'Share of a loop': row => bar(row.load), Messages: row => row.queued,
    Restarts: row => row.restarts,
  },
  fullest: {
    Actor: row => row.name,
    Messages: row => bar(row.queued / row.capacity, `${count(row.queued)} of ${count(row.capacity)}`),
    'Waiting senders': row => row.waiting, Restarts: row => row.restarts,
  },
  pools: {
    Pool: row => row.name, Threads: row => row.threads, Awake: row => row.awake, Queued: row => row.queued,
    Jobs: row => row.jobs,
  },
};

function addCell(line, value) {
  const cell = line.insertCell();
  cell.textContent = typeof value === 'number' ? count(value) : value.text ?? value;
  if (value.share === undefined) return;
  cell.className = 'bar';
  cell.style.setProperty('--share', `${100 * value.share}%`);
}

function show(stats) {
  byId('summary').textContent =
      `Up ${count(Math.round(stats.uptime))} s. Actors: ${count(stats.actors)}. Messages: ${count(stats.messages)}.`;
  for (const [id, columns] of Object.entries(tables)) {
    const body = byId(id).tBodies[0];
    body.replaceChildren();
    for (const row of stats[id]) {
      const line = body.insertRow();
      for (const column of Object.values(columns)) addCell(line, column(row));
    }
    if (stats[id].length === 0) addCell(body.insertRow(), 'None');
  }
}

async function refresh() {
  try {
    if (!document.hidden) {
      const response = await fetch(`${base}/stats?ms=500`, {signal: AbortSignal.timeout(10000)});
      if (!response.ok) throw new Error(`status ${response.status}`);
      show(await response.json());
      document.body.className = '';
    }
  } catch (error) {
    byId('summary').textContent = `No answer (${error.message}). Trying again.`;
    document.body.className = 'stale';
  }
  setTimeout(refresh, 500);
}

for (const id of ['dump', 'trace']) byId(id).href = `${base}/${id}`;
for (const [id, columns] of Object.entries(tables)) {
  const line = byId(id).createTHead().insertRow();
  for (const title of Object.keys(columns)) line.appendChild(document.createElement('th')).textContent = title;
  byId(id).createTBody();
}
refresh();
</script>
</html>
)html";

}  // namespace weft::http
