package replaceenvoyfilters

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var (
	sha256Text   = lazy.NewRegexp(`^([a-f0-9]{64})?$`)
	variableName = lazy.NewRegexp(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// convertWasm is the inverse of buildWasmConfig in istiod.
func (p *plan) convertWasm() {
	plugin := envoy.Get(p.filter.Config, "config")
	vm := envoy.Get(plugin, "vm_config")
	p.only(p.filter.Config, "config")
	p.only(plugin, "name", "root_id", "vm_config", "configuration", "fail_open", "failure_policy")
	// allow_precompiled only spares compiling the module.
	p.only(vm, "vm_id", "runtime", "code", "allow_precompiled", "environment_variables")
	if runtime := envoy.Get(vm, "runtime"); node.Text(runtime) != "" && runtime.Value != "envoy.wasm.runtime.v8" {
		p.refuse(runtime, "%s always runs on envoy.wasm.runtime.v8", p.purpose.api)
	}
	if p.port != 0 && slices.ContainsFunc(p.reached, func(proxy envoyfilter.Proxy) bool { return proxy.Context == envoyfilter.Gateway }) {
		p.needs(istio.PluginMatchesGatewayPorts, "limiting a WasmPlugin to one port of a gateway")
	}
	address, sum := p.readModule(envoy.Get(vm, "code"))
	settings := p.readPluginConfig(envoy.Get(plugin, "configuration"))
	p.kind, p.spec = mesh.WasmPlugin, node.Map(
		node.Entry("url", text(address)), node.Entry("sha256", text(sum)),
		node.Entry("pluginName", text(node.Text(envoy.Get(plugin, "root_id")))),
		node.Entry("pluginConfig", settings),
		node.Entry("failStrategy", text(p.readFailStrategy(plugin))),
		node.Entry("vmConfig", filled(node.Map(node.Entry("env", p.readVariables(envoy.Get(vm, "environment_variables")))))),
	)
	if p.purpose == wasmFilter {
		p.kind, p.spec = mesh.TrafficExtension, node.Map(node.Entry("wasm", p.spec))
	}
	p.refusePerRouteConfigs()
	p.noteClusters(node.JSON(p.spec))
	p.noteSharedVM(node.Text(envoy.Get(vm, "vm_id")))
}

func (p *plan) readModule(code *node.Node) (address, sum string) {
	if local := envoy.Get(code, "local"); local != nil {
		p.only(local, "filename")
		path := node.Text(local, "filename")
		if _, err := url.Parse("file://" + path); err != nil || !strings.HasPrefix(path, "/") {
			p.refuse(local, "%s can load a local module only from an absolute path", p.purpose.api)
		}
		return "file://" + path, ""
	}
	remote := envoy.Get(code, "remote")
	p.only(remote, "http_uri", "sha256")
	address, sum = node.Text(envoy.Get(remote, "http_uri", "uri")), node.Text(remote, "sha256")
	if parsed, err := url.Parse(address); err != nil || !slices.Contains([]string{"http", "https", "oci"}, parsed.Scheme) || !sha256Text().MatchString(sum) {
		p.refuse(code, "%s needs an http, https or oci address for the module, and a sha256 in lower case or none", p.purpose.api)
	}
	// The Istio agent already fetches the modules of EXTENSION_CONFIG patches.
	if p.filter.Patch == p.patch {
		p.differs(wasmFetch, "the Istio agent would fetch the module, and not Envoy through its cluster")
	}
	return address, sum
}

// readPluginConfig returns settings that reach the module as the same JSON value. istiod writes them out again from a Struct.
func (p *plan) readPluginConfig(configuration *node.Node) *node.Node {
	if configuration == nil {
		return nil
	}
	isString := envoy.Unpack(configuration).Name == "google.protobuf.StringValue"
	if value := node.Get(configuration, "value"); isString && (node.IsMap(value) || node.IsList(value)) {
		p.pass.Report(fn.Malformed, fn.At(p.filter.Patch.Resource, value), "a StringValue needs a string, and this is %s", node.Describe(value))
	}
	settings, err := node.ParseJSON([]byte(node.Text(configuration, "value")))
	if err == nil {
		settings, err = node.Expand(settings, &node.Budget{})
	}
	if err != nil || !isString || !node.IsMap(settings) || filled(settings) == nil {
		p.refuse(configuration, "%s gives a module its configuration as a JSON object in a string, and this one is in another form", p.purpose.api)
		return nil
	}
	node.Walk(settings, func(n *node.Node) {
		n.Style = 0 // YAML's block style, and not JSON's
		number, err := strconv.ParseFloat(n.Value, 64)
		if node.IsNull(n) || !node.IsString(n) && err == nil && strconv.FormatFloat(number, 'f', -1, 64) != n.Value {
			p.refuse(configuration, "the value %s in its configuration would not reach the module as it is written", n.Value)
		}
	})
	return settings
}

func (p *plan) readFailStrategy(plugin *node.Node) string {
	policy := envoy.Get(plugin, "failure_policy")
	switch name := node.Text(policy); {
	case policy != nil && envoy.Get(plugin, "fail_open") != nil:
		p.refuse(policy, "it has both fail_open and failure_policy")
	case name == "FAIL_OPEN" || p.readSwitch(plugin, "fail_open") != nil:
		p.needs(istio.PluginFailStrategy, "a WasmPlugin that fails open")
		return "FAIL_OPEN"
	case name == "FAIL_RELOAD":
		p.needs(istio.PluginReloads, "a WasmPlugin that reloads")
		return name
	case name != "" && name != "FAIL_CLOSED" && name != "UNSPECIFIED":
		p.refuse(policy, "%s has no failure policy %s", p.purpose.api, name)
	}
	return ""
}

func (p *plan) readVariables(variables *node.Node) *node.Node {
	list := node.List()
	add := func(name, key, value string) {
		if !variableName().MatchString(name) || len(name) > 256 || strings.HasPrefix(name, "ISTIO_META_WASM_") || len(value) > 2048 {
			p.refuse(variables, "%s cannot set the variable %s", p.purpose.api, name)
		}
		node.Append(list, node.Map(node.Entry("name", node.String(name)), node.Entry(key, node.String(value))))
	}
	for name, value := range node.Fields(envoy.Get(variables, "key_values")) {
		add(name, "value", value.Value)
	}
	for _, name := range node.Texts(envoy.Get(variables, "host_env_keys")) {
		add(name, "valueFrom", "HOST")
	}
	return filled(list)
}

// noteSharedVM is for vm_id, under which modules share data and queues. istiod sets none.
func (p *plan) noteSharedVM(id string) {
	for _, proxy := range p.proxies {
		for _, f := range p.chainOf(proxy).Filters {
			isModule := f.Family == envoyfilter.WasmFilter || envoy.Get(f.Node, "config_discovery") != nil
			if id != "" && f.Patch != p.patch && isModule {
				p.differs(wasmVM, "it would lose the vm_id %s, which decides what data it shares with the module %s", id, f.Name)
			}
		}
	}
}
