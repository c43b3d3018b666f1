for id, chunk in pairs(scripts) do
  -- Each script keeps globals of its own.
  scripts[id] = setmetatable({}, {__index = _G})
  setfenv(chunk, scripts[id])()
end
local function run(hook, handle)
  local script = scripts[handle:metadata():get(flag) or unflagged]
  local callback = script and rawget(script, hook)
  if callback then return callback(handle) end
end
