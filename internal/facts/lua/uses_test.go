package lua_test

import (
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/lua"
)

func TestLibraryWrites(t *testing.T) {
	for source, want := range map[string]bool{
		`string.allowed = f`:                     true,
		`function table.has() end`:               true,
		`string["allowed"] = f`:                  true,
		`local s = string s.allowed = f`:         true,
		`local string = string string.x = f`:     true,
		`rawset(math, "pi", 3)`:                  true,
		`x = string.lower(y) == table.concat(z)`: false,
		`local os = agent() print(os)`:           false,
		`x = {os = 1, y = z.table, "string"}`:    false,
	} {
		script, err := lua.Parse(source)
		if err != nil {
			t.Fatal(err)
		}
		if _, got := script.LibraryWrite(); got != want {
			t.Errorf("%s: got %t", source, got)
		}
	}
}
