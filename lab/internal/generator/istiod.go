package generator

import (
	"cmp"
	"slices"
	"sync"

	"istio.io/api/annotation"
	meshconfig "istio.io/api/mesh/v1alpha1"
	networking "istio.io/api/networking/v1alpha3"
	"istio.io/istio/pilot/pkg/model"
	"istio.io/istio/pilot/test/xds"
	"istio.io/istio/pkg/config"
	"istio.io/istio/pkg/config/schema/gvk"
	"istio.io/istio/pkg/config/visibility"
	"istio.io/istio/pkg/kube"
	"istio.io/istio/pkg/kube/kclient/clienttest"
	"istio.io/istio/pkg/test"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	metadatafake "k8s.io/client-go/metadata/fake"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/gateway-api/pkg/consts"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// istiod is one revision's control plane.
type istiod struct {
	// names holds the revision and its tags.
	names []string
	// version is that of the install, or "".
	version    string
	meshConfig *meshconfig.MeshConfig
	flags      map[string]string
	// meshConfigAt is zero if the input has none. hasUnfilledConfig means that some of its settings were left out.
	meshConfigAt      fn.Place
	hasUnfilledConfig bool
	// lacksAmbient means that the flag is only on because the input has a waypoint.
	lacksAmbient bool
	// undiscovered holds the namespaces that it does not watch.
	undiscovered []string

	install *install.Install
	// output is nil unless the lab has rendered the install. injectorConfig is nil unless that or the input has the ConfigMap.
	output         *output
	injectorConfig *manifest.Resource
	// injector is made when the first pod needs it.
	injector    *injector
	hasInjector bool

	server *xds.FakeDiscoveryServer
	// env is the server's, but for what a view hides. The server goes on using its own in the background.
	env     *model.Environment
	byMatch map[*networking.EnvoyFilter_EnvoyConfigObjectMatch]*proxyconfig.Patch
	stop    func()
}

// reads follows istiod, which passes over a resource that is labeled for another revision, or in a namespace that it does not watch.
func (d *istiod) reads(c *cluster, each config.Config) bool {
	if slices.Contains(d.undiscovered, each.Namespace) {
		return false
	}
	revision := each.Labels[install.RevisionLabel]
	return revision == "" || slices.Contains(d.names, revision) || c.mesh.Serves(revision) == match.Unknown
}

// start keeps Istio's in-memory server running until stop.
func (d *istiod) start(c *cluster) error {
	setFlags(d.flags)
	options := xds.FakeOptions{
		Configs:           slices.DeleteFunc(slices.Clone(c.configs), func(each config.Config) bool { return !d.reads(c, each) }),
		KubernetesObjects: append(slices.Clip(c.objects), firstPush()), MeshConfig: d.meshConfig,
	}
	ready, closed, done := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	go func() {
		var panicked error
		failed := test.Wrap(func(t test.Failer) {
			options.KubeClientModifier = func(client kube.Client) { c.installCRDs(t, client) }
			panicked = crash.Guard(func() error {
				d.server = xds.NewFakeDiscoveryServer(t, options)
				close(ready)
				<-closed
				return nil
			})
		})
		done <- cmp.Or(panicked, failed)
	}()
	select {
	case err := <-done:
		return err
	case <-ready:
	}
	d.stop = sync.OnceFunc(func() { close(closed); <-done })
	d.copyEnvironment()
	d.byMatch = map[*networking.EnvoyFilter_EnvoyConfigObjectMatch]*proxyconfig.Patch{}
	for _, filter := range d.server.Env().List(gvk.EnvoyFilter, model.NamespaceAll) {
		spec, _ := filter.Spec.(*networking.EnvoyFilter)
		for i, patch := range spec.GetConfigPatches() {
			d.byMatch[patch.GetMatch()] = c.patches[filter.Namespace+"/"+filter.Name][i]
		}
	}
	return nil
}

// firstPush is a Service that no proxy sees. The Gateway API's controller waits for a push, and without any Service there would be none.
func firstPush() *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{
		Name: "first-push", Namespace: firstPushNamespace,
		Annotations: map[string]string{annotation.NetworkingExportTo.Name: string(visibility.Private)},
	}}
}

const firstPushNamespace = "meshpatch-lab"

// installCRDs gives each CRD its release, without which istiod passes over GRPCRoutes, TLSRoutes and TCPRoutes.
// Istio's in-memory server would then overwrite them with CRDs that have none.
func (c *cluster) installCRDs(t test.Failer, client kube.Client) {
	for resource := range c.crds {
		clienttest.MakeCRDWithAnnotations(t, client, resource, map[string]string{consts.BundleVersionAnnotation: consts.BundleVersion})
	}
	if fake, ok := client.Metadata().(*metadatafake.FakeMetadataClient); ok {
		fake.PrependReactor("update", "customresourcedefinitions", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &metav1.PartialObjectMetadata{}, nil
		})
	}
}

func (d *istiod) copyEnvironment() {
	own, env := d.server.Env(), model.NewEnvironment()
	env.ServiceDiscovery, env.EndpointIndex, env.AmbientIndexes = own.ServiceDiscovery, own.EndpointIndex, own.AmbientIndexes
	env.Watcher, env.NetworksWatcher, env.NetworkManager = own.Watcher, own.NetworksWatcher, own.NetworkManager
	env.GatewayAPIController, env.CredentialsController = settledGateways{own.GatewayAPIController}, own.CredentialsController
	env.Init()
	d.env = env
}

// settledGateways keeps each new push context from making the Gateway API's controller start over.
type settledGateways struct{ model.GatewayController }

func (settledGateways) Reconcile(*model.PushContext) {}
