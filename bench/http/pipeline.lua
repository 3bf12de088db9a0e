-- For wrk: sends the request DEPTH times in each write, as a POST if there is a file with its body.
-- Usage: wrk -s pipeline.lua URL -- DEPTH [BODY]
local batch

function init(arguments)
  if arguments[2] then
    wrk.method = "POST"
    wrk.body = assert(io.open(arguments[2])):read("*a")
  end
  batch = string.rep(wrk.format(), tonumber(arguments[1]))
end

function request()
  return batch
end
