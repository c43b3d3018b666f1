// Package envoylua holds meshpatch's findings about Lua scripts that fail to a real Envoy.
package envoylua

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/facts/lua"
	"meshpatch.dev/meshpatch/internal/testing/luatest"
)

const bootstrap = `
static_resources:
  listeners:
  - address: {socket_address: {address: 127.0.0.1, port_value: %d}}
    filter_chains:
    - filters:
      - name: http
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          stat_prefix: test
          route_config: {virtual_hosts: [{name: all, domains: ["*"], routes: [%s]}]}
          http_filters:
          - {name: lua, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua}}
          - {name: router, typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router}}
  clusters:
  - name: ` + luatest.Upstream + `
    load_assignment:
      cluster_name: ` + luatest.Upstream + `
      endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: %d}}}}]}]
`

const route = `{match: {path: /%d}, route: {cluster: ` + luatest.Upstream + `}, typed_per_filter_config: {lua: ` +
	`{"@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute, source_code: {inline_string: %s}}}}`

// serve starts an Envoy with a route for each script. The function that it returns runs one, and gives the status and what was logged.
func serve(t *testing.T, scripts []string) func(index int) (int, string) {
	backend := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(backend.Close)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	var routes []string
	for i, script := range scripts {
		quoted, _ := json.Marshal(script)
		routes = append(routes, fmt.Sprintf(route, i, quoted))
	}
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	must(t, err)
	config := fmt.Sprintf(bootstrap, free.Addr().(*net.TCPAddr).Port, strings.Join(routes, ", "), backend.Listener.Addr().(*net.TCPAddr).Port)
	envoy := exec.CommandContext(t.Context(), lab.Envoy(t),
		"--config-yaml", config, "--concurrency", "1", "--disable-hot-restart", "--log-level", "error")
	envoy.Stderr = log
	must(t, envoy.Start())
	t.Cleanup(func() { _, _ = envoy.Wait(), log.Close() })

	seen := 0
	logged := func() string {
		text, err := os.ReadFile(log.Name())
		must(t, err)
		defer func() { seen = len(text) }()
		return string(text[seen:])
	}
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(100 * time.Millisecond) {
		if response, err := http.Get("http://" + free.Addr().String() + "/ready"); err == nil {
			must(t, response.Body.Close())
			break
		} else if time.Now().After(deadline) {
			t.Fatalf("Envoy did not start: %v\n%s", err, logged())
		}
	}
	logged()
	return func(index int) (int, string) {
		response, err := http.Get(fmt.Sprintf("http://%s/%d", free.Addr(), index))
		must(t, err)
		must(t, response.Body.Close())
		return response.StatusCode, logged()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestEachFlaggedScriptFailsOpenAndItsTwinRuns(t *testing.T) {
	var scripts []string
	for _, sample := range luatest.FailureSamples {
		scripts = append(scripts, sample.Broken, sample.Fixed)
	}
	run := serve(t, scripts)
	for i, sample := range luatest.FailureSamples {
		status, logged := run(2 * i)
		if status != http.StatusOK || !strings.Contains(logged, sample.Error) {
			t.Errorf("%s\ngot %d and %q, want the backend's 200 and %q", sample.Broken, status, logged, sample.Error)
		}
		if answer, err := exec.Command(harness.Binary(t), "explain", logged).Output(); !strings.Contains(string(answer), sample.Code+" (") {
			t.Errorf("explain does not trace %q to %s: %v", logged, sample.Code, err)
		}
		if _, logged := run(2*i + 1); logged != "" {
			t.Errorf("%s\nfails too: %s", sample.Fixed, logged)
		}
	}
}

// A name that Envoy has and meshpatch does not know would be reported as undefined.
func TestNoNameThatEnvoyHasIsReported(t *testing.T) {
	_, logged := serve(t, []string{`function envoy_on_request()
		local uses = {}
		for name, value in pairs(_G) do
			if type(value) == "function" then uses[#uses + 1] = name .. "()" end
			if type(value) == "table" and name ~= "_G" then
				for field, member in pairs(value) do
					if type(member) == "function" then uses[#uses + 1] = name .. "." .. field .. "()" end
				end
			end
		end
		for _, modules in ipairs({package.loaded, package.preload}) do
			for name in pairs(modules) do uses[#uses + 1] = "require('" .. name .. "')" end
		end
		error("uses: " .. table.concat(uses, " "))
	end`})(0)
	_, list, _ := strings.Cut(logged, "uses: ")
	uses := strings.Fields(list)
	if len(uses) < 100 {
		t.Fatalf("Envoy listed too few names: %s", logged)
	}
	for _, use := range uses {
		script, err := lua.Parse("function envoy_on_request() " + use + " end")
		must(t, err)
		// error is known, and reported for what it does.
		if failures := script.Failures(); len(failures) > 0 && (use != "error()" || failures[0].Kind != lua.Raises) {
			t.Errorf("%s: %+v", use, failures)
		}
	}
}
