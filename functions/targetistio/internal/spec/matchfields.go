package spec

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var matchIgnored = featureIgnored.As(fn.Warning, "a match on a filter's name, or on a gateway, that only some proxies or operations ignore")

// objectNames gives what each applyTo is for, as a message says it.
var objectNames = map[string]string{
	"LISTENER": "listener", "LISTENER_FILTER": "listener filter", "FILTER_CHAIN": "filter chain", "NETWORK_FILTER": "network filter", "HTTP_FILTER": "HTTP filter",
	"ROUTE_CONFIGURATION": "route table", "VIRTUAL_HOST": "virtual host", "HTTP_ROUTE": "route", "CLUSTER": "cluster",
}

// otherMatches says what to match by where a field does not work.
var otherMatches = map[string]string{
	"listener.portName":                         "match by portNumber",
	"listener.filterChain.name":                 "match by sni or destinationPort",
	"listener.filterChain.applicationProtocols": "match by transportProtocol or the filter's name",
	"listener.filterChain.transportSocket":      "match by sni, transportProtocol or portNumber",
	"routeConfiguration.vhost.domainName":       "match vhost.name, such as example.com:443",
}

// checkMatchFields reports the conditions that istiod passes over, so that the patch reaches more than it says.
func checkMatchFields(p rewrite.Patch) {
	applyTo, operation := p.ApplyTo(), istio.OperationAs(p.ApplyTo(), p.Operation())
	if objectNames[applyTo] == "" || p.Explains(p.Node) {
		return
	}
	for _, field := range istio.MatchFields {
		at := p.MatchAt(field.Path)
		if at == nil || slices.Contains([]string{"", "0", "ANY"}, at.Value) || p.Explains(at) {
			continue
		}
		_, name, _ := strings.Cut(field.Path, ".")
		reach, anywhere := "the patch would reach every "+objectNames[field.Of], field
		anywhere.Set = istio.Always
		switch lacking := p.Minors &^ field.Set &^ p.Job.Explained[p.Node] &^ p.Job.Explained[at]; {
		case anywhere.ReadOn(applyTo, operation) == 0:
			checkUnreadField(p, at, field, name)
		case field.Set == 0:
			p.Report(featureIgnored, at, "no Istio acts on %s, so %s; %s", field.Path, reach, otherMatches[field.Path])
		case lacking != 0:
			p.Report(featureIgnored, at, "%s works on Istio %s, so on %s %s; %s", name, field.Set, lacking, reach, cmp.Or(otherMatches[field.Path], "match by another field"))
		case field.GatewayOnly:
			checkGatewayField(p, at, name)
		}
	}
}

// checkUnreadField is for a field that istiod reads only for other operations, or for another applyTo.
func checkUnreadField(p rewrite.Patch, at *node.Node, field istio.MatchField, name string) {
	applyTo := p.ApplyTo()
	switch ofFilter := strings.HasSuffix(field.Of, "_FILTER"); {
	case applyTo == "NETWORK_FILTER" && field.Of == applyTo && p.Operation() == "INSERT_FIRST":
		p.Report(matchIgnored, at, "INSERT_FIRST ignores the filter's name, so filter chains without %s get this filter too; use INSERT_BEFORE to leave those out", at.Value)
	case applyTo == "LISTENER_FILTER" && field.Of == applyTo && p.Merges():
		p.Report(matchIgnored, at, "istiod merges this into every listener filter, not only %s, and skips all listener patches if one has another type; use REPLACE", at.Value)
	// The field describes the object that the patch adds, or where a filter might have gone. That misleads nobody.
	case field.Of == applyTo, istio.OperationAs(applyTo, p.Operation()) == "ADD" && !strings.HasSuffix(applyTo, "_FILTER"):
	case ofFilter:
		p.Report(matchIgnored, at, "applyTo %s ignores %s, so the patch also applies where there is no such filter; remove it", applyTo, name)
	default:
		p.Report(featureIgnored, at, "applyTo %s ignores %s, so the patch would reach the whole %s, whatever its %ss; use applyTo %s, or remove the field",
			applyTo, name, cmp.Or(map[string]string{"LISTENER_FILTER": "listener"}[applyTo], objectNames[applyTo]), objectNames[field.Of], field.Of)
	}
}

func checkGatewayField(p rewrite.Patch, at *node.Node, name string) {
	switch context := node.Text(p.Match("context")); {
	case strings.HasPrefix(context, "SIDECAR_"):
		p.Report(featureIgnored, at, "istiod reads %s only for gateways, so the patch would reach every route table of a sidecar; match by portNumber", name)
	case context != "GATEWAY" && len(p.Attachment.Selector) == 0 && len(p.Attachment.Targets) == 0:
		p.Report(matchIgnored, at, "istiod reads %s only for gateways, so the patch also reaches every route table of each sidecar; add context: GATEWAY", name)
	}
}
