package suite

import (
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/report/labreport"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/tools/schema"
)

const head = "apiVersion: meshpatch.dev/v1alpha1\nkind: Test\nspec:\n  cases:\n  - "

func TestBadTestsNameTheirLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "t.yaml: the file holds no Test",
		"apiVersion: v1\nkind: Service\n": "t.yaml:1: this is no Test",
		"apiVersion: meshpatch.dev/v1alpha1\nkind: Test\n":                         "spec.cases: is empty",
		head + "request: {url: 'http://a'}\n    expect: {staus: 200}":              `t.yaml:6: spec.cases[0].expect.staus: unknown key; did you mean "status"`,
		head + "request: {url: a/b}":                                               "t.yaml:5: spec.cases[0].request.url: must be such as",
		head + "request: {url: 'http://a/b c'}":                                    "holds a space",
		head + "request: {url: 'http://a', headers: {a: \"b\\r\\nc: d\"}}":         "headers.a: holds a line break",
		head + "request: {url: 'http://a', headers: {'a b': c}}":                   "is no header name",
		head + "request: {url: 'http://a', headers: {a: {b: c}}}":                  "must be a value or a list",
		head + "request: {url: 'http://a', raw: x, method: PUT}":                   "is the whole request",
		head + "request: {url: 'http://a', jwt: {}}":                               "jwt.claims: must be a map",
		head + "request: {url: 'http://a', from: '::1'}":                           "must be an IPv4 address",
		head + "request: {url: 'http://a'}\n    expect: {headers: {a: []}}":        "is an empty list",
		head + "request: {url: 'http://a'}\n    stubs: [{host: a}, {host: a}]":     "t.yaml:6: spec.cases[0].stubs[1].host: a already has a stub",
		head + "request: {url: 'http://a'}\n    expect: {closed: true, status: 1}": "expect.closed: rules out a status",
	} {
		if _, err := Load("t.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %s", text, err, want)
		}
	}
}

func expectation(t *testing.T, text string) Expect {
	t.Helper()
	// As an editor on Windows saves it.
	tests, err := Load("t.yaml", []byte("\xef\xbb\xbf"+strings.ReplaceAll(head+"request: {url: 'http://a'}\n    expect: {"+text+"}\n", "\n", "\r\n")))
	if err != nil {
		t.Fatal(err)
	}
	return tests[0].Cases[0].Expect
}

func answer() *labreport.Answer {
	return &labreport.Answer{
		Status: 200, Body: "hello", Reason: "via_upstream", Headers: labreport.Headers{"one": {"0123"}, "two": {"a, b", "c"}}, AccessLog: []string{"line"},
		Backend: &labreport.Call{Host: "app", Cluster: "app", Path: "/a", Headers: labreport.Headers{"user": {"ada"}}},
		Calls:   []labreport.Call{{Host: "auth", Cluster: "auth"}},
	}
}

func sameName(name, cluster string) bool { return name == cluster }

func TestEachExpectationCanPassAndFail(t *testing.T) {
	for passing, failing := range map[string]string{
		"status: 200":                 "status: 201",
		"closed: false":               "closed: true",
		"headers: {ONE: 0123}":        "headers: {one: 123}",
		"headers: {two: ['a, b', c]}": "headers: {two: c}",
		"headers: {one: ['0123']}":    "headers: {two: [c, 'a, b']}",
		"absentHeaders: [three]":      "absentHeaders: [One]",
		"body: hello":                 "body: ''",
		"bodyContains: ell":           "bodyContains: x",
		"reason: via":                 "reason: upstream",
		"backend: app":                "backend: none",
		"backendPath: /a":             "backendPath: /",
		"backendHeaders: {user: ada}": "backendHeaders: {user: bob}",
		"absentBackendHeaders: [one]": "absentBackendHeaders: [user]",
		"called: [auth, app]":         "called: [other]",
		"notCalled: [other]":          "notCalled: [auth]",
		"accessLogLines: 1":           "accessLogLines: 0",
		"":                            "luaError: nil",
	} {
		if got := expectation(t, passing).Check(answer(), sameName); got != nil {
			t.Errorf("%s: %q", passing, got)
		}
		if got := expectation(t, failing).Check(answer(), sameName); len(got) != 1 {
			t.Errorf("%s: %q", failing, got)
		}
	}
}

func TestAnAbsenceDoesNotPassForLackOfAnAnswer(t *testing.T) {
	for text, a := range map[string]*labreport.Answer{
		"absentHeaders: [a]":        {Closed: "reset"},
		"absentBackendHeaders: [a]": {Status: 403},
		"status: 200":               {Status: 200, LuaErrors: []string{"nil"}},
		"status: 200, body: cut":    {Status: 200, Body: "cut", Closed: "reset"},
	} {
		if expectation(t, text).Check(a, sameName) == nil {
			t.Errorf("%s passes on %+v", text, a)
		}
	}
}

func TestDifferences(t *testing.T) {
	for want, change := range map[string]func(*labreport.Answer){
		"": func(a *labreport.Answer) {
			a.Headers["date"], a.Headers["x-mine"], a.Reason = []string{"now"}, []string{"1"}, "other"
		},
		"status: was 200 (via_upstream), is 403 (via_upstream)": func(a *labreport.Answer) { a.Status = 403 },
		`header one: was "0123", is none`:                       func(a *labreport.Answer) { delete(a.Headers, "one") },
		`body: was "hello", is ""`:                              func(a *labreport.Answer) { a.Body = "" },
		"backend: was app, is none":                             func(a *labreport.Answer) { a.Backend = nil },
		"other upstreams: was auth, is none":                    func(a *labreport.Answer) { a.Calls = nil },
		`header user to app: was "ada", is "bob"`:               func(a *labreport.Answer) { a.Backend.Headers["user"][0] = "bob" },
		`descriptors to auth: was none, is "a=b"`:               func(a *labreport.Answer) { a.Calls[0].Descriptors = []string{"a=b"} },
		`Lua errors: was none, is "nil"`:                        func(a *labreport.Answer) { a.LuaErrors = []string{"nil"} },
	} {
		after := answer()
		change(after)
		if got := strings.Join(Texts(Compare(answer(), after, []string{"X-Mine"})), "\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheSchemaIsCurrentAndFitsTheExample(t *testing.T) {
	const path = "../../schemas/test.json"
	text, err := schema.Kind(Kind, "Requests to send through Envoy, and the answers to expect", reflect.TypeFor[Spec]())
	if err != nil {
		t.Fatal(err)
	}
	fntest.Compare(t, path, string(text))
	compiled, err := jsonschema.NewCompiler().Compile(path)
	if err != nil {
		t.Fatal(err)
	}
	example, err := os.ReadFile("../../../examples/lab/login.test.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for document, valid := range map[string]bool{string(example): true, strings.Replace(string(example), "backend:", "backends:", 1): false} {
		var value any
		if err := yaml.Unmarshal([]byte(document), &value); err != nil {
			t.Fatal(err)
		}
		if err := compiled.Validate(value); (err == nil) != valid {
			t.Errorf("valid should be %t: %v", valid, err)
		}
	}
}
