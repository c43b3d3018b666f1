package lab

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"meshpatch.dev/meshpatch/e2e/internal/harness"
	"meshpatch.dev/meshpatch/e2e/internal/lab"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
)

// outsideServer stands for the world. It counts the connections that it gets.
func outsideServer(t *testing.T) (server *httptest.Server, connections *atomic.Int32) {
	t.Helper()
	server, connections = httptest.NewUnstartedServer(http.NotFoundHandler()), &atomic.Int32{}
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	t.Cleanup(server.Close)
	return server, connections
}

const outsidePolicies = `apiVersion: security.istio.io/v1
kind: RequestAuthentication
metadata: {name: tokens, namespace: istio-system}
spec: {jwtRules: [{issuer: a, jwksUri: 'http://ADDRESS/keys'}, {issuer: 'http://ADDRESS'}]}
---
apiVersion: extensions.istio.io/v1alpha1
kind: WasmPlugin
metadata: {name: plugin, namespace: istio-system}
spec: {url: 'http://ADDRESS/plugin.wasm'}
---
apiVersion: networking.istio.io/v1
kind: ServiceEntry
metadata: {name: outside, namespace: web}
spec: {hosts: [outside.example], resolution: STATIC, ports: [{name: http, number: PORT, protocol: HTTP}], endpoints: [{address: 127.0.0.1}]}
`

func TestNothingThatAManifestNamesIsReached(t *testing.T) {
	server, connections := outsideServer(t)
	address, port := server.Listener.Addr().String(), fmt.Sprint(server.Listener.Addr().(*net.TCPAddr).Port)
	logFile := filepath.Join(t.TempDir(), "access.log")
	const endpoint = "load_assignment: {cluster_name: a, endpoints: [{lb_endpoints: [{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: PORT}}}}]}]}"
	cluster := func(name, fields string) string {
		return "{applyTo: CLUSTER, patch: {operation: ADD, value: {name: " + name + ", " + fields + "}}}"
	}
	route := func(name, cluster string) string {
		return fmt.Sprintf("{applyTo: HTTP_ROUTE, patch: {operation: INSERT_FIRST, value: {match: {prefix: /%s}, route: {cluster: %q}}}}", name, cluster)
	}
	const cache = "dns_cache_config: {name: a}"
	manifests := strings.NewReplacer("ADDRESS", address, "PORT", port).Replace(edgetest.Stream(outsidePolicies, onGateway(
		cluster("static", "type: STATIC, "+endpoint+
			", health_checks: [{timeout: 1s, interval: 1s, unhealthy_threshold: 1, healthy_threshold: 1, tcp_health_check: {}}]"),
		cluster("dns", "type: STRICT_DNS, "+endpoint),
		cluster("original", "type: ORIGINAL_DST, lb_policy: CLUSTER_PROVIDED, original_dst_lb_config: {use_http_header: true}"),
		cluster("forward", "lb_policy: CLUSTER_PROVIDED, cluster_type: {name: envoy.clusters.dynamic_forward_proxy, typed_config: "+
			"{'@type': type.googleapis.com/envoy.extensions.clusters.dynamic_forward_proxy.v3.ClusterConfig, "+cache+"}}"),
		route("static", "static"), route("dns", "dns"), route("original", "original"), route("forward", "forward"), route("entry", "outbound|PORT||outside.example"),
		httpFilter("forward", "dynamic_forward_proxy.v3.FilterConfig", cache),
		httpFilter("auth", "ext_authz.v3.ExtAuthz", "transport_api_version: V3, grpc_service: {timeout: 10s, google_grpc: {target_uri: 'ADDRESS', stat_prefix: a}}"),
		httpFilter("keys", "jwt_authn.v3.JwtAuthentication",
			"providers: {a: {issuer: a, remote_jwks: {async_fetch: {}, http_uri: {uri: 'http://ADDRESS/keys', cluster: static, timeout: 1s}}}}"),
		httpFilter("module", "wasm.v3.Wasm", "config: {vm_config: {runtime: envoy.wasm.runtime.v8, code: {remote: "+
			"{sha256: a, http_uri: {uri: 'http://ADDRESS/module.wasm', cluster: static, timeout: 1s}}}}}"),
		"{applyTo: NETWORK_FILTER, match: {listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager}}}}, patch: {operation: MERGE, "+
			"value: {typed_config: {'@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager, access_log: "+
			"[{name: a, typed_config: {'@type': type.googleapis.com/envoy.extensions.access_loggers.file.v3.FileAccessLog, path: "+logFile+"}}]}}}}",
	)))
	var cases []string
	for _, path := range []string{"static", "dns", "original", "forward", "entry"} {
		cases = append(cases, fmt.Sprintf("{request: {url: 'http://a/%s', headers: {host: %q, x-envoy-original-dst-host: %[2]q}, jwt: {claims: {iss: a}}}, "+
			"expect: {status: 200, reason: via_upstream, called: [%[2]q], accessLogLines: 1}}", path, address))
	}
	const plugin = "extensions.istio.io/trafficextension/istio-system.plugin~istio-translated-wasmplugin"
	want(t, run(t, manifests, "inspect"), 0, "Envoy accepts", "without the filter "+plugin, "without the filter module, because it would download")
	want(t, run(t, manifests, "test", "-t", lab.File(t, "t.yaml", lab.Suite("", cases...))), 2, "cannot run the filter "+plugin)
	lab.MustPass(t, lab.Test(t, manifests, lab.Suite("without: [module, '"+plugin+"']", cases...)))
	if _, err := os.Stat(logFile); err == nil || connections.Load() != 0 {
		t.Errorf("the server got %d connections, and the log file gives %v", connections.Load(), err)
	}
	response, err := server.Client().Get(server.URL)
	if err != nil || response.Body.Close() != nil || connections.Load() != 1 {
		t.Errorf("the server does not count connections: %v", err)
	}
}

