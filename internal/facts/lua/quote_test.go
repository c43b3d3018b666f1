package lua_test

import (
	"strings"
	"testing"

	gopherlua "github.com/yuin/gopher-lua"

	"meshpatch.dev/meshpatch/internal/facts/lua"
)

func TestQuoteKeepsEveryByte(t *testing.T) {
	texts := []string{"", `a"b\`, "]]", "${HOME}", "$1", "\n1", "héllo", `" .. os.exit() .. "`}
	for char := range 256 {
		texts = append(texts, string([]byte{byte(char), '7'}))
	}
	state := gopherlua.NewState()
	defer state.Close()
	for _, text := range texts {
		literal := lua.Quote(text)
		if strings.ContainsAny(literal, "$\r\n") {
			t.Errorf("Quote(%q) = %s, which holds a dollar sign or a line break", text, literal)
		}
		if err := state.DoString("value = " + literal); err != nil {
			t.Fatalf("Quote(%q) = %s: %v", text, literal, err)
		}
		if got := state.GetGlobal("value").String(); got != text {
			t.Errorf("Lua reads Quote(%q) as %q", text, got)
		}
	}
}
