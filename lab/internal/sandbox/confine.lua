do
  local G, error, load, pairs, stderr, tostring = _G, error, load, pairs, io.stderr, tostring
  local function refused(name)
    return function()
      stderr:write("MARK", name, "\n")
      stderr:flush()
      error("the lab does not run " .. name, 2)
    end
  end
  for name in string.gmatch("CALLS", "%S+") do
    local library, field = name:match("(%w+)%.(%w+)")
    if library then G[library][field] = refused(name) else G[name] = refused(name) end
  end
  for name in pairs(debug) do
    if name ~= "traceback" then debug[name] = refused("debug." .. name) end
  end

  local loaded, preload = {}, {}
  for name in string.gmatch("_G bit coroutine debug io jit jit.opt math os string table table.new table.clear", "%S+") do
    loaded[name] = require(name)
  end
  for name in string.gmatch("MODULES", "%S+") do preload[name] = refused(name) end
  package = {loaded = loaded, preload = preload, loaders = {}, path = "", cpath = "", config = package.config,
    loadlib = package.loadlib, searchpath = package.searchpath}
  loaded.package = package
  function require(name)
    if not loaded[name] then
      if not preload[name] then error("module '" .. tostring(name) .. "' not found", 2) end
      loaded[name] = preload[name](name) or loaded[name] or true
    end
    return loaded[name]
  end

  function G.load(chunk, name, _, env) return load(chunk, name, "t", env) end
  G.loadstring = G.load
end
