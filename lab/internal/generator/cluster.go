package generator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	networking "istio.io/api/networking/v1alpha3"
	security "istio.io/api/security/v1beta1"
	"istio.io/istio/pilot/pkg/config/kube/crd"
	"istio.io/istio/pkg/config"
	"istio.io/istio/pkg/config/schema/collections"
	"istio.io/istio/pkg/config/schema/resource"
	"istio.io/istio/pkg/kube"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

const domain = "cluster.local"

// created is the age of each resource that states none, so that Istio orders them by name, as after one kubectl apply.
// It is later than any real time, since a snapshot's resources are older than the input's.
var created = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// cluster is what an API server would hold once the input is applied and its pods run.
type cluster struct {
	mesh         *mesh.Mesh
	istiods      []*istiod
	proxyVersion string
	// outputs holds the installs that the lab has rendered, and refusals what Helm, the injector or the API server would not take.
	outputs  []*output
	refusals []proxyconfig.Verdict
	configs  []config.Config
	objects  []runtime.Object
	crds     map[schema.GroupVersionResource]bool
	pods     []*pod
	podOf    map[*proxyconfig.Proxy]*pod
	// sources holds the resource behind each config and object, and ownServices those that the lab did not assume.
	sources     map[sourceKey]*manifest.Resource
	ownServices []*corev1.Service
	// services is by host name, and patches by the EnvoyFilter's "namespace/name".
	services   map[string]*corev1.Service
	patches    map[string][]*proxyconfig.Patch
	deployment *proxyconfig.Deployment
}

