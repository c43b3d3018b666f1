-- Indexed once, so that a request costs the same however many scopes there are.
local paths_of, longest = {}, 0
for _, scope in ipairs(scopes) do
  local host, path = (scope .. "/"):match("^([^/]*)(.*)")
  paths_of[host] = paths_of[host] or {}
  paths_of[host][path] = true
  longest = math.max(longest, #scope + 1)
end

local function covers(host, path)
  local paths = paths_of[host]
  if paths then
    for slash in path:gmatch("()/") do
      if paths[path:sub(1, slash)] then return true end
    end
  end
  return false
end

local function in_scope(headers)
  local host = (headers:get(":authority") or ""):lower():gsub(":%d*$", ""):gsub("%.$", "")
  local path = (((headers:get(":path") or ""):match("^/[^?#]*") or "") .. "/"):sub(1, longest)
  local domain = host:sub(-longest)
  for dot in domain:gmatch("()%.") do
    if covers("*" .. domain:sub(dot), path) then return true end
  end
  return covers(host, path) or covers("*", path)
end
