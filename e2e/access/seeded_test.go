package access

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/report/labreport"
)

const audience = "/projects/1/global/backendServices/2"

// request is one of those that every mesh gets, on each gateway.
type request struct {
	gateway, path string
	// token is "", iap or own. With badBearer there is also a token of the own issuer that is badly signed.
	token                  string
	badBearer, proxyHeader bool
	// login is the status of the auth server.
	login int
}

func requestsTo(gateway string) []request {
	var all []request
	for _, login := range []int{200, 302} {
		for _, path := range []string{"/", "/admin", "/static/a", "/static/v1/admin", "/moved", "/staff"} {
			all = append(all, request{gateway: gateway, path: path, token: "iap", login: login})
		}
		all = append(all,
			request{gateway: gateway, path: "/", login: login},
			request{gateway: gateway, path: "/", token: "own", login: login},
			request{gateway: gateway, path: "/", token: "iap", badBearer: true, login: login},
			request{gateway: gateway, path: "/moved", token: "iap", badBearer: true, login: login},
			request{gateway: gateway, path: "/", proxyHeader: true, login: login})
	}
	return all
}

func (r request) yaml() string {
	headers := "x-user: forged, x-secret: forged"
	if r.badBearer {
		// The payload names the issuer.
		headers += ", authorization: Bearer eyJhbGciOiAiRVMyNTYifQ.eyJpc3MiOiAiaHR0cHM6Ly9pZC5leGFtcGxlLmNvbSJ9." + strings.Repeat("A", 86)
	}
	rest := "headers: {" + headers + "}" + map[string]string{
		"iap": ", jwt: {header: x-goog-iap-jwt-assertion, claims: {iss: 'https://cloud.google.com/iap', sub: a, aud: " + audience + "}}",
		"own": ", jwt: {claims: {iss: '" + issuer + "', sub: ada}}",
	}[r.token]
	if r.proxyHeader {
		rest = `raw: "PROXY TCP4 198.51.100.1 192.0.2.1 5000 80\r\nGET / HTTP/1.1\r\nHost: shop.example.com\r\n\r\n"`
	}
	return fmt.Sprintf("{request: {url: 'http://shop.example.com%s', %s}, stubs: [{host: %s, response: {status: %d, headers: {x-user: sso, location: /login}}}]}",
		r.path, rest, authServer, r.login)
}

// outcome is what a user would notice of an answer.
type outcome struct {
	status                             int
	location, edge                     string
	backend, path, user, secret, trace string
	askedAbout                         string
	luaErrors                          int
}

func outcomeOf(a *labreport.Answer) outcome {
	o := outcome{status: a.Status, location: strings.Join(a.Headers["location"], ","), edge: strings.Join(a.Headers["x-edge"], ","), luaErrors: len(a.LuaErrors)}
	if b := a.Backend; b != nil {
		o.backend, o.path = b.Host, b.Path
		o.user, o.secret, o.trace = strings.Join(b.Headers["x-user"], ","), strings.Join(b.Headers["x-secret"], ","), strings.Join(b.Headers["x-trace"], ",")
	}
	for _, call := range a.Calls {
		o.askedAbout += call.Path
	}
	return o
}

// function is a command, and what it is asked to change.
type function struct {
	command string
	asked   func(r request, want *outcome)
}

// EnableIAP is judged apart: a request without its token must reach no backend, whichever filter refuses it.
var functions = []function{
	{"enable-iap service.namespace=istio-system service.name=gateway ports=80 generate=true neg=true audience=" + audience, nil},
	{"replace-envoy-filters version=1.31", nil},
	{"target-istio version=1.31", nil},
	{"set-request-headers gateways=istio-system/gateway remove=x-secret version=1.31", func(r request, want *outcome) {
		if r.gateway == public {
			want.secret = ""
		}
	}},
	{"set-response-headers gateways=all add.x-edge=yes version=1.31", func(_ request, want *outcome) { want.edge = "yes" }},
	{"rewrite-auth-redirects gateways=all version=1.31", func(r request, want *outcome) {
		if want.location == "/login" && want.status == 302 && (r.badBearer || r.token == "own") {
			want.status, want.location = 401, ""
		}
	}},
}

