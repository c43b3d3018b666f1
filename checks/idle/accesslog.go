package idle

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const standardOutput = "/dev/stdout"

// checkAccessLog reports a logger for the file that Istio already logs to. One for another sink is meant to be added.
func (c *checker) checkAccessLog(p *envoyfilter.Patch, f mergedField) {
	for _, item := range node.Items(f.value) {
		logger := envoy.ConfigIn(item)
		path := node.Text(logger.Body, "path")
		if strings.HasSuffix(logger.Name, ".StdoutAccessLog") {
			path = standardOutput
		}
		if source := c.logsTo(p, path); path != "" && source != "" {
			c.report(listAppended, p.Filter, f.key, "a MERGE appends to access_log, and %s already logs to %s, so each entry is written twice; "+
				"set the format there, or turn that log off", source, path)
			return
		}
	}
}

// logsTo names what makes Istio log to a file on the patch's proxies, or gives "".
func (c *checker) logsTo(p *envoyfilter.Patch, path string) string {
	writes := func(name string) bool {
		provider, _ := c.Mesh.ExtensionProvider(name)
		file := node.Get(provider, "envoyFileAccessLog")
		return (file != nil || provider == nil && name == "envoy") && path == cmp.Or(node.Text(file, "path"), standardOutput)
	}
	// A Telemetry that has accessLogging takes the place of the mesh config. The last is the most specific.
	for _, telemetry := range slices.Backward(c.telemetryOf(p)) {
		logging := node.Items(telemetry.Root(), "spec", "accessLogging")
		for _, item := range logging {
			if node.IsTrue(item, "disabled") {
				return ""
			}
			for _, provider := range node.Items(item, "providers") {
				if writes(node.Text(provider, "name")) {
					return telemetry.String()
				}
			}
		}
		if slices.ContainsFunc(logging, func(item *node.Node) bool { return node.Get(item, "providers") != nil }) {
			return ""
		}
	}
	for _, config := range c.Mesh.Configs() {
		switch {
		case slices.ContainsFunc(node.Texts(config.Get("defaultProviders", "accessLogging")), writes):
			return "the mesh config's defaultProviders"
		case node.Text(config.Get("accessLogFile")) == path:
			return "the mesh config's accessLogFile"
		case config.Get("accessLogFile") == nil && path == standardOutput && node.Text(config.Resource.Root(), "spec", "profile") == "demo":
			return "the demo profile's accessLogFile"
		}
	}
	return ""
}

// telemetryOf returns the Telemetries of the patch's first workload, or of any that has the patch's selector.
func (c *checker) telemetryOf(p *envoyfilter.Patch) []policy.Attached {
	if workloads := c.reachOf(p).Workloads; len(workloads) > 0 {
		return policy.Reaching(c.Mesh, mesh.Telemetry, workloads[0])
	}
	return policy.Reaching(c.Mesh, mesh.Telemetry, &mesh.Workload{Namespace: p.Attachment.Namespace, Labels: p.Attachment.Selector, AllLabels: true})
}
