package retargetistiod

import (
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var addressMisdirected = rules.Add(fn.Rule{
	Code: "istiod-address-misdirected", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "Proxies never become ready, because they call the wrong istiod.",
	Effect:   "Sidecars, gateways or ztunnel get neither configuration nor certificates.",
	Advice:   "Run `meshpatch run retarget-istiod`, and restart the workloads that were injected with the old address.",
	Symptoms: []string{`lookup istiod[-a-z0-9]*\.[-a-z0-9]+\.svc.*no such host`},
})

const (
	caVariable   = "CA_ADDR"
	discoveryKey = "discoveryAddress"
)

// addressVariables hold istiod's address in gateways, ztunnel and istiod itself.
var addressVariables = []string{caVariable, "CA_ADDRESS", "XDS_ADDR", "XDS_ADDRESS", "ISTIOD_ADDR"}

// address is the cluster-local address of an istiod Service, such as istiod.mesh.svc:15012.
type address struct {
	scheme  string
	service service
	rest    string
}

// addressForm does not match a public name such as istiod.example.com.
var addressForm = lazy.NewRegexp(`^([a-z]+:/{2,3})?(istiod[-a-z0-9]*)\.([-a-z0-9]+)((?:\.svc(?:\.[-a-z0-9.]+)?)?(?::\d+)?)$`)

func parseAddress(text string) (address, bool) {
	match := addressForm().FindStringSubmatch(text)
	if match == nil {
		return address{}, false
	}
	return address{match[1], service{namespace: match[3], name: match[2]}, match[4]}, true
}

func (a address) String() string {
	return a.scheme + a.service.name + "." + a.service.namespace + a.rest
}

// followAddress corrects the address in n, and returns the namespace that it named, or "" if it stays.
// The place is a function because finding it walks the resource.
func (t *repair) followAddress(n *node.Node, what string, place func(*node.Node) fn.Place) string {
	a, ok := parseAddress(node.Text(n))
	if !ok {
		return ""
	}
	old := a.service
	if a.service, ok = t.follow(old); !ok {
		return ""
	}
	if t.canary {
		t.Report(followed, place(n), "changed %s from %s to %s", what, n.Value, a)
	} else {
		t.Report(addressMisdirected, place(n), "%s is %s, but istiod is %s", what, n.Value, a.service).Changed("changed it to %s", a)
	}
	node.SetText(n, a.String())
	return old.namespace
}

func (t *repair) retargetEnvironment() {
	for _, w := range podsMentioning(t.Set, istiodName, caVariable) {
		if !t.covers(w.Resource) {
			continue
		}
		for _, name := range addressVariables {
			for _, value := range w.env(name) {
				_, isIstiod := parseAddress(value.Value)
				changed := t.followAddress(value, name, func(n *node.Node) fn.Place { return fn.At(w.Resource, n) }) != ""
				// A proxy with a CA of its own is ours if it may rely on the built-in address, and that istiod moves.
				if name == caVariable && (changed || !isIstiod && t.leavesBuiltIn()) {
					t.clients = append(t.clients, w)
				}
			}
		}
	}
}

// proxyConfig is a text that holds a ProxyConfig, and the path to the discovery address in it.
type proxyConfig struct {
	embedded
	path []string
}

// address is "" if the text is not valid, which editing reports.
func (c proxyConfig) address() string {
	if root, err := manifest.ParseText(node.Text(c.text)); err == nil {
		return node.Text(root, c.path...)
	}
	return ""
}

// proxyConfigs returns the mesh configs, and the pods' own overrides, that name a discovery address.
func proxyConfigs(set *manifest.Set) []proxyConfig {
	var configs []proxyConfig
	add := func(e embedded, path ...string) {
		if strings.Contains(node.Text(e.text), discoveryKey) {
			configs = append(configs, proxyConfig{e, path})
		}
	}
	for _, c := range install.ConfigsIn(set) {
		add(embedded{c.Resource, c.Source}, "defaultConfig", discoveryKey)
	}
	for _, w := range podsMentioning(set, discoveryKey) {
		add(embedded{w.Resource, node.Get(w.Pod, "metadata", "annotations", mesh.ProxyConfigAnnotation)}, discoveryKey)
		for _, value := range w.env("PROXY_CONFIG") {
			add(embedded{w.Resource, value}, discoveryKey)
		}
	}
	return configs
}

func (t *repair) retargetProxyConfigs() {
	for _, config := range proxyConfigs(t.Set) {
		if !t.covers(config.resource) {
			continue
		}
		t.edit(config.embedded, func(root *node.Node) {
			old := t.followAddress(node.Get(root, config.path...), discoveryKey, config.at)
			if r := config.resource; t.former[old] && r.Kind() == "ConfigMap" && t.home(r) == t.source.namespace {
				t.renderedFor[old] = true
			}
		})
	}
}
