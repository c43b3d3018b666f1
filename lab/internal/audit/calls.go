package audit

import (
	"slices"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"

	"meshpatch.dev/meshpatch/lab/internal/blame"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/sandbox"
)

// call is a server that an HTTP filter asks.
type call struct{ filter, cluster string }

// missingServers returns the calls to a cluster that the proxy lacks. No request need show them: a filter that fails open says nothing.
func missingServers(listeners, whole *proxyconfig.Config) []call {
	var missing []call
	seen := map[string]bool{}
	for _, l := range listeners.Listeners {
		for _, chain := range proxyconfig.FilterChains(l) {
			for _, filter := range proxyconfig.Manager(chain).GetHttpFilters() {
				key := string(filter.GetTypedConfig().GetValue())
				if seen[key] {
					continue
				}
				seen[key] = true
				for _, name := range serversOf(filter) {
					if proxyconfig.Named(whole.Clusters, name) == nil && !slices.Contains(sandbox.BootstrapClusters, name) {
						missing = append(missing, call{filter.GetName(), name})
					}
				}
			}
		}
	}
	return missing
}

func serversOf(filter *hcm.HttpFilter) []string {
	config, err := proxyconfig.Unpack(filter.GetTypedConfig())
	if err != nil {
		return nil
	}
	var clusters []string
	// It fails only on a typed config of an unknown type, which names no cluster that can be read.
	_ = protorange.Range(config.ProtoReflect(), func(values protopath.Values) error {
		var message proto.Message
		if m, ok := values.Index(-1).Value.Interface().(interface{ Interface() proto.Message }); ok {
			message = m.Interface()
		}
		switch m := message.(type) {
		case *core.GrpcService_EnvoyGrpc:
			clusters = append(clusters, m.GetClusterName())
		case *core.HttpUri:
			clusters = append(clusters, m.GetCluster())
		}
		return nil
	})
	return slices.DeleteFunc(clusters, func(name string) bool { return name == "" })
}

func (a *audit) checkCalls(p *proxyconfig.Proxy, part, whole *proxyconfig.Config) error {
	for _, missing := range missingServers(part, whole) {
		if a.isKnown("call", missing.filter, missing.cluster) {
			continue
		}
		cause, err := (&blame.Search{Deployment: a.d, Proxy: p}).Any(func(config *proxyconfig.Config) (bool, error) {
			return slices.Contains(missingServers(config, whole), missing), nil
		})
		if err != nil {
			return err
		}
		const message = "the filter %s of %s calls the cluster %s, which that proxy does not have"
		if host := hostOf(missing.cluster); a.lacksHost(missing.cluster) {
			a.reportAbsence(finding.RequestCallFails, cause.Place, namespacesIn(host), message, missing.filter, p.Name, missing.cluster)
		} else {
			a.report(finding.Unless(a.mesh.IsPartial(), finding.RequestCallFails), cause.Place, message, missing.filter, p.Name, missing.cluster)
		}
	}
	return nil
}

// hostOf reads Istio's name for a cluster, DIRECTION|PORT|SUBSET|HOST. It is "" for any other.
func hostOf(cluster string) string {
	if parts := strings.Split(cluster, "|"); len(parts) == 4 {
		return parts[3]
	}
	return ""
}

// lacksHost reports whether a missing cluster's Service or ServiceEntry is not in the input.
func (a *audit) lacksHost(cluster string) bool {
	host := hostOf(cluster)
	return host != "" && !strings.Contains(host, ":") && (!a.d.HasHost(host) || slices.Contains(a.d.AssumedHosts, host))
}
