package generator

import (
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	networking "istio.io/api/networking/v1alpha3"
	"istio.io/istio/pilot/pkg/model"
	"istio.io/istio/pkg/config"
	"istio.io/istio/pkg/config/constants"
	istiomesh "istio.io/istio/pkg/config/mesh"
	"istio.io/istio/pkg/config/mesh/meshwatcher"
	"istio.io/istio/pkg/kube/krt"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

type sourceKey struct {
	kind            mesh.Kind
	namespace, name string
}

func keyOf(r *manifest.Resource) sourceKey {
	return sourceKey{mesh.KindOf(r), namespaceOf(r), r.Name()}
}

// hidingStore is istiod's config store without some resources, and without what its controllers made of them.
type hidingStore struct {
	model.ConfigStoreController
	hidden map[sourceKey]*manifest.Resource
}

func (s hidingStore) List(kind config.GroupVersionKind, namespace string) []config.Config {
	var kept []config.Config
	for _, each := range s.ConfigStoreController.List(kind, namespace) {
		if rest, stays := s.remainder(each); stays {
			kept = append(kept, rest)
		}
	}
	return kept
}

func (s hidingStore) KrtCollection(kind config.GroupVersionKind) krt.Collection[config.Config] {
	return krt.NewStaticCollection(nil, s.List(kind, model.NamespaceAll))
}

// translated ends the name of the TrafficExtension that istiod makes of a WasmPlugin.
const translated = "~istio-translated-wasmplugin"

func (s hidingStore) remainder(c config.Config) (rest config.Config, stays bool) {
	key := sourceKey{mesh.Kind{Group: c.GroupVersionKind.Group, Name: c.GroupVersionKind.Kind}, c.Namespace, c.Name}
	if name, isPlugin := strings.CutSuffix(c.Name, translated); isPlugin {
		key.kind, key.name = mesh.WasmPlugin, name
	}
	parents := c.Annotations[constants.InternalParentNames]
	if parents == "" {
		return c, s.hidden[key] == nil
	}
	var goneRoutes []string
	for parent := range strings.SplitSeq(parents, ",") {
		if r := s.hidden[parentKey(parent)]; r != nil {
			goneRoutes = append(goneRoutes, proxyconfig.RouteNames(r)...)
		} else {
			stays = true
		}
	}
	// The routes of one host are merged into one VirtualService.
	if spec, ok := c.Spec.(*networking.VirtualService); ok && stays && goneRoutes != nil {
		spec = proto.CloneOf(spec)
		spec.Http = slices.DeleteFunc(spec.GetHttp(), func(route *networking.HTTPRoute) bool { return slices.Contains(goneRoutes, route.GetName()) })
		c.Spec = spec
	}
	return c, stays
}

// parentKey reads KIND/NAME.NAMESPACE, or KIND/NAME/SECTION.NAMESPACE.
func parentKey(text string) sourceKey {
	dot := max(strings.LastIndex(text, "."), 0)
	kind, rest, _ := strings.Cut(text[:dot], "/")
	name, _, _ := strings.Cut(rest, "/")
	return sourceKey{mesh.Kind{Group: gateway.APIGroup, Name: kind}, strings.TrimPrefix(text[dot:], "."), name}
}

// pushWithout computes what istiod does for a push, as if the resources had been deleted.
func (d *istiod) pushWithout(hidden map[sourceKey]*manifest.Resource) *model.PushContext {
	store := hidingStore{d.server.Store(), hidden}
	d.env.ConfigStore, d.env.VirtualServiceController = store, d.server.Env().VirtualServiceController
	d.env.Watcher = d.server.Env().Watcher
	if r := d.meshConfigAt.Resource; r != nil && hidden[keyOf(r)] != nil {
		defaults := istiomesh.DefaultMeshConfig()
		defaults.RootNamespace = d.meshConfig.GetRootNamespace()
		d.env.Watcher = meshwatcher.NewTestWatcher(defaults)
	}
	for key := range hidden {
		if key.kind == mesh.VirtualService || strings.HasSuffix(key.kind.Name, "Route") {
			stop := make(chan struct{})
			defer close(stop)
			d.env.VirtualServiceController = mergeRoutes(store, d.env.Watcher, stop)
			break
		}
	}
	push := model.NewPushContext()
	push.JwtKeyResolver = d.server.Discovery.JwtKeyResolver
	push.InitContext(d.env, nil, nil)
	return push
}

func mergeRoutes(store hidingStore, watcher model.Watcher, stop <-chan struct{}) *model.VirtualServiceController {
	controller := model.NewVirtualServiceController(store, model.VSControllerOptions{}, watcher)
	go controller.Run(stop)
	for !controller.HasSynced() {
		time.Sleep(time.Millisecond)
	}
	return controller
}
