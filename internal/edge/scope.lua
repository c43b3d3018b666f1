local function host_matches(pattern, host)
  if pattern:sub(1, 1) ~= "*" then
    return host == pattern
  end
  return pattern == "*" or host:sub(1 - #pattern) == pattern:sub(2)
end

local function in_scope(headers)
  local host = (headers:get(":authority") or ""):lower():gsub(":%d*$", ""):gsub("%.$", "")
  local path = (headers:get(":path") or ""):match("^[^?#]*") .. "/"
  for _, scope in ipairs(scopes) do
    if host_matches(scope.host, host) and path:sub(1, #scope.path) == scope.path then
      return true
    end
  end
  return false
end
