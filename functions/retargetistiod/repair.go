package retargetistiod

import (
	"cmp"
	"slices"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var followed = rules.Add(fn.Rule{
	Code: "istiod-field-followed", Severity: fn.Info,
	Summary: "A field now matches istiod's namespace or revision.",
})

// repair points the input at one control plane.
type repair struct {
	*world
	config *Config
	// source is the control plane as the input has it, and to is the one to point at.
	source, to plane
	// canary means that both control planes stay, and only workloads go from one to the other.
	canary bool
	// fromRevision is the revision whose references change, besides that of to.
	fromRevision string
	// former holds each namespace that a reference was pointed away from.
	former map[string]bool
	// left holds each Service that a reference was pointed away from.
	left map[service]bool
	// clients holds the workloads whose own proxy used the istiod that is left.
	clients []pods
	// renderedFor holds those former namespaces that istiod's own config took for its home.
	renderedFor map[string]bool
	// parts are the resources of a control plane that moves, whether or not their identity changes.
	parts []*manifest.Resource
	moves moves
	// unreadable holds the embedded texts that have been reported as such.
	unreadable map[*node.Node]bool
}

func newRepair(w *world, config *Config, source, to plane) *repair {
	t := &repair{
		world: w, config: config, source: source, to: to, fromRevision: cmp.Or(config.From, source.revision),
		former: map[string]bool{}, left: map[service]bool{}, renderedFor: map[string]bool{}, unreadable: map[*node.Node]bool{},
	}
	if source.namespace != to.namespace {
		t.former[source.namespace], t.renderedFor[source.namespace] = true, true
	}
	return t
}

// run changes identities last, so that each step finds the resources under the names that the input uses.
func (t *repair) run() {
	if t.canary {
		t.switchWorkloads()
		return
	}
	if t.moving() && !t.planMove() || t.source.isPilot() {
		return
	}
	t.retargetWebhooks()
	t.retargetProxyConfigs()
	t.retargetEnvironment()
	t.retargetValues()
	t.planStrays()
	t.retargetMeshConfig()
	t.retargetBindings()
	t.retargetTrustedNodes()
	t.changeRevision()
	t.followRenames()
	t.keepGatewaysConfigured()
	t.overrideBuiltInAddress()
	t.applyMoves()
	t.reportLeftovers()
}

// moving reports whether the control plane itself changes its namespace or revision.
func (t *repair) moving() bool { return !t.canary && t.source.resource != nil && !t.source.is(t.to) }

// home is the namespace of a resource. One that names none is taken to be applied beside istiod.
func (t *repair) home(r *manifest.Resource) string { return cmp.Or(r.Namespace(), t.source.namespace) }

// follow returns the Service that a reference should name instead, if it should change.
func (t *repair) follow(ref service) (service, bool) {
	if t.canary {
		return t.to.service(), ref == t.source.service()
	}
	if moved, ok := t.movedService(ref); ok {
		return moved, true
	}
	ours := ref.revision() == t.fromRevision || ref.revision() == t.to.revision
	if !ours || ref == t.to.service() || t.isAnotherMesh(ref) {
		return ref, false
	}
	t.left[ref] = true
	if ref.namespace != t.to.namespace {
		t.former[ref.namespace] = true
	}
	return t.to.service(), true
}

func (t *repair) movedService(ref service) (service, bool) {
	if t.moving() && ref == t.source.service() {
		return t.to.service(), true
	}
	to, ok := t.moves.destination(object{"Service", ref.namespace, ref.name})
	return service{to.namespace, to.name}, ok
}

// isAnotherMesh reports whether a Service is known to exist. The cluster has no say when the config
// sends a package without an istiod from one running control plane to another.
func (t *repair) isAnotherMesh(ref service) bool {
	return t.services[ref] != nil || t.source.resource != nil && t.liveServices[ref] != nil
}

// keepsAnotherPlane reports whether a control plane other than ours stays in a namespace.
func (t *repair) keepsAnotherPlane(namespace string) bool {
	stays := func(p plane) bool { return p.namespace == namespace && !p.is(t.source) }
	return slices.ContainsFunc(t.planes, stays) ||
		t.moving() && slices.ContainsFunc(t.livePlanes, func(p plane) bool { return stays(p) && !p.is(t.to) })
}

// set changes a field that is no fault by itself, and reports it.
func (t *repair) set(r *manifest.Resource, n *node.Node, text string) {
	if n != nil && n.Value != text {
		t.Report(followed, fn.At(r, n), "changed %q to %q", n.Value, text)
		node.SetText(n, text)
	}
}
