package enableiap

import (
	"slices"
	"strconv"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var annotationSet = rules.Add(fn.Rule{
	Code: "iap-annotation-set", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "IAP is off on a port of the gateway.",
	Effect:  "The port does not resolve to the BackendConfig, so GKE builds the backend without IAP, reports no error, and lets anyone in.",
	Advice:  "Run `meshpatch run enable-iap`, which adds the entry to the Service's `cloud.google.com/backend-config` annotation.",
})

var bindingReplaced = rules.Add(fn.Rule{
	Code: "iap-backendconfig-replaced", Severity: fn.Warning,
	Summary: "A port loses the settings of its previous BackendConfig.",
	Effect:  "A port has one BackendConfig, so the other's settings, such as Cloud Armor or timeouts, no longer apply to it.",
	Advice:  "To keep them, set `backendConfig` to the other's name and `generate: true`, which turns IAP on in it.",
})

var betaMoved = rules.Add(fn.Rule{
	Code: "iap-beta-key-moved", Severity: fn.Info,
	Summary: "The entries of `beta.cloud.google.com/backend-config` moved to the current key, which would hide them.",
})

func bindingOf(g *gateway.Gateway) jsonAnnotation[gateway.Backends] {
	return readJSON[gateway.Backends](g, gateway.BackendConfigKey, gateway.BetaBackendConfigKey)
}

// gap is a requested port, or the default entry, that does not resolve to the config's BackendConfig.
type gap struct {
	subject string
	// key is the entry under "ports" to write, or "" for the default.
	key     string
	current string
}

func (j *job) gaps(b gateway.Backends) []gap {
	name := j.config.backendConfig()
	if len(j.ports) == 0 && b.Default != name {
		return []gap{{subject: "the default entry", current: b.Default}}
	}
	var gaps []gap
	for _, port := range j.ports {
		if current := b.Resolve(port); current != name {
			gaps = append(gaps, gap{"port " + port.String(), j.keyFor(b, port), current})
		}
	}
	return gaps
}

// keyFor prefers the entry that is in effect, since an entry by name would hide a new one by number.
func (j *job) keyFor(b gateway.Backends, port gateway.Port) string {
	if key, ok := b.EntryFor(port); ok && key != "" {
		return key
	}
	if number := strconv.Itoa(port.Number); slices.Contains(j.config.Ports, number) {
		return number
	}
	return port.Name
}

// annotate makes each requested port resolve to the config's BackendConfig.
func (j *job) annotate() {
	old := bindingOf(j.gateway)
	if !old.validate(j) {
		return
	}
	gaps := j.gaps(old.value)
	if len(gaps) == 0 && old.key == gateway.BackendConfigKey && old.Resource == j.gateway.Resource {
		return
	}
	text, err := old.edited(
		func(root *node.Node) error { return fill(root, gaps, j.config.backendConfig()) },
		func(after gateway.Backends) bool { return len(j.gaps(after)) == 0 },
	)
	if err != nil {
		j.Report(annotationInvalid, old.place(), "cannot edit this annotation: %v", err)
		return
	}
	if written := j.writeBinding(old, text); written != nil {
		j.reportBinding(fn.At(j.gateway.Resource, written), old, gaps)
	}
}

func fill(root *node.Node, gaps []gap, name string) error {
	for _, g := range gaps {
		if g.key == "" {
			node.Set(root, "default", node.String(name))
			continue
		}
		ports, err := node.EnsureMap(root, "ports")
		if err != nil {
			return err
		}
		node.Set(ports, g.key, node.String(name))
	}
	return nil
}

// writeBinding writes the current key. A beta key that stood alone is renamed, and one that
// mirrored the current key goes on doing so.
func (j *job) writeBinding(old jsonAnnotation[gateway.Backends], text string) *node.Node {
	if annotations, err := j.gateway.EditAnnotations(gateway.BetaBackendConfigKey); err == nil {
		if old.key == gateway.BetaBackendConfigKey {
			node.Rename(annotations, old.key, gateway.BackendConfigKey)
		}
		if beta := node.Get(annotations, gateway.BetaBackendConfigKey); beta != nil && node.Equal(beta, old.Value) {
			node.SetText(beta, text)
		}
	}
	return j.write(gateway.BackendConfigKey, text)
}

func (j *job) reportBinding(at fn.Place, old jsonAnnotation[gateway.Backends], gaps []gap) {
	name := j.config.backendConfig()
	if old.key == gateway.BetaBackendConfigKey {
		j.Report(betaMoved, at, "moved the entries of %s here", gateway.BetaBackendConfigKey)
	} else if len(gaps) == 0 {
		j.Report(annotationSet, at, "this overlay could drop the annotation that %s sets", old.place()).Changed("copied it").FixWith(j.config)
	}
	for _, g := range gaps {
		if g.current == "" {
			j.Report(annotationSet, at, "%s has no BackendConfig, so IAP is off there", g.subject).
				Changed("it is now %s", name).FixWith(j.config)
			continue
		}
		j.Report(bindingReplaced, at, "%s now resolves to BackendConfig %s instead of %s; copy over any settings that it still needs",
			g.subject, name, g.current)
	}
}

// guardOtherCopies looks for a copy of the Service too partial to pass for a gateway, such as a kustomize patch,
// whose annotation could take the place of the one just written.
func (j *job) guardOtherCopies() {
	for _, r := range j.Mesh.Editable(j.Mesh.Named(mesh.ServiceKind, j.gateway.Namespace, j.gateway.Name)) {
		other := gateway.FromService(r)
		if bound := bindingOf(other); bound.key == gateway.BackendConfigKey && j.front.viaIngress && len(other.Selector) == 0 && len(j.gaps(bound.value)) > 0 {
			j.Report(annotationBlocked, bound.place(),
				"this partial copy could overwrite the gateway's annotation; run MergeDuplicates first, or EnableIAP on the rendered manifests")
		}
	}
}