func TestALocalFileStandsInForThePods(t *testing.T) {
	manifests := onGateway(httpFilter("mounted", "lua.v3.Lua", "default_source_code: {filename: /scripts/a.lua}"))
	script := lab.File(t, "a.lua", `function envoy_on_response(h) h:headers():add("x-a", "b") end`)
	lab.MustPass(t, lab.Test(t, manifests, lab.Suite("files: {/scripts/a.lua: "+script+"}", "{request: {url: 'http://a/'}, expect: {headers: {x-a: b}}}")))
}

// listening returns the local addresses, in the kernel's hex, of a process's listening TCP sockets.
func listening(t *testing.T, pid string) []string {
	t.Helper()
	var sockets, addresses []string
	descriptors, _ := filepath.Glob("/proc/" + pid + "/fd/*")
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		sockets = append(sockets, target)
	}
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile("/proc/" + pid + "/net/" + table)
		for line := range strings.Lines(string(text)) {
			if fields := strings.Fields(line); fields[3] == "0A" && slices.Contains(sockets, "socket:["+fields[9]+"]") {
				addresses = append(addresses, fields[1])
			}
		}
	}
	return addresses
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal(what)
		}
	}
}

func TestEnvoyListensOnLoopbackAndEndsWithTheLab(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		temp, pidFile := t.TempDir(), filepath.Join(t.TempDir(), "pid")
		// The script says which process Envoy is, and the stub then keeps the request waiting.
		script := fmt.Sprintf(`function envoy_on_request(h) local f = io.open(%q, "w") f:write(io.open("/proc/self/stat"):read("*n")) f:close() end`, pidFile)
		cmd := exec.Command(harness.Lab(t), "test", "--trust-lua", "--envoy", lab.Envoy(t), "-t", lab.File(t, "t.yaml",
			lab.Suite("stubs: [{host: "+lab.App+", response: {delay: 1m}}]", "{request: {url: 'http://a/'}, expect: {status: 200}}")))
		cmd.Stdin, cmd.Env = strings.NewReader(onGateway(luaFilter("a", script))), append(os.Environ(), "TMPDIR="+temp)
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = cmd.Process.Kill() })
		var pid []byte
		eventually(t, "no request came", func() bool { pid, _ = os.ReadFile(pidFile); return len(pid) > 0 })
		addresses := append(listening(t, string(pid)), listening(t, fmt.Sprint(cmd.Process.Pid))...)
		if len(listening(t, string(pid))) != 2 || slices.ContainsFunc(addresses, func(a string) bool { return !strings.HasPrefix(a, "0100007F:") }) {
			t.Errorf("want a listener, the admin port and the stubs on 127.0.0.1, got %q", addresses)
		}
		if err := cmd.Process.Signal(signal); err != nil || cmd.Wait() == nil {
			t.Errorf("%v: the lab went on: %v", signal, err)
		}
		eventually(t, "Envoy outlives the lab", func() bool {
			stat, err := os.ReadFile("/proc/" + string(pid) + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
		if left, _ := os.ReadDir(temp); signal != syscall.SIGKILL && len(left) > 0 {
			t.Errorf("%v leaves %v behind", signal, left)
		}
	}
}
