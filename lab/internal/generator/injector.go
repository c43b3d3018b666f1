package generator

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"text/template"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"istio.io/istio/pilot/pkg/config/memory"
	"istio.io/istio/pilot/pkg/model"
	"istio.io/istio/pkg/config/mesh/meshwatcher"
	"istio.io/istio/pkg/config/schema/collections"
	"istio.io/istio/pkg/config/schema/gvk"
	"istio.io/istio/pkg/kube/inject"
	"istio.io/istio/pkg/kube/multicluster"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const injectorConfigMap = "istio-sidecar-injector"

// injector is an istiod's own webhook. Its templates also give the pods of Gateway API gateways.
type injector struct {
	*inject.Webhook
	handler *http.ServeMux
	env     *model.Environment
	// isOwn is true if it has the install's templates, and not those of a default one.
	isOwn bool
}

// injectorOf returns nil if not even the default templates work with the install's mesh config.
func (c *cluster) injectorOf(d *istiod) *injector {
	setFlags(d.flags)
	if d.hasInjector {
		return d.injector
	}
	d.hasInjector = true
	if d.injectorConfig != nil {
		own, err := c.newInjector(d, d.injectorConfig.Root())
		// The templates that another minor has rendered may need that minor's injector.
		if err == nil && d.output == nil && istio.MinorIn(d.install.Version) != ownMinor {
			_, err = own.inject(plainPod())
		}
		if err == nil {
			d.injector, own.isOwn = own, true
			return own
		}
		if d.output != nil && istio.MinorIn(d.install.Version) == ownMinor && !isSails(d.install.Chart) {
			c.refuseInstall(d, nil, d.showsAllValues(), "istiod cannot start its injector", err)
		}
		c.standIn("The injector of Istio %s cannot use the templates of revision %s, so the default ones stand in.", Minor, d.names[0])
	}
	roots, _ := renderChart(settings.Istiod, install.Istiod, install.DefaultNamespace, node.Map()) // the defaults render
	for _, root := range roots {
		if node.Text(root, "kind") == "ConfigMap" && node.Text(root, "metadata", "name") == injectorConfigMap {
			d.injector, _ = c.newInjector(d, root) // without one, the pods stay as they are written
		}
	}
	return d.injector
}

func (c *cluster) newInjector(d *istiod, configMap *node.Node) (*injector, error) {
	config, err := parseTemplates(node.Text(configMap, "data", "config"))
	if err != nil {
		return nil, err
	}
	store := memory.MakeSkipValidation(collections.Pilot)
	for _, each := range c.configs {
		if each.GroupVersionKind == gvk.ProxyConfig && d.reads(c, each) {
			_, _ = store.Create(each) // each name is there once
		}
	}
	push := model.NewPushContext()
	push.ProxyConfigs = model.GetProxyConfigs(store, d.meshConfig)
	i := &injector{handler: http.NewServeMux(), env: model.NewEnvironment()}
	i.env.Watcher = meshwatcher.NewTestWatcher(d.meshConfig)
	i.env.SetPushContext(push)
	i.Webhook, err = inject.NewWebhook(inject.WebhookParameters{
		Watcher: fixedConfig{config, node.Text(configMap, "data", "values")},
		Env:     i.env, Mux: i.handler, Revision: d.names[0], MultiCluster: multicluster.NewFakeController(),
	})
	if err != nil {
		return nil, err
	}
	return i, nil
}

// confined replaces the functions with which a template would read this program's environment or look up a name.
var confined = template.FuncMap{
	"env":           func(name, fallback string) string { return cmp.Or(currentFlags[name], fallback) },
	"expandenv":     func(text string) string { return text },
	"getHostByName": func(string) string { return "" },
}

var parsedTemplates = map[string]*inject.Config{}

func parseTemplates(text string) (*inject.Config, error) {
	if parsedTemplates[text] == nil {
		config, err := inject.UnmarshalConfig([]byte(text))
		if err != nil {
			return nil, err
		}
		for _, each := range config.Templates {
			each.Funcs(confined)
		}
		parsedTemplates[text] = &config
	}
	return parsedTemplates[text], nil
}

// fixedConfig implements inject.Watcher.
type fixedConfig struct {
	config *inject.Config
	values string
}

func (fixedConfig) SetHandler(func(*inject.Config, string) error) {}
func (fixedConfig) Run(<-chan struct{})                           {}
func (f fixedConfig) Get() (*inject.Config, string, error)        { return f.config, f.values, nil }

