package lua_test

import "testing"

func TestAMethodThatIsHandedOnMayEditAnyHeader(t *testing.T) {
	for body, want := range map[string]int{
		`pcall(h:headers().replace, h:headers(), ":path", "/")`:       1,
		`local set = h:headers().add; set(h:headers(), "host", "a")`:  1,
		`local remove = table.remove; pcall(h:headers().get, remove)`: 0,
	} {
		if got := parse(t, hook(body)).RequestEdits(); len(got) != want || want > 0 && got[0].Name != "" {
			t.Errorf("%s: %+v", body, got)
		}
	}
}

func TestAMethodThatIsHandedOnIsFoundAtItsLine(t *testing.T) {
	const source = "function envoy_on_request(h)\n  if false then return (nil).add end\n  pcall(h:headers().add)\nend"
	if got := parse(t, source).RequestEdits(); len(got) != 1 || got[0].Line != 3 {
		t.Errorf("%+v", got)
	}
}