func readCluster(m *mesh.Mesh) (*cluster, error) {
	c := &cluster{
		mesh: m, crds: map[schema.GroupVersionResource]bool{}, services: map[string]*corev1.Service{},
		podOf: map[*proxyconfig.Proxy]*pod{}, sources: map[sourceKey]*manifest.Resource{},
		patches: map[string][]*proxyconfig.Patch{}, deployment: &proxyconfig.Deployment{Addresses: map[string]netip.Addr{}},
	}
	c.readInstalls()
	if m.ClusterDomain() != domain {
		c.standIn("The cluster's domain %s is shown as %s.", m.ClusterDomain(), domain)
	}
	for _, kind := range collections.All.All() {
		if isConfig(kind) || isWatched(kind) {
			for _, r := range c.lastCopies(m.Select(mesh.Kind{Group: kind.Group(), Name: kind.Kind()})) {
				c.admit(kind, r)
			}
		}
	}
	c.addParameters()
	c.addNamespaces()
	if err := c.addPods(); err != nil {
		return nil, err
	}
	if err := c.addCertificates(); err != nil {
		return nil, err
	}
	c.ownServices = slices.SortedFunc(maps.Values(c.services), func(a, b *corev1.Service) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	c.assumeServices()
	c.addNamespaces()
	return c, nil
}

// admit does not blame a resource for a variable that is still to be filled in.
func (c *cluster) admit(kind resource.Schema, r *manifest.Resource) {
	add := func(root *node.Node) (err error) {
		if isConfig(kind) {
			err = c.addConfig(kind, r, root)
		}
		if isWatched(kind) && err == nil {
			err = c.addObject(kind, r, root)
		}
		return err
	}
	root := c.realRoot(r)
	unfilled := (r.Mentions("${") || r.Implied() != nil) && variable.MatchString(node.JSON(root))
	if unfilled {
		c.deployment.Unfilled = append(c.deployment.Unfilled, r)
	}
	if unfilled && mesh.KindOf(r) == mesh.ServiceKind {
		root = readableService(root)
	}
	if suffix := c.mesh.ClusterDomain(); suffix != domain && r.Mentions(suffix) {
		root, _ = node.ParseJSON([]byte(c.inOwnDomain(node.JSON(root)))) // only text has changed
	}
	// Istio would accept one in a policy, whose hosts would then miss those of the routes.
	isPolicy := kind.Group() == mesh.AuthorizationPolicy.Group
	var err error
	if !unfilled || !isPolicy {
		err = add(root)
	}
	if unfilled && (isPolicy || err != nil) {
		root, _ = node.ParseJSON([]byte(variable.ReplaceAllStringFunc(node.JSON(root), standInValue))) // only text has changed
		if err = add(root); err == nil {
			c.standIn("%s holds a variable, for which its default or its name stands in.", r)
		}
	}
	switch {
	case err == nil:
		c.sources[keyOf(r)] = r
		if isConfig(kind) || kind.Group() == gateway.APIGroup {
			c.deployment.Sources = append(c.deployment.Sources, r)
		}
	case unfilled:
		c.standIn("%s is left out, as Istio cannot read it until its variables are filled in.", r)
	default:
		c.report(finding.ResourceRejected, r, "Istio %s rejects it: %s", Minor, oneLine(err))
	}
}

// inOwnDomain rewrites the hosts of Services, since Istio's in-memory server has no other domain.
func (c *cluster) inOwnDomain(text string) string {
	return strings.ReplaceAll(text, ".svc."+c.mesh.ClusterDomain(), ".svc."+domain)
}

func isConfig(kind resource.Schema) bool {
	return strings.HasSuffix(kind.Group(), ".istio.io") && isPilots(kind)
}

func isPilots(kind resource.Schema) bool {
	_, found := collections.Pilot.FindByGroupVersionKind(kind.GroupVersionKind())
	return found
}

// isWatched is true of the kinds that istiod's controllers read from Kubernetes, and not from its config store.
func isWatched(kind resource.Schema) bool {
	return kind.Group() == gateway.APIGroup ||
		slices.Contains([]string{"Namespace", "Service", "Ingress", "IngressClass", "ServiceEntry", "WorkloadEntry"}, kind.Kind())
}

func (c *cluster) standIn(format string, args ...any) {
	c.deployment.StandIns = lists.AppendNew(c.deployment.StandIns, fmt.Sprintf(format, args...))
}

func (c *cluster) report(rule *fn.Rule, r *manifest.Resource, format string, args ...any) {
	c.deployment.Findings = append(c.deployment.Findings, finding.New(rule, fn.At(r, nil), format, args...))
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

func namespaceOf(r *manifest.Resource) string { return proxyconfig.NamespaceOf(r) }

// lastCopies keeps what kubectl apply would.
func (c *cluster) lastCopies(resources []*manifest.Resource) []*manifest.Resource {
	last := map[string]*manifest.Resource{}
	for _, r := range resources {
		last[namespaceOf(r)+"/"+r.Name()] = r
	}
	return slices.DeleteFunc(resources, func(r *manifest.Resource) bool {
		replaced := last[namespaceOf(r)+"/"+r.Name()] != r
		if replaced {
			c.standIn("%s is in the input more than once, and the last copy counts.", r)
		}
		return replaced
	})
}

// addConfig admits one of Istio's resources as its validating webhook does.
func (c *cluster) addConfig(kind resource.Schema, r *manifest.Resource, root *node.Node) error {
	var object crd.IstioKind
	if err := node.Decode(root, &object); err != nil {
		return err
	}
	object.Namespace = namespaceOf(r)
	converted, err := crd.ConvertObject(kind, &object, domain)
	if err != nil {
		return err
	}
	warning, err := kind.ValidateConfig(*converted)
	if err != nil {
		return err
	}
	for _, each := range warnings(warning) {
		c.report(finding.ResourceSuspect, r, "Istio %s warns: %s", Minor, each)
	}
	if converted.CreationTimestamp.IsZero() {
		converted.CreationTimestamp = created
	}
	converted.ResourceVersion = ""
	switch spec := converted.Spec.(type) {
	case *networking.EnvoyFilter:
		c.addPatches(r, spec)
	case *security.RequestAuthentication:
		withoutKeyFetch(spec)
	}
	c.configs = append(c.configs, *converted)
	return nil
}

// warnings leaves out the one that Istio gives for every EnvoyFilter.
func warnings(warning error) []string {
	switch several := warning.(type) { //nolint:errorlint // Only the outermost list is split.
	case nil:
		return nil
	case interface{ WrappedErrors() []error }:
		return lists.FlatMap(several.WrappedErrors(), warnings)
	}
	if strings.Contains(warning.Error(), "exposes internal implementation details") {
		return nil
	}
	return []string{oneLine(warning)}
}

// withoutKeyFetch gives each rule a key set of its own, since istiod would otherwise download one.
// The set names the address, so that diff shows when that changes.
func withoutKeyFetch(policy *security.RequestAuthentication) {
	for _, rule := range policy.GetJwtRules() {
		if rule.GetJwks() == "" {
			rule.Jwks = fmt.Sprintf(`{"keys": [], "notFetched": %s}`, node.QuoteJSON(cmp.Or(rule.GetJwksUri(), rule.GetIssuer())))
		}
		rule.JwksUri = ""
	}
}

func (c *cluster) addPatches(r *manifest.Resource, spec *networking.EnvoyFilter) {
	name := namespaceOf(r) + "/" + r.Name()
	items := node.Items(r.Root(), "spec", "configPatches")
	for i, item := range spec.GetConfigPatches() {
		// An empty match means the same as none. Generate finds a patch by it, and can only switch off one with a proxy match.
		item.Match = cmp.Or(item.GetMatch(), &networking.EnvoyFilter_EnvoyConfigObjectMatch{})
		item.Match.Proxy = cmp.Or(item.GetMatch().GetProxy(), &networking.EnvoyFilter_ProxyMatch{})
		patch := &proxyconfig.Patch{
			Place: fn.At(r, nil), EnvoyFilter: name, Index: i,
			ApplyTo: item.GetApplyTo().String(), Operation: item.GetPatch().GetOperation().String(),
			ForVersion: item.GetMatch().GetProxy().GetProxyVersion() != "",
			ValueName:  item.GetPatch().GetValue().GetFields()["name"].GetStringValue(),
		}
		if i < len(items) {
			patch.Place = fn.At(r, items[i])
		}
		c.patches[name], c.deployment.Patches = append(c.patches[name], patch), append(c.deployment.Patches, patch)
	}
}

// decode reads a resource in the version that istiod watches, whichever the input uses.
func decode(kind resource.Schema, r *manifest.Resource, root *node.Node) (runtime.Object, error) {
	version := kind.GroupVersionKind().Kubernetes()
	object, err := kube.IstioScheme.New(version)
	if err != nil {
		return nil, err
	}
	root = node.Clone(root)
	node.Delete(root, "status")
	if err := json.Unmarshal([]byte(node.JSON(root)), object); err != nil {
		return nil, err
	}
	object.GetObjectKind().SetGroupVersionKind(version)
	if meta, ok := object.(metav1.Object); ok {
		meta.SetNamespace("")
		if !kind.IsClusterScoped() {
			meta.SetNamespace(namespaceOf(r))
		}
		if meta.GetCreationTimestamp().Time.IsZero() {
			meta.SetCreationTimestamp(metav1.NewTime(created))
		}
	}
	return object, nil
}

func (c *cluster) addObject(kind resource.Schema, r *manifest.Resource, root *node.Node) error {
	object, err := decode(kind, r, root)
	if err != nil {
		return err
	}
	// Istio's in-memory server has no revision, and would pass over what names one.
	if meta, ok := object.(metav1.Object); ok {
		delete(meta.GetLabels(), install.RevisionLabel)
	}
	if service, ok := object.(*corev1.Service); ok {
		c.addService(service)
		return nil
	}
	if kind.Group() == gateway.APIGroup {
		c.crds[kind.GroupVersionResource()] = true
	}
	c.objects = append(c.objects, object)
	return nil
}

// addNamespaces creates those that the input uses but does not define, and labels each with its name, as Kubernetes does.
func (c *cluster) addNamespaces() {
	namespaces := map[string]*corev1.Namespace{}
	used := []string{firstPushNamespace}
	for _, object := range c.objects {
		if namespace, ok := object.(*corev1.Namespace); ok {
			namespaces[namespace.Name] = namespace
		} else if meta, ok := object.(metav1.Object); ok && meta.GetNamespace() != "" {
			used = append(used, meta.GetNamespace())
		}
	}
	for _, name := range used {
		if namespaces[name] == nil {
			namespaces[name] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
			c.objects = append(c.objects, namespaces[name])
		}
	}
	for name, namespace := range namespaces {
		metav1.SetMetaDataLabel(&namespace.ObjectMeta, corev1.LabelMetadataName, name)
	}
}
