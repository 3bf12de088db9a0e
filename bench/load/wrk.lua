-- For wrk: sends the request in FILE, DEPTH times in each write. At the end it prints the responses, the
-- microseconds and the errors. Usage: wrk -s wrk.lua URL -- FILE DEPTH
local batch

function init(arguments)
  batch = string.rep(assert(io.open(arguments[1], "rb")):read("*a"), tonumber(arguments[2]))
end

function request()
  return batch
end

function done(summary)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status
  print(string.format("%d %d %d", summary.requests, summary.duration, failed))
end
