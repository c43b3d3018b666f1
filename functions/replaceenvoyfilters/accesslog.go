package replaceenvoyfilters

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// convertAccessLog is the inverse of fileAccessLogFromTelemetry in istiod.
func (p *plan) convertAccessLog() {
	config := p.connectionManager()
	p.only(config, "access_log")
	logs := node.Items(envoy.Get(config, "access_log"))
	if len(logs) != 1 || envoy.ConfigIn(logs[0]).Name != "envoy.extensions.access_loggers.file.v3.FileAccessLog" {
		p.refuse(envoy.Key(config, "access_log"), "meshpatch replaces only a patch that adds one log to a file")
		return
	}
	p.only(logs[0], "name", "typed_config")
	p.provider = &provider{kind: "envoyFileAccessLog", settings: p.readFileLog(envoy.ConfigIn(logs[0]).Body)}
	for _, w := range p.workloads() {
		p.checkTelemetry(w)
	}
	entries := node.List()
	if inherited := p.inheritedLogs(); inherited != nil {
		node.Append(entries, node.Map(node.Entry("providers", inherited)))
	}
	node.Append(entries, node.Map(node.Entry("match", filled(node.Map(node.Entry("mode", text(p.mode()))))), node.Entry("providers", node.List(p.provider.reference()))))
	p.kind, p.spec = mesh.Telemetry, node.Map(node.Entry("accessLogging", entries))
	p.nameProvider()
}

func (p *plan) readFileLog(log *node.Node) *node.Node {
	format := envoy.Get(log, "log_format")
	p.only(log, "path", "log_format", "format", "typed_json_format")
	p.only(format, "text_format", "text_format_source", "json_format", "omit_empty_values")
	p.only(envoy.Get(format, "text_format_source"), "inline_string")
	line := node.Text(cmp.Or(envoy.Get(format, "text_format_source", "inline_string"), envoy.Get(format, "text_format"), envoy.Get(log, "format")))
	labels := filled(node.Detach(cmp.Or(envoy.Get(format, "json_format"), envoy.Get(log, "typed_json_format"))))
	switch {
	case node.Text(log, "path") == "" || line == "" && labels == nil:
		p.refuse(log, "it lacks a path or a format, and Istio's default format is not Envoy's")
	case line != "" && !strings.HasSuffix(line, "\n"):
		p.differs(logNewline, "each entry would end with a newline, which the format lacks")
	}
	omit := p.readSwitch(format, "omit_empty_values")
	if omit != nil {
		p.needs(istio.LogOmitsEmptyValues, "omitEmptyValues")
	}
	return node.Map(node.Entry("path", node.String(node.Text(log, "path"))),
		node.Entry("logFormat", node.Map(node.Entry("text", text(line)), node.Entry("labels", labels))), node.Entry("omitEmptyValues", omit))
}

// checkTelemetry follows applicableTelemetries and mergeLogs in istiod, where one Telemetry overrides another and does not add to it.
func (p *plan) checkTelemetry(w *mesh.Workload) {
	at := p.placements[0]
	narrow := len(at.selector) > 0 || at.targets != nil
	for _, other := range policy.Reaching(p.view, mesh.Telemetry, w) {
		a := policy.AttachmentOf(p.view, other.Resource)
		sameLevel := narrow == a.Selects() && (narrow || a.Namespace == at.namespace)
		if sameLevel || node.Get(other.Root(), "spec", "accessLogging") != nil {
			p.refuse(nil, "%s also applies to %s, and one Telemetry would override the other; add the log to that one by hand", other.Resource, describe(w))
		}
	}
	if narrow && len(p.placements) == 1 && match.SameNamespace(at.namespace, w.Namespace) == match.No {
		p.refuse(nil, "a Telemetry with a selector reaches only its own namespace, and not %s", w)
	}
	for _, proxy := range p.proxies {
		if p.mode() == "CLIENT" && proxy.Workload.Proxy == workload.Gateway && !slices.Contains(p.reached, proxy) {
			p.refuse(nil, "a Telemetry would also log the requests of %s, where the patch does not", describe(proxy.Workload))
		}
	}
	config := p.view.ConfigOf(w)
	listenerLogs := config == nil || !node.IsTrue(config.Get("disableEnvoyListenerLog"))
	if !p.onlyHTTP(w) || listenerLogs && slices.ContainsFunc(p.serversOf(w), func(s route.Server) bool { return s.Protocol == "https" }) {
		p.differs(tcpLogged, "it would also log the TCP connections of %s, and those that no listener takes", describe(w))
	}
}

// checkOnlyTelemetry refuses the second of two new Telemetries for one workload.
func (p *plan) checkOnlyTelemetry(others []*plan) {
	for _, other := range others {
		if other == p {
			return
		}
		if other.purpose == accessLog && slices.Contains(p.neighbours(p.proxies), other.patch) {
			p.refuse(nil, "%s adds another log to the same workload, and one Telemetry would override the other", other.patch.Resource)
		}
	}
}

// inheritedLogs names the logs of the mesh config, which a workload loses once a Telemetry gives it others.
func (p *plan) inheritedLogs() *node.Node {
	var inherited *node.Node
	for i, config := range p.view.Configs() {
		names := node.Texts(config.Get("defaultProviders", "accessLogging"))
		switch file := node.Text(config.Get("accessLogFile")); {
		case len(names) > 0:
		case node.IsTrue(config.Get("enableEnvoyAccessLogService")) || file != "" && file != "/dev/stdout":
			p.refuse(nil, "a Telemetry would end the logs that %s sets up with accessLogFile or enableEnvoyAccessLogService", config.Resource)
		case file != "" || config.Get("accessLogFile") == nil && node.Text(config.Resource.Root(), "spec", "profile") == "demo":
			names = []string{"envoy"}
		}
		list := node.List(lists.Map(names, func(name string) *node.Node { return node.Map(node.Entry("name", node.String(name))) })...)
		if i > 0 && !node.Equal(inherited, filled(list)) {
			p.refuse(nil, "the revisions' mesh configs set up different logs, which one Telemetry cannot keep")
		}
		inherited = filled(list)
	}
	return inherited
}
