-- A response can pass one gateway twice, and must not get the value twice.
local function add_once(headers, name, value)
  local present = ("," .. (headers:get(name) or "") .. ","):gsub(", ", ",")
  local wanted = ("," .. value .. ","):gsub(", ", ",")
  if not present:find(wanted, 1, true) then
    headers:add(name, value)
  end
end
