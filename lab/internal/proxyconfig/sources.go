package proxyconfig

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"google.golang.org/protobuf/proto"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// NamespaceOf is where kubectl would put a resource.
func NamespaceOf(r *manifest.Resource) string { return cmp.Or(r.Namespace(), "default") }

// RouteNames returns the names that istiod gives the rules of an HTTPRoute or a GRPCRoute.
func RouteNames(r *manifest.Resource) []string {
	var names []string
	for i, rule := range node.Items(r.Root(), "spec", "rules") {
		names = append(names, cmp.Or(node.Text(rule, "name"), fmt.Sprintf("%s.%s.%d", NamespaceOf(r), r.Name(), i)))
	}
	return names
}

// Mark is a name in a generated config that leads back to a resource.
type Mark string

// MarksOf returns those that a resource leaves wherever it applies. Most kinds leave none.
func MarksOf(r *manifest.Resource) []Mark {
	switch mesh.KindOf(r) {
	case mesh.VirtualService:
		return []Mark{Mark(NamespaceOf(r) + "/virtual-service/" + r.Name())}
	case mesh.DestinationRule:
		return []Mark{Mark(NamespaceOf(r) + "/destination-rule/" + r.Name())}
	case mesh.AuthorizationPolicy:
		return []Mark{Mark("ns[" + NamespaceOf(r) + "]-policy[" + r.Name() + "]")}
	case mesh.HTTPRoute, mesh.GRPCRoute:
		return lists.Map(RouteNames(r), func(name string) Mark { return Mark(name) })
	}
	return nil
}

// PolicyMark matches the mark of an AuthorizationPolicy.
var PolicyMark = regexp.MustCompile(`ns\[[^\]]+\]-policy\[[^\]]+\]`)

// MarkIn returns that of the resource from which istiod made a route or a cluster, or "".
func MarkIn(metadata *core.Metadata) Mark {
	_, mark, _ := strings.Cut(metadata.GetFilterMetadata()["istio"].GetFields()["config"].GetStringValue(), "/namespaces/")
	return Mark(mark)
}

// RouteMarks returns that of a route's VirtualService, which is "" for one of Istio's own, and that of its Gateway API rule.
func RouteMarks(r *route.Route) (virtualService, rule Mark) {
	return MarkIn(r.GetMetadata()), Mark(r.GetName())
}

// AddMarks notes each mark in the config.
func (c *Config) AddMarks(marks map[Mark]bool) {
	for _, l := range c.Listeners {
		for _, found := range PolicyMark.FindAll(Bytes(l), -1) {
			marks[Mark(found)] = true
		}
	}
	for _, table := range c.Routes {
		for _, host := range table.GetVirtualHosts() {
			for _, r := range host.GetRoutes() {
				virtualService, rule := RouteMarks(r)
				marks[virtualService], marks[rule] = true, true
			}
		}
	}
	for _, each := range c.Clusters {
		marks[MarkIn(each.GetMetadata())] = true
	}
}

// Bytes is the same for two equal messages, as long as their typed configs were packed alike.
func Bytes(m proto.Message) []byte {
	data, _ := proto.MarshalOptions{Deterministic: true}.Marshal(m) // istiod has marshaled it before
	return data
}

// Digest stands for a config, or a part of one, that is too large to keep.
type Digest [sha256.Size]byte

// DigestOf returns one for the messages in their order.
func DigestOf[M proto.Message](messages ...M) Digest {
	hash := sha256.New()
	for _, m := range messages {
		hash.Write(Bytes(m))
	}
	return Digest(hash.Sum(nil))
}

// Digest is equal for two configs only if they are.
func (c *Config) Digest() [4]Digest {
	return [4]Digest{DigestOf(c.Listeners...), DigestOf(c.Routes...), DigestOf(c.Clusters...), DigestOf(c.Extensions...)}
}
