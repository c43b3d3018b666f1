-- A mock of Envoy's Lua filter. It offers only methods that Istio 1.9 has, and fails where Envoy does.

local function text(value)
  if type(value) ~= "string" and type(value) ~= "number" then
    error("string expected, got " .. type(value), 3)
  end
  return tostring(value)
end

local function copy(value)
  if type(value) ~= "table" then return value end
  local result = {}
  for key, item in pairs(value) do result[key] = copy(item) end
  return result
end

-- Envoy's objects answer to pairs() through __pairs, which its build of LuaJIT honours.
local function pairs52(value)
  local meta = getmetatable(value)
  if meta and meta.__pairs then return meta.__pairs(value) end
  return pairs(value)
end

local function object(methods, iterate)
  for name, method in pairs(copy(methods)) do
    methods[name] = function(self, ...)
      if type(self) ~= "table" or (getmetatable(self) or {}).__index ~= methods then
        error("calling '" .. name .. "' on bad self", 2)
      end
      return method(...)
    end
  end
  return setmetatable({}, {__index = methods, __pairs = iterate})
end

local function header_map(list)
  local iterating = false
  local function writable()
    if iterating then error("header map cannot be modified while iterating", 3) end
  end
  local function add(name, value)
    writable()
    -- Envoy reads the value as a C string.
    value = text(value)
    list[#list + 1] = {name = text(name):lower(), value = value:sub(1, (value:find("\0", 1, true) or 0) - 1)}
  end
  local function remove(name)
    writable()
    for index = #list, 1, -1 do
      if list[index].name == text(name):lower() then table.remove(list, index) end
    end
  end
  local function replace(name, value)
    value = text(value)
    remove(name)
    add(name, value)
  end
  local function get(name)
    local found = {}
    for _, header in ipairs(list) do
      if header.name == text(name):lower() then found[#found + 1] = header.value end
    end
    if #found > 0 then return table.concat(found, ",") end
  end
  return object({add = add, remove = remove, replace = replace, get = get}, function()
    if iterating then error("cannot create a second iterator before completing the first") end
    iterating = true
    local index = 0
    return function()
      index = index + 1
      if list[index] then return list[index].name, list[index].value end
      iterating = false
    end
  end)
end

local function metadata_map(fields, set)
  local function get(key)
    if fields[text(key)] ~= nil then return copy(fields[text(key)]) end
  end
  return object({get = get, set = set}, function() return pairs(copy(fields)) end)
end

local function stream_info(stream)
  local dynamic = metadata_map(stream.dynamic, function(namespace, key, value)
    stream.dynamic[text(namespace)] = stream.dynamic[text(namespace)] or {}
    stream.dynamic[text(namespace)][text(key)] = copy(value)
  end)
  return object({
    protocol = function() return "HTTP/1.1" end,
    dynamicMetadata = function() return dynamic end,
    downstreamSslConnection = function() return nil end,
  })
end

local function buffer(message)
  return object({
    length = function() return #message.body end,
    getBytes = function(index, length) return message.body:sub(index + 1, index + length) end,
    setBytes = function(bytes)
      message.body = text(bytes)
      return #message.body
    end,
  })
end

local function local_reply(fields, body)
  local status = tonumber(fields[":status"])
  if not status or status < 200 or status > 599 then error(":status must be between 200-599", 3) end
  local names, reply = {}, {headers = {}, body = body and text(body) or ""}
  for name in pairs(fields) do names[#names + 1] = name end
  table.sort(names)
  for _, name in ipairs(names) do
    for _, value in ipairs(type(fields[name]) == "table" and fields[name] or {fields[name]}) do
      header_map(reply.headers):add(name, value)
    end
  end
  return reply
end

local function stream_handle(stream, filter, message)
  local headers = header_map(message.headers)
  local methods = {
    headers = function() return headers end,
    trailers = function() end,
    metadata = function() return metadata_map(filter.metadata or {}) end,
    streamInfo = function() return stream_info(stream) end,
    connection = function() return object({ssl = function() return nil end}) end,
    body = function(always)
      if always or message.body ~= "" then return buffer(message) end
    end,
    respond = function(fields, body)
      if stream.response then error("respond not currently supported in the response path", 2) end
      stream.response = local_reply(fields, body)
      coroutine.yield()
    end,
  }
  for _, level in ipairs({"Trace", "Debug", "Info", "Warn", "Err", "Critical"}) do
    methods["log" .. level] = function(line) table.insert(stream.logs, text(line)) end
  end
  return object(methods)
end

-- Every script has a Lua state of its own, and its hooks are looked up once, after it has loaded.
local function load_hooks(script)
  local globals = {}
  for name, value in pairs(_G) do globals[name] = value end
  globals._G, globals.pairs = globals, pairs52
  setfenv(assert(loadstring(script, "script")), globals)()
  return {request = globals.envoy_on_request, response = globals.envoy_on_response}
end

-- An error in a hook is logged, and the stream goes on.
local function call(stream, filter, hook, message)
  if type(hook) ~= "function" then return end
  local ok, fault = coroutine.resume(coroutine.create(hook), stream_handle(stream, filter, message))
  if not ok then table.insert(stream.errors, tostring(fault)) end
end

-- A script may set any value, but the router does not send a request with a line break in one.
local function refusal(request)
  for _, header in ipairs(request.headers) do
    if header.value:find("[\r\n]") then return local_reply({[":status"] = "503"}, "invalid header value for: " .. header.name) end
  end
end

local function run(exchange)
  local stream, filters, hooks = {dynamic = {}, logs = {}, errors = {}}, exchange.filters, {}
  for index, filter in ipairs(filters) do hooks[index] = load_hooks(filter.script) end
  for index, filter in ipairs(filters) do
    if not stream.response then call(stream, filter, hooks[index].request, exchange.request) end
  end
  stream.response = stream.response or refusal(exchange.request)
  local forwarded = not stream.response and exchange.request or nil
  stream.response = stream.response or exchange.response
  -- A local reply passes through every filter, even those that never saw the request.
  for index = #filters, 1, -1 do call(stream, filters[index], hooks[index].response, stream.response) end
  return {forwarded = forwarded, response = stream.response, logs = stream.logs, errors = stream.errors}
end

local function json(value)
  if type(value) == "string" then
    return '"' .. value:gsub('[%c"\\]', function(char) return string.format("\\u%04x", char:byte()) end) .. '"'
  end
  local parts = {}
  for index, item in ipairs(value) do parts[index] = json(item) end
  if #parts > 0 then return "[" .. table.concat(parts, ",") .. "]" end
  for key, item in pairs(value) do parts[#parts + 1] = json(key) .. ":" .. json(item) end
  return #parts > 0 and "{" .. table.concat(parts, ",") .. "}" or "null"
end

local outcomes = {}
local function exchange(description) outcomes[#outcomes + 1] = run(description) end
local function report() return json(outcomes) end
