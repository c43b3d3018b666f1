package retargetistiod

import (
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var moved = rules.Add(fn.Rule{
	Code: "istiod-moved", Severity: fn.Info,
	Summary: "A part of the control plane got its new namespace and name.",
})

var partAstray = rules.Add(fn.Rule{
	Code: "istiod-part-astray", Severity: fn.Info, Unfixed: fn.Error,
	Summary:  "istiod's account, role or binding is in the wrong namespace.",
	Effect:   "istiod's pods are not created, or run without their rights.",
	Advice:   "Run `meshpatch run retarget-istiod`. With Helm, set `global.istioNamespace` as well as `--namespace`.",
	Symptoms: []string{`serviceaccount \\?"istiod[-a-z0-9]*\\?" not found`},
})

var cannotMove = rules.Add(fn.Rule{
	Code: "istiod-move-refused", Severity: fn.Error,
	Summary: "The control plane or a workload cannot be moved.",
	Effect:  "A partial move would leave a control plane that does not start, two resources of one name, or a selector that the API server refuses to update.",
	Advice:  "Render Istio, or the workload, again for the new namespace and revision.",
})

// object names a resource. The namespace of a cluster-scoped one is "".
type object struct{ kind, namespace, name string }

func (o object) String() string {
	return manifest.Identity{Kind: o.kind, Namespace: o.namespace, Name: o.name}.String()
}

func (t *repair) objectOf(r *manifest.Resource) object {
	if slices.Contains(clusterScoped, r.Kind()) {
		return object{kind: r.Kind(), name: r.Name()}
	}
	return object{r.Kind(), t.home(r), r.Name()}
}

// move is a change of identity that is yet to be made.
type move struct {
	resource *manifest.Resource
	from, to object
}

type moves []move

func (planned moves) destination(from object) (object, bool) {
	if m, ok := lists.Find(planned, func(m move) bool { return m.from == from }); ok {
		return m.to, true
	}
	return from, false
}

func (t *repair) plan(r *manifest.Resource, to object) {
	if from := t.objectOf(r); from != to {
		t.moves = append(t.moves, move{r, from, to})
	}
}

// planMove finds the parts of the control plane, and reports false if it cannot be moved.
func (t *repair) planMove() bool {
	if reason := t.immovable(); reason != "" {
		t.Report(cannotMove, fn.At(t.source.resource, nil), "cannot move this control plane to %s: %s", t.to, reason)
		return false
	}
	for _, r := range t.All() {
		to := t.objectOf(r)
		if to.namespace == t.source.namespace {
			to.namespace = t.to.namespace
		} else if to.namespace != "" {
			continue
		}
		if name, ok := t.memberName(r, t.source); ok {
			t.parts = append(t.parts, r)
			t.plan(r, object{to.kind, to.namespace, name})
		} else if t.isReadByIstiod(r) {
			t.plan(r, to)
			if to.namespace != t.source.namespace && t.keepsAnotherPlane(t.source.namespace) {
				t.Report(cannotMove, fn.At(r, nil), "another istiod in %s may read this too; move the revisions in separate packages", t.source.namespace)
			}
		}
	}
	return !t.Failed()
}

func (t *repair) immovable() string {
	switch {
	case t.source.resource.Identity().Group() == "install.istio.io":
		return "it is not rendered; set spec.namespace and spec.revision here instead"
	case t.source.isPilot():
		return "it is from before Istio 1.5, when the control plane was many programs"
	case t.source.resource.Name() != t.source.service().name:
		return "its name is not " + t.source.service().name + ", so its other parts cannot be told by theirs"
	case t.crossesDefault() && slices.ContainsFunc(t.injectors(), func(h hook) bool { return node.Text(h.entry, "name") == injectorSuffix }):
		return "before Istio 1.10 the injector of the default revision has another form"
	}
	return ""
}

// planStrays finds the parts that the charts put in global.istioNamespace when istiod went elsewhere.
func (t *repair) planStrays() {
	for _, namespace := range slices.Sorted(maps.Keys(t.former)) {
		if namespace == t.source.namespace {
			continue
		}
		present := t.objectsOf(localRBAC...)
		for _, r := range t.All() {
			if !slices.Contains(localRBAC, r.Kind()) || t.home(r) != namespace {
				continue
			}
			name, isMember := t.memberName(r, plane{namespace: namespace, revision: t.source.revision})
			if to := (object{r.Kind(), t.to.namespace, name}); isMember && !present[to] {
				t.plan(r, to)
			}
		}
	}
}

// followRenames corrects the fields by which one part names another.
func (t *repair) followRenames() {
	follow := func(r *manifest.Resource, kind, namespace string, names ...*node.Node) {
		for _, name := range names {
			if to, ok := t.moves.destination(object{kind, namespace, node.Text(name)}); ok {
				t.set(r, name, to.name)
			}
		}
	}
	for _, m := range t.moves {
		r, root := m.resource, m.resource.Root()
		follow(r, "Deployment", m.from.namespace, node.Get(root, "spec", "scaleTargetRef", "name"))
		follow(r, policy[0], "", node.Get(root, "spec", "policyName"))
		follow(r, "Service", m.from.namespace, node.Get(root, "metadata", "labels", serviceNameLabel))
	}
	pod := t.istiodPod()
	follow(pod.Resource, mutating, "", pod.env("INJECTION_WEBHOOK_CONFIG_NAME")...)
	follow(pod.Resource, validating, "", pod.env("VALIDATION_WEBHOOK_CONFIG_NAME")...)
	follow(pod.Resource, "ConfigMap", t.source.namespace, pod.configMaps()...)
	if name := node.Get(pod.Pod, "spec", "serviceAccountName"); t.moving() && node.Text(name) == t.source.service().name {
		t.set(pod.Resource, name, t.to.service().name)
	}
}

func (t *repair) applyMoves() {
	if len(t.moves) == 0 {
		return
	}
	taken := lists.Set(lists.Map(t.All(), t.objectOf))
	for _, m := range t.moves {
		delete(taken, m.from)
	}
	for _, m := range t.moves {
		if taken[m.to] {
			t.Report(cannotMove, fn.At(m.resource, nil), "this would become %s, which the input already holds; remove one of the two", m.to)
			continue
		}
		t.reportMove(m)
		metadata := node.Get(m.resource.Root(), "metadata")
		node.SetString(metadata, "name", m.to.name)
		if m.to.namespace != m.from.namespace {
			node.SetString(metadata, "namespace", m.to.namespace)
		}
	}
}

func (t *repair) reportMove(m move) {
	to := strings.TrimPrefix(m.to.namespace+"/"+m.to.name, "/")
	if !t.moving() && slices.Contains(localRBAC, m.from.kind) {
		t.Report(partAstray, fn.At(m.resource, nil), "this is in namespace %s, but istiod is %s", m.from.namespace, t.to).Changed("moved it to %s", to)
		return
	}
	t.Report(moved, fn.At(m.resource, nil), "moved to %s", to)
}
