package edits

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/probe"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// likelyKinds gives the kinds that shape each stage of a proxy. An EnvoyFilter may shape any.
var likelyKinds = map[probe.Stage][]string{
	probe.Listener:    {"Gateway", "ListenerSet", "PeerAuthentication", "Service", "ServiceEntry", "Sidecar", "TCPRoute", "TLSRoute", "VirtualService"},
	probe.TokenCheck:  {"RequestAuthentication"},
	probe.AuthServer:  {"AuthorizationPolicy", "ConfigMap", "IstioOperator"},
	probe.Policy:      {"AuthorizationPolicy"},
	probe.Script:      {"TrafficExtension"},
	probe.OtherFilter: {"TrafficExtension", "WasmPlugin", "ConfigMap", "IstioOperator", "Deployment", "ProxyConfig"},
	probe.Route:       {"VirtualService", "HTTPRoute", "GRPCRoute", "Gateway", "DestinationRule", "Service", "ServiceEntry", "ReferenceGrant"},
	probe.Upstream:    {"DestinationRule", "PeerAuthentication", "ServiceEntry", "BackendTLSPolicy"},
}

// Resources returns those of a mesh that istiod makes config from.
func Resources(m *mesh.Mesh) []*manifest.Resource {
	kinds := []mesh.Kind{mesh.ServiceKind, mesh.NamespaceKind, {Name: "ConfigMap"}, {Group: "install.istio.io", Name: "IstioOperator"}}
	for group, names := range map[string]string{
		"security.istio.io":         "AuthorizationPolicy RequestAuthentication PeerAuthentication",
		"networking.istio.io":       "VirtualService Gateway DestinationRule ServiceEntry Sidecar EnvoyFilter ProxyConfig WorkloadEntry",
		"extensions.istio.io":       "WasmPlugin TrafficExtension",
		"gateway.networking.k8s.io": "Gateway HTTPRoute GRPCRoute TCPRoute TLSRoute ListenerSet ReferenceGrant BackendTLSPolicy",
		"apps":                      "Deployment DaemonSet StatefulSet",
	} {
		for name := range strings.FieldsSeq(names) {
			kinds = append(kinds, mesh.Kind{Group: group, Name: name})
		}
	}
	slices.SortFunc(kinds, func(a, b mesh.Kind) int { return strings.Compare(a.Name+a.Group, b.Name+b.Group) })
	return slices.DeleteFunc(m.Select(kinds...), func(r *manifest.Resource) bool { return r.Kind() == "ConfigMap" && !r.Mentions("mesh") })
}

// The points that an edit gets for each sign that it is behind a difference.
const (
	wordAround  = 1
	wordInEdit  = 3
	likelyKind  = 10
	sameRule    = 100
	leavesMark  = 1000
	maxForWords = 99
)

// Cause returns the edit that most likely made a difference, or nil. The issuer, which may be "", is that of a request's token.
func Cause(changes []*Change, d *probe.Difference, issuer string) *Edit {
	var best *Edit
	top := 0
	words := distinctWords(d.Words)
	for _, c := range changes {
		base := 0
		if kind := c.Resource().Kind(); kind == "EnvoyFilter" || slices.Contains(likelyKinds[d.Stage], kind) || len(changes) == 1 {
			base = likelyKind
		}
		isMarked := c.leaves(d.Marks)
		if isMarked {
			base += leavesMark
		}
		if d.Stage == probe.TokenCheck && issuer != "" && base > 0 && c.Resource().Mentions(issuer) {
			base += sameRule
		}
		for _, edit := range c.Edits {
			score := base + edit.mentions(words)
			if isMarked && edit.Field.Within(node.PathOf("spec", "rules").Item(d.Item)) {
				score += sameRule
			}
			if score > top {
				best, top = edit, score
			}
		}
	}
	return best
}

func (c *Change) leaves(marks []proxyconfig.Mark) bool {
	return slices.ContainsFunc([]*manifest.Resource{c.Before, c.After}, func(r *manifest.Resource) bool {
		return r != nil && slices.ContainsFunc(proxyconfig.MarksOf(r), func(mark proxyconfig.Mark) bool { return slices.Contains(marks, mark) })
	})
}

// plain makes Envoy's spelling of a field the same as a manifest's.
func plain(text string) string { return strings.ToLower(strings.ReplaceAll(text, "_", "")) }

func distinctWords(words []string) []string {
	var distinct []string
	for _, word := range words {
		for _, form := range []string{plain(word), plain(probe.Short(word))} {
			if len(form) > 1 && !slices.Contains(distinct, form) {
				distinct = append(distinct, form)
			}
		}
	}
	return distinct
}

func (e *Edit) mentions(words []string) (points int) {
	text, around := plain(e.text), plain(e.around)
	for _, word := range words {
		if strings.Contains(text, word) {
			points += wordInEdit
		} else if strings.Contains(around, word) {
			points += wordAround
		}
	}
	return min(points, maxForWords)
}