// jobs lists each function, and each pair in both orders.
func jobs() [][]function {
	var all [][]function
	for _, first := range functions {
		for _, second := range functions {
			all = append(all, slices.CompactFunc([]function{first, second}, func(a, b function) bool { return a.command == b.command }))
		}
	}
	return all
}

// Each mesh takes a sixth of the jobs, so six seeds try them all. MESHPATCH_SEEDS asks for more.
func TestEachFunctionAndPairChangesOnlyWhatItWasAsked(t *testing.T) {
	seeds, err := strconv.Atoi(cmp.Or(os.Getenv("MESHPATCH_SEEDS"), "6"))
	if err != nil {
		t.Fatal(err)
	}
	ran, refused := map[string]int{}, 0
	for seed := range seeds {
		meshes, done := []string{seededMesh(uint64(seed))}, [][]function{nil}
		for i, job := range jobs() {
			if (i+i/len(functions)+seed)%len(functions) != 0 {
				continue
			}
			if output, ok := apply(t, meshes[0], job); !ok {
				refused++
			} else if output != meshes[0] {
				meshes, done = append(meshes, output), append(done, job)
			}
		}
		requests, outcomes := send(t, meshes)
		for i := 1; i < len(meshes); i++ {
			for _, f := range done[i] {
				ran[strings.Fields(f.command)[0]]++
			}
			for k, r := range requests {
				if fault := judge(done[i], r, outcomes[0][k], outcomes[i][k]); fault != "" {
					t.Errorf("seed %d, %v, %+v: %s", seed, commands(done[i]), r, fault)
				}
			}
		}
	}
	t.Logf("%d jobs were refused, and the others ran: %v", refused, ran)
	if len(ran) < len(functions) {
		t.Error("a function was refused on every mesh")
	}
}

func commands(job []function) (names []string) {
	for _, f := range job {
		names = append(names, strings.Fields(f.command)[0])
	}
	return names
}

func apply(t *testing.T, mesh string, job []function) (output string, ok bool) {
	t.Helper()
	for _, f := range job {
		result := harness.Command{Stdin: mesh}.Run(t, harness.Binary(t), strings.Fields("run "+f.command)...)
		if result.ExitCode > 1 {
			t.Fatalf("%s: %s", f.command, result.Stderr)
		}
		if result.ExitCode == 1 {
			return "", false
		}
		mesh = result.Stdout
	}
	return mesh, true
}

// send gives every mesh the same requests, in one run of the lab.
func send(t *testing.T, meshes []string) (requests []request, outcomes [][]outcome) {
	t.Helper()
	var tests string
	for _, mesh := range meshes {
		path := lab.File(t, "mesh.yaml", mesh)
		for _, gateway := range []string{public, internal} {
			var cases []string
			for _, r := range requestsTo(gateway) {
				cases = append(cases, r.yaml())
			}
			tests += lab.Suite(fmt.Sprintf("workload: %s/gateway, manifests: [%q]", gateway, path), cases...)
		}
	}
	requests = slices.Concat(requestsTo(public), requestsTo(internal))
	report := lab.Test(t, "", tests)
	if faults := lab.Errors(report); len(faults) > 0 || len(report.Cases) != len(meshes)*len(requests) {
		t.Fatalf("the lab sent %d requests: %q", len(report.Cases), faults)
	}
	for cases := range slices.Chunk(report.Cases, len(requests)) {
		var each []outcome
		for _, c := range cases {
			each = append(each, outcomeOf(c.Answer))
		}
		outcomes = append(outcomes, each)
	}
	return requests, outcomes
}

func judge(job []function, r request, before, after outcome) string {
	// Without the PROXY protocol such a header is a malformed request, which reaches no filter.
	if r.proxyHeader && before.status == 400 && after.status == 400 {
		return ""
	}
	if slices.Contains(commands(job), "enable-iap") && r.gateway == public && r.token != "iap" {
		if after.backend != "" {
			return "it reaches the backend without IAP's token"
		}
		return ""
	}
	want := before
	for _, f := range job {
		if f.asked != nil {
			f.asked(r, &want)
		}
	}
	if after != want {
		return fmt.Sprintf("want %+v, got %+v", want, after)
	}
	return ""
}