// inject calls the webhook as the API server does. It returns the pod itself if the injector passes over it.
func (i *injector) inject(pod *corev1.Pod) (*corev1.Pod, error) {
	before, err := json.Marshal(pod)
	if err != nil {
		return nil, err
	}
	review := admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Request:  &admissionv1.AdmissionRequest{Namespace: pod.Namespace, Object: runtime.RawExtension{Raw: before}},
	}
	body, _ := json.Marshal(review) // the pod has been marshaled
	request, recorder := httptest.NewRequest(http.MethodPost, "/inject", bytes.NewReader(body)), httptest.NewRecorder()
	request.Header.Set("Content-Type", "application/json")
	err = crash.Guard(func() error {
		i.handler.ServeHTTP(recorder, request)
		return json.Unmarshal(recorder.Body.Bytes(), &review)
	})
	switch {
	case err != nil:
		return nil, err
	case !review.Response.Allowed:
		return nil, errors.New(review.Response.Result.Message)
	case review.Response.Patch == nil:
		return pod, nil
	}
	patch, err := jsonpatch.DecodePatch(review.Response.Patch)
	if err != nil {
		return nil, err
	}
	after, err := patch.Apply(before)
	if err != nil {
		return nil, err
	}
	injected := &corev1.Pod{}
	return injected, json.Unmarshal(after, injected)
}

// admit is inject, and then the API server's validation. A pod that is invalid as it is written may be the base of a patch.
func (i *injector) admit(pod *corev1.Pod) (*corev1.Pod, error) {
	injected, err := i.inject(pod)
	if err == nil && validateContainers(pod) == nil {
		err = validateContainers(injected)
	}
	return injected, err
}

// plainPod has nothing of its own that the injector could refuse.
func plainPod() *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "app", Namespace: metav1.NamespaceDefault, Annotations: map[string]string{}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
}

// injectPod gives the pod what the injector would, and returns the proxy that it then runs.
// A pod that would be refused stays as it is, so that the rest can be judged.
func (c *cluster) injectPod(p *pod) workload.Proxy {
	w := p.workload
	own := inject.FindSidecar(p.Pod)
	isInjected := own != nil && slices.Contains(own.Args, "proxy")
	if len(p.Spec.Containers) == 0 || w.Pod == nil || w.Proxy == workload.NoProxy || isInjected || c.lacksInjector(w) {
		return w.Proxy
	}
	i := c.injectorOf(p.istiod)
	if i == nil {
		return w.Proxy
	}
	injected, err := i.admit(p.Pod)
	switch {
	case err != nil:
		c.refusePod(p, i, err)
	case injected != p.Pod:
		p.Pod = injected
		return proxyIn(injected, w.Proxy)
	case w.Proxy != workload.Gateway:
		return workload.NoProxy
	}
	return w.Proxy
}

// proxyIn reads what a template has made of a pod, which for proxyless gRPC is no Envoy.
func proxyIn(pod *corev1.Pod, expected workload.Proxy) workload.Proxy {
	container := inject.FindSidecar(pod)
	switch {
	case container == nil || slices.Contains(container.Env, corev1.EnvVar{Name: "DISABLE_ENVOY", Value: "true"}):
		return workload.NoProxy
	case slices.Contains(container.Args, "router"):
		return workload.Gateway
	}
	return expected
}

// validateContainers is the part of the API server's validation that a template can break.
func validateContainers(pod *corev1.Pod) error {
	all := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for i, container := range all {
		if slices.ContainsFunc(all[:i], func(other corev1.Container) bool { return other.Name == container.Name }) {
			return fmt.Errorf("they have two containers named %s", container.Name)
		}
		if container.Image == "" {
			return fmt.Errorf("their container %s has no image", container.Name)
		}
		for _, name := range slices.Sorted(maps.Keys(container.Resources.Limits)) {
			if request := container.Resources.Requests[name]; request.Cmp(container.Resources.Limits[name]) > 0 {
				return fmt.Errorf("their container %s requests more %s than its limit", container.Name, name)
			}
		}
	}
	return nil
}

// lacksInjector finds pods that ask for a revision or a tag which no webhook of the install serves.
func (c *cluster) lacksInjector(w *mesh.Workload) bool {
	namespace := c.mesh.Namespace(w.Namespace)
	injection := w.Injection(namespace)
	revision := cmp.Or(c.mesh.RevisionOf(w), install.DefaultRevision)
	if namespace.Labels[install.InjectionLabel] != "" {
		revision = install.DefaultRevision
	}
	if w.Proxy != workload.UnknownProxy || injection.Obstacle == "" || c.mesh.Serves(revision) != match.No {
		return false
	}
	asking := []*manifest.Resource{w.Resource}
	if cmp.Or(namespace.Labels[install.InjectionLabel], namespace.Labels[install.RevisionLabel]) != "" {
		asking = c.mesh.Named(mesh.NamespaceKind, "", w.Namespace)
	}
	c.refuse(fn.At(asking[0], nil), true, "its pods get no sidecar: %s", injection.Obstacle)
	return true
}
