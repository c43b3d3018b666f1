package generator

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"istio.io/api/annotation"
	corev1 "k8s.io/api/core/v1"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
	"meshpatch.dev/meshpatch/internal/yaml/values"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// dump matches an object that Istio prints whole.
var dump = regexp.MustCompile(`map\[.*\]`)

// refuse notes something that Helm, istiod or the API server would not create. The templates of a distant minor may differ in just that.
func (c *cluster) refuse(at fn.Place, isSure bool, format string, args ...any) {
	c.refuseValues(nil, at, isSure, format, args...)
}

func (c *cluster) refuseValues(faulty *values.Values, at fn.Place, isSure bool, format string, args ...any) {
	message := secret.Hide(dump.ReplaceAllString(fmt.Sprintf(format, args...), secret.Hidden), install.SecretValues(c.mesh.Charts())...)
	c.refusals = lists.AppendNew(c.refusals, proxyconfig.Verdict{Place: at, Fatal: isSure && !c.deployment.Distant, Message: message, Values: faulty})
}

// refusePod blames the install if any pod would be refused for that cause, or else the pod.
func (c *cluster) refusePod(p *pod, i *injector, cause error) {
	w, d := p.workload, p.istiod
	showsTemplates := i.isOwn && d.showsAllValues()
	lacksTemplate := strings.Contains(cause.Error(), "requested template")
	if lacksTemplate && !showsTemplates {
		c.standIn("The pods of %s ask for an injection template that the input does not show, and are judged without it.", w.Resource)
		return
	}
	if w.Resource.Partial() || hasUnfilledSetting(p.Annotations) {
		c.standIn("The injector cannot read the pods of %s until all of their values are known.", w.Resource)
		return
	}
	// The injector checks its annotations before it runs any template.
	isSure := w.Proxy != workload.UnknownProxy && (showsTemplates || strings.Contains(cause.Error(), "for annotation"))
	what := "are refused at injection, and never start"
	if d.needsOlderNodes(i, p.Pod) {
		isSure, what = false, what+", if the nodes have Kubernetes 1.33 or later"
	}
	plain, names := plainPod(), i.Config.DefaultTemplates
	if asked, found := p.Annotations[annotation.InjectTemplates.Name]; found {
		plain.Annotations[annotation.InjectTemplates.Name] = asked
		names = strings.Split(strings.ReplaceAll(asked, " ", ""), ",")
	}
	if !lacksTemplate && i.isOwn && i.refusesToo(plain, cause) {
		c.refuseInstall(d, names, isSure, "pods "+what, cause)
		return
	}
	c.refuse(fn.At(w.Resource, nil), isSure, "its pods %s: %s", what, oneLine(cause))
}

// needsOlderNodes is true if the nodes' version decides whether sidecars are native, and the pod gets by where they are not.
func (d *istiod) needsOlderNodes(i *injector, pod *corev1.Pod) bool {
	if cmp.Or(d.flags[nativeSidecarsFlag], "auto") != "auto" {
		return false
	}
	setNativeSidecars("false")
	defer setNativeSidecars("auto")
	_, err := i.admit(pod)
	return err == nil
}

// refusesToo compares only the innermost causes, since the injector and the deployer each wrap them in their own way.
func (i *injector) refusesToo(pod *corev1.Pod, cause error) bool {
	_, err := i.admit(pod)
	if err == nil {
		return false
	}
	parts := strings.Split(oneLine(err), ": ")
	return strings.HasSuffix(oneLine(cause), parts[len(parts)-1])
}

// refuseInstall reports a fault in the templates or their values. Another minor's injector may take those.
func (c *cluster) refuseInstall(d *istiod, templates []string, isSure bool, what string, cause error) {
	if d.hasUnfilledValues() {
		c.standIn("The templates of revision %s cannot be run until all of its values are known.", d.names[0])
		return
	}
	isSure = isSure && c.deployment.OtherMinor == ""
	c.refuseValues(d.install.Values, c.placeOfInstall(d, templates), isSure, "with this install, %s: %s", what, oneLine(cause))
}

// placeOfInstall is that of the last of the templates that the user wrote, or else that of the values.
func (c *cluster) placeOfInstall(d *istiod, templates []string) fn.Place {
	at := fn.At(d.injectorConfig, nil)
	if d.output != nil {
		at = fn.At(d.install.Resource, nil)
	}
	for _, name := range templates {
		if setting := d.install.Values.Setting("sidecarInjectorWebhook", "templates", name); setting.Stated() {
			at = fn.AtSetting(setting)
		}
	}
	c.deployment.InstallFiles = append(c.deployment.InstallFiles, at.Resource)
	return at
}

// refuseGateway points at the install or the overlay that may be at fault, or else at the Gateway.
func (c *cluster) refuseGateway(d *istiod, r *manifest.Resource, kind string, cause error) {
	name := node.Text(gateway.ParametersRef(r), "name")
	overlays := c.mesh.Named(mesh.ConfigMap, namespaceOf(r), name)
	if name != "" && len(overlays) == 0 {
		return // The Gateway's status says so.
	}
	if d.injector.isOwn && d.injector.refusesToo(plainPod(), cause) {
		c.refuseInstall(d, nil, d.showsAllValues(), "pods are refused at injection, and never start", cause)
		return
	}
	for _, defaults := range c.classDefaults(d) {
		if defaults.Labels()[gateway.ClassDefaultsLabel] == node.Text(r.Root(), "spec", "gatewayClassName") {
			overlays = append(overlays, defaults)
		}
	}
	isUnfilled := func(r *manifest.Resource) bool { return placeholder.MatchString(node.JSON(r.Root())) }
	if d.hasUnfilledValues() || isUnfilled(r) || slices.ContainsFunc(overlays, isUnfilled) {
		c.standIn("istiod cannot deploy %s until all of its values are known.", r)
		return
	}
	at := fn.At(r, nil)
	for _, overlay := range slices.Backward(overlays) {
		for key, text := range node.Fields(overlay.Root(), "data") {
			if c.mesh.InInput(overlay) && (strings.EqualFold(key, kind) || kind == "") {
				at = fn.At(overlay, text)
			}
		}
	}
	// What is laid over templates that the lab assumed may fit the real ones.
	isSure := d.injector.isOwn && d.showsAllValues() || kind == "" && at.Resource != r || strings.Contains(cause.Error(), "unknown field")
	c.refuse(at, isSure, "istiod cannot deploy %s: %s", r, oneLine(cause))
}
