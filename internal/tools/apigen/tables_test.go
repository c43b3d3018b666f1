package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
)

const root = "../../.."

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Redoing the newest minor from the CRDs in the istio.io/api of go.mod changes nothing.
func TestTheTableOfCRDsHasIstiosNewest(t *testing.T) {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "istio.io/api").Output()
	if err != nil {
		t.Fatal(err)
	}
	committed := read(t, generators["crds"].path)
	redone, err := generators["crds"].extend(committed, newSources(options{istio: strings.TrimSpace(string(dir))}, istio.Newest))
	if err != nil || redone != committed {
		t.Errorf("the table is not what the CRDs of %s give (%v)", istio.Newest, err)
	}
	if served, err := servedSource(committed); err != nil || served != read(t, servedPath) {
		t.Errorf("%s is not what the table gives (%v)", servedPath, err)
	}
}

func TestWhatTheProxyIsBuiltWithout(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/BUILD", `deps = ["//source/extensions/filters/http/alpn:lib", "//source/extensions/filters/http/istio_stats"] # tcp_cluster_rewrite`)
	write(t, dir+"/bazel/extension_config/extensions_build_config.bzl", `ENVOY_EXTENSIONS = {
    "envoy.filters.http.lua": "//source/extensions/filters/http/lua:config",
    "envoy.access_loggers.stdout": "//source/extensions/access_loggers/stream:config",
    "envoy.transport_sockets.tcp_stats": "//source/extensions/transport_sockets/tcp_stats:config",
    # "envoy.filters.http.geoip": "//source/extensions/filters/http/geoip:config",
}
ENVOY_CONTRIB_EXTENSIONS = {
    "envoy.filters.http.dynamo": "//contrib/dynamo:config",
    "envoy.filters.http.golang": "//contrib/golang:config",
}
ISTIO_DISABLED_EXTENSIONS = ["envoy.transport_sockets.tcp_stats"]
ISTIO_ENABLED_CONTRIB_EXTENSIONS = ["envoy.filters.http.golang"]
`)
	for _, name := range strings.Fields("filters.http.lua access_loggers.stream transport_sockets.tcp_stats transport_sockets.tls filters.http.geoip filters.http.dynamo filters.http.golang") {
		write(t, dir+"/"+name+".pb.go", "package p; const file_rawDesc = "+strconv.Quote(string(wire(t, `package: "envoy.extensions.`+name+`.v3"`))))
	}
	got := &table.Table{Newest: 30, Subjects: map[string][]table.Row{}}
	if err := recordUnbuilt(got, newSources(options{proxy: dir, envoy: dir}, 30)); err != nil {
		t.Fatal(err)
	}
	want := []string{
		"envoy.extensions.filters.http.dynamo.v3", "envoy.extensions.filters.http.geoip.v3", "envoy.extensions.transport_sockets.tcp_stats.v3",
		"istio.envoy.config.filter.http.authn.v2alpha1", "istio.envoy.config.filter.network.tcp_cluster_rewrite.v2alpha1",
	}
	if lacking := slices.Sorted(maps.Keys(got.Subjects)); !slices.Equal(lacking, want) {
		t.Errorf("got %v", lacking)
	}
}

func TestEachTableOfFactsIsWrittenAsItIsRead(t *testing.T) {
	for _, name := range []string{"rules", "unbuilt", "crds", "settings"} {
		text := read(t, generators[name].path)
		if parsed, err := table.Parse(text); err != nil || parsed.String() != text {
			t.Errorf("%s: writing the table gives another text than was read (%v)", name, err)
		}
	}
}

func TestEachTableTakesTheNextMinor(t *testing.T) {
	for name, g := range generators {
		_, err := g.extend(read(t, g.path), newSources(options{}, istio.Newest+1))
		if err == nil || !strings.Contains(err.Error(), "-clones is needed") {
			t.Errorf("%s does not get as far as its sources: %v", name, err)
		}
	}
}
