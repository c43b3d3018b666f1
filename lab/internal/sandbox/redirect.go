package sandbox

import (
	"encoding/json"
	"fmt"
	"strings"

	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	rbac "github.com/envoyproxy/go-control-plane/envoy/config/rbac/v3"
	filterstate "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/common/set_filter_state/v3"
	transcoder "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/grpc_json_transcoder/v3"
	jwt "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/jwt_authn/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	wasm "github.com/envoyproxy/go-control-plane/envoy/extensions/wasm/v3"
	"google.golang.org/protobuf/proto"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// redirect handles each message that names a place: it points it at the lab, or returns an UnsafeError.
func (r *rewriter) redirect(message proto.Message) error {
	switch m := message.(type) {
	case *core.SocketAddress:
		return unsafef("it names the address %s", m.GetAddress())
	case *core.Pipe:
		return unsafef("it names the socket %s", m.GetPath())
	case *core.WatchedDirectory:
		return unsafef("it watches the pod's directory %s", m.GetPath())
	case *core.ConfigSource:
		if m.GetAds() == nil && m.GetSelf() == nil && m.GetConfigSourceSpecifier() != nil {
			return unsafef("its config comes from another source than istiod")
		}
	case *core.DataSource:
		if path := m.GetFilename(); path != "" {
			data, err := r.file(path)
			m.Specifier, m.WatchedDirectory = inline(data).GetSpecifier(), nil
			return err
		}
	case *core.AsyncDataSource:
		if remote := m.GetRemote(); remote != nil {
			data, err := r.file(remote.GetHttpUri().GetUri())
			m.Specifier = &core.AsyncDataSource_Local{Local: inline(data)}
			return err
		}
	case *transcoder.GrpcJsonTranscoder:
		if path := m.GetProtoDescriptor(); path != "" {
			data, err := r.file(path)
			m.DescriptorSet = &transcoder.GrpcJsonTranscoder_ProtoDescriptorBin{ProtoDescriptorBin: data}
			return err
		}
	case *core.GrpcService:
		if google := m.GetGoogleGrpc(); google != nil {
			r.targets = lists.AppendNew(r.targets, google.GetTargetUri())
			m.TargetSpecifier = &core.GrpcService_EnvoyGrpc_{EnvoyGrpc: &core.GrpcService_EnvoyGrpc{ClusterName: targetCluster(google.GetTargetUri())}}
		}
	case *wasm.VmConfig:
		if m.GetRuntime() == "envoy.wasm.runtime.null" {
			return unsafef("its module %s is compiled into some builds of Istio's proxy", m.GetCode().GetLocal().GetInlineString())
		}
	case *jwt.JwtProvider:
		return r.trustLabKey(m)
	case *hcm.HttpFilter:
		if m.GetConfigDiscovery() != nil {
			return r.lost[m.GetName()]
		}
	case *filterstate.FilterStateValue:
		// Only Istio's build of Envoy has factories for its own keys, which hold strings.
		if strings.HasPrefix(m.GetObjectKey(), "io.istio.") && m.GetFactoryKey() == "" || strings.HasPrefix(m.GetFactoryKey(), "istio.") {
			m.FactoryKey = "envoy.string"
		}
	case *rbac.Principal:
		switch block := m.GetDirectRemoteIp(); {
		case block == nil:
		case r.behindBalancer:
			r.standIn("Behind the PROXY protocol, a policy's ipBlocks see " + Loopback + " as the load balancer's address.")
		default:
			// The direct peer is the lab. This is the address in its preamble.
			m.Identifier = &rbac.Principal_SourceIp{SourceIp: block} // No newer field ignores x-forwarded-for.
		}
	}
	return r.redirectTLS(message)
}

func targetCluster(target string) string { return "google_grpc|" + target }

func (r *rewriter) file(name string) ([]byte, error) {
	if data, ok := r.Files[name]; ok {
		return data, nil
	}
	if strings.Contains(name, "://") {
		return nil, unsafef("it would download %s", name)
	}
	return nil, unsafef("it reads the pod's file %s", name)
}

func (r *rewriter) reject(format string, args ...any) {
	if r.Rejection == "" {
		r.Rejection = fmt.Sprintf(format, args...)
	}
}

// trustLabKey adds the lab's key to the keys that a provider holds, and puts it in place of those that it would fetch.
func (r *rewriter) trustLabKey(provider *jwt.JwtProvider) error {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	local, remote := provider.GetLocalJwks(), provider.GetRemoteJwks()
	switch held := local.GetInlineString() + string(local.GetInlineBytes()); {
	case held != "" && json.Unmarshal([]byte(held), &set) != nil, local == nil && remote == nil:
		return nil //nolint:nilerr // Envoy says what is wrong with it.
	case remote != nil && proxyconfig.Named(r.Clusters, remote.GetHttpUri().GetCluster()) == nil:
		return nil // without its cluster the fetch fails, as it would in the pod
	}
	key, err := r.Authority.PublicKey()
	if err != nil {
		return err
	}
	set.Keys = append(set.Keys, key)
	text, err := json.Marshal(set)
	provider.JwksSourceSpecifier = &jwt.JwtProvider_LocalJwks{LocalJwks: inline(text)}
	r.standIn("No key set is fetched. Every JWT provider trusts the key that signs the cases' tokens.")
	return err
}
