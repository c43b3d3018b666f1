package lua_test

import "testing"

func TestEveryReaderFindsTheSameArgument(t *testing.T) {
	for argument, want := range map[string]string{
		`"a"`: "a", `[[a]]`: "a", `[==[a]==]`: "a", `name`: "a", `names.first`: "a",
		`"\97"`: "", "[[\na]]": "", `name .. "b"`: "", `os.getenv("A") or name`: "",
		`(configured() or names).first`: "",
	} {
		script := parse(t, hook(`local name = "a" local names = {first = name} `+
			`h:headers():remove(`+argument+`) h:headers():get(`+argument+`) h:httpCall(`+argument+`, {}, "", 1)`))
		var cluster string
		for _, use := range script.CalledClusters() {
			cluster = use.Name
		}
		for i, got := range []string{script.RequestEdits()[0].Name, script.RequestHeaderReads()[0], script.ConstantArguments("get")[0][0], cluster} {
			if got != want {
				t.Errorf("%s: reader %d got %q, want %q", argument, i, got, want)
			}
		}
	}
}

func TestAFieldIsNoConstantWhereItsTableMayBeFilledUnseen(t *testing.T) {
	for want, stores := range map[string][]string{
		"a": {`other[key()] = ":path"`, `for _, name in pairs(names) do print(name, type(names), names[name]) end`, `h:respond(names)`},
		"": {
			`names[key()] = ":path"`, `local alias = names alias[key()] = ":path"`, `rawset(names, "first", ":path")`,
			`table.insert(other, names) other[1].first = ":path"`, `for _, t in ipairs({names}) do t.first = ":path" end`,
			`for _, t in pairs({n = names}) do t.first = ":path" end`, `other.n = names other[key()].first = ":path"`,
			`setmetatable(other, {__newindex = names}).first = ":path"`, `require("m").fill({inner = names})`, `shared().names = names`,
			`local function fill(...) (...).first = ":path" end fill(names)`, `local _, t = pcall(function() return names end) t.first = ":path"`,
			`local _, t = (function() return 1, names end)() t.first = ":path"`, `local names = {first = "a", [key()] = ":path"}`,
			`local _, t = assert(true, names) t.first = ":path"`,
		},
	} {
		for _, store := range stores {
			script := parse(t, hook(`local names, other = {first = "a"}, {} `+store+` h:headers():remove(names.first)`))
			if got := script.ConstantArguments("remove"); len(got) != 1 || got[0][0] != want {
				t.Errorf("%s: %q", store, got)
			}
		}
	}
}

func TestAParameterOrAGlobalIsNoConstantWhereItMayBeSetUnseen(t *testing.T) {
	for more, want := range map[string]string{
		`require("cjson")`: "a", `drop(unpack(args))`: "", `;({drop})[1](h, ":path")`: "", `;(":path"):gsub(".+", drop)`: "",
		`rawset(_G, "NAME", ":path")`: "", `loadstring("NAME = ':path'")()`: "", `xpcall(fail, drop)`: "",
	} {
		script := parse(t, `NAME = "a" `+hook(`local function drop(from, name) from:headers():remove(name) end drop(h, NAME) `+more))
		if got := script.ConstantArguments("remove"); len(got) != 1 || got[0][0] != want {
			t.Errorf("%s: %q", more, got)
		}
	}
}
