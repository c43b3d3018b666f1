package generator

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"istio.io/istio/pilot/pkg/config/kube/gatewaycommon"
	"istio.io/istio/pkg/config/constants"
	"istio.io/istio/pkg/config/schema/collections"
	"istio.io/istio/pkg/kube"
	"istio.io/istio/pkg/revisions"
	"istio.io/istio/pkg/test"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	strictjson "sigs.k8s.io/json"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// deployed is what istiod's deployment controller has applied for one Gateway.
type deployed struct {
	pods    *corev1.PodTemplateSpec
	service *corev1.Service
	// refusedKind is that of the resource which the API server would not take, or "".
	refusedKind string
}

// deploy runs the controller of each revision on its Gateways, and adds their Services. It returns the pods of those that it could deploy.
func (c *cluster) deploy(workloads []*mesh.Workload) (map[*mesh.Workload]*corev1.PodTemplateSpec, error) {
	pods := map[*mesh.Workload]*corev1.PodTemplateSpec{}
	for _, d := range c.istiods {
		own := slices.DeleteFunc(slices.Clone(workloads), func(w *mesh.Workload) bool { return !w.ByIstiod || c.istiodOf(w) != d })
		if len(own) == 0 || c.injectorOf(d) == nil {
			continue
		}
		var panicked error
		failed := test.Wrap(func(t test.Failer) {
			panicked = crash.Guard(func() error {
				reconcile := c.startDeployer(t, d)
				for _, w := range own {
					if w.Proxy == workload.Waypoint && d.lacksAmbient {
						c.refuse(fn.At(w.Resource, nil), d.showsAllValues(),
							"no istiod deploys this waypoint, as the install lacks the profile ambient")
					}
					result, err := reconcile(w.Resource)
					if err != nil {
						c.refuseGateway(d, w.Resource, result.refusedKind, err)
						continue
					}
					pods[w] = result.pods
					c.addGenerated(result.service)
				}
				return nil
			})
		})
		if err := cmp.Or(panicked, failed); err != nil {
			return nil, fmt.Errorf("istiod cannot deploy the gateways: %w", err)
		}
	}
	return pods, nil
}

// startDeployer gives the controller an in-memory server of its own, since istiod's is started with the pods in it.
func (c *cluster) startDeployer(t test.Failer, d *istiod) func(*manifest.Resource) (deployed, error) {
	objects := slices.DeleteFunc(slices.Clone(c.objects), func(object runtime.Object) bool {
		switch object.(type) {
		case *gatewayv1.Gateway, *gatewayv1.GatewayClass, *gatewayv1.ListenerSet, *corev1.Namespace, *corev1.ConfigMap:
			return false
		}
		return true
	})
	for _, r := range c.classDefaults(d) {
		if object, err := decode(collections.ConfigMap, r, r.Root()); err == nil && !slices.ContainsFunc(objects, isConfigMap(r)) {
			objects = append(objects, object)
		}
	}
	client, stop := kube.NewFakeClient(objects...), test.NewStop(t)
	c.installCRDs(t, client)
	var result deployed
	if fake, ok := client.Dynamic().(*dynamicfake.FakeDynamicClient); ok {
		fake.PrependReactor("patch", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
			patch, _ := action.(clienttesting.PatchAction)
			return true, &unstructured.Unstructured{}, result.apply(patch)
		})
	}
	// The controller watches ListenerSets from the start only if their CRD is known by then.
	client.RunAndWait(stop)
	namespace := cmp.Or(d.install.Namespace, install.DefaultNamespace)
	controller := gatewaycommon.NewDeploymentController(
		client, constants.DefaultClusterName, d.injector.env, d.injector.GetConfig, func(func()) {}, anyTag{}, d.names[0], namespace)
	client.RunAndWait(stop)
	return func(r *manifest.Resource) (deployed, error) {
		result = deployed{}
		var err error
		// A fault in an overlay is only logged.
		logged := istiodLog().errorsOf("gatewaycommon", func() {
			err = controller.Reconcile(types.NamespacedName{Namespace: namespaceOf(r), Name: r.Name()})
		})
		if err == nil && logged != "" {
			err = errors.New(logged)
		}
		return result, err
	}
}

// anyTag lets the controller take each Gateway that it is asked about.
type anyTag struct{ revisions.TagWatcher }

func (anyTag) AddHandler(revisions.TagHandler) {}
func (anyTag) IsMine(metav1.ObjectMeta) bool   { return true }

// apply refuses an unknown field, as server-side apply does.
func (result *deployed) apply(patch clienttesting.PatchAction) error {
	if patch.GetSubresource() != "" {
		return nil
	}
	var applied unstructured.Unstructured
	if err := applied.UnmarshalJSON(patch.GetPatch()); err != nil {
		return err
	}
	object, err := kube.IstioScheme.New(applied.GroupVersionKind())
	if err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(patch.GetPatch(), object)
	err = errors.Join(append(unknown, err)...)
	switch typed := object.(type) {
	case *appsv1.Deployment:
		result.pods = &typed.Spec.Template
		err = cmp.Or(err, validateContainers(&corev1.Pod{Spec: typed.Spec.Template.Spec}))
	case *appsv1.DaemonSet:
		result.pods = &typed.Spec.Template
	case *corev1.Service:
		result.service = typed
	}
	if err != nil {
		result.refusedKind = applied.GetKind()
	}
	return err
}

// classDefaults returns the ConfigMaps whose overlays apply to each Gateway of a class.
func (c *cluster) classDefaults(d *istiod) []*manifest.Resource {
	found := c.mesh.Mentioning(gateway.ClassDefaultsLabel, mesh.ConfigMap)
	if d.output != nil {
		found = append(found, d.output.Select(mesh.ConfigMap)...)
	}
	return slices.DeleteFunc(found, func(r *manifest.Resource) bool { return r.Labels()[gateway.ClassDefaultsLabel] == "" })
}

func isConfigMap(r *manifest.Resource) func(runtime.Object) bool {
	return func(object runtime.Object) bool {
		configMap, ok := object.(*corev1.ConfigMap)
		return ok && configMap.Name == r.Name() && configMap.Namespace == namespaceOf(r)
	}
}

// addParameters adds the ConfigMap that a Gateway's parametersRef names. If the cluster may have one that the input lacks, it is empty.
func (c *cluster) addParameters() {
	added := map[string]bool{}
	for _, object := range c.objects {
		g, ok := object.(*gatewayv1.Gateway)
		if !ok || g.Spec.Infrastructure == nil || g.Spec.Infrastructure.ParametersRef == nil {
			continue
		}
		configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: g.Spec.Infrastructure.ParametersRef.Name, Namespace: g.Namespace}}
		stated := c.mesh.Named(mesh.ConfigMap, g.Namespace, configMap.Name)
		if len(stated) > 0 {
			configMap.Labels, configMap.Data = stated[0].Labels(), node.TextMap(stated[0].Root(), "data")
		}
		if key := g.Namespace + "/" + configMap.Name; !added[key] && (len(stated) > 0 || !c.mesh.IsWhole()) {
			added[key] = true
			c.objects = append(c.objects, configMap)
		}
	}
}
