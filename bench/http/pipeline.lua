-- For wrk: sends the request DEPTH times in each write. Usage: wrk -s pipeline.lua URL -- DEPTH
local batch

function init(arguments)
  batch = string.rep(wrk.format(), tonumber(arguments[1]))
end

function request()
  return batch
end
