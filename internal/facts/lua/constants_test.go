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

func TestAFieldIsNoConstantWhereItsTableGetsComputedKeys(t *testing.T) {
	for store, want := range map[string]string{`other[key()] = ":path"`: "a", `names[key()] = ":path"`: ""} {
		script := parse(t, hook(`local names, other = {first = "a"}, {} `+store+` h:headers():remove(names.first)`))
		if got := script.ConstantArguments("remove"); len(got) != 1 || got[0][0] != want {
			t.Errorf("%s: %q", store, got)
		}
	}
}
