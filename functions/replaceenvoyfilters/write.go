package replaceenvoyfilters

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var replaced = rules.Add(fn.Rule{
	Code: "envoyfilter-replaced", Severity: fn.Info,
	Summary: "A patch was replaced with one of Istio's own APIs.",
	Advice:  "The replacement is yours now: edit it as you would any manifest.",
})

var removed = rules.Add(fn.Rule{
	Code: "envoyfilter-removed", Severity: fn.Info,
	Summary: "An EnvoyFilter was removed, since all of its patches were replaced.",
	Advice:  "If your applier does not prune, delete it from the cluster once the replacement is there. Until then both run.",
})

// write carries out plans that hold together.
func (j *job) write(plans []*plan) {
	taken := map[string]bool{}
	for _, p := range plans {
		if p.provider != nil {
			p.addProvider()
		}
		at, note := fn.At(p.patch.Resource, p.patch.Node), ""
		var written []string
		if p.topology != nil {
			written, note = []string{"gatewayTopology in " + strings.Join(p.writeTopology(), " and ")}, p.restartNote()
		} else {
			written = p.writeResources(taken)
		}
		if _, accepted := p.described(true); len(accepted) > 0 {
			note += "; you accepted that " + strings.Join(accepted, "; ")
		}
		j.pass.Report(replaced, at, "replaced the %s%s with %s%s", p.purpose.what, p.companionNote(), strings.Join(written, " and "), note)
	}
	leaving := leavingWith(plans)
	for _, f := range j.targets() {
		if node.Remove(f.List(), func(item *node.Node) bool { return leaving[item] }) > 0 && len(node.Items(f.List())) == 0 {
			j.pass.Report(removed, fn.At(f.Resource, nil), "removed, since it has no patch left; if your applier does not prune, delete it from the cluster too")
			j.pass.Remove(f.Resource)
		}
	}
}

func (p *plan) companionNote() string {
	switch len(p.companions) {
	case 0:
		return ""
	case 1:
		return ", and the patch that goes with it,"
	}
	return fmt.Sprintf(", and the %d patches that go with it,", len(p.companions))
}

func (p *plan) restartNote() string {
	note := "; a pod gets the setting only when it restarts, so keep the EnvoyFilter on the cluster until the rollout starts"
	if len(p.view.Configs()) == 0 {
		note += "; the mesh config is not in the input, so if its defaultConfig has a gatewayTopology, copy that into the annotation"
	}
	return note
}

func (p *plan) writeResources(taken map[string]bool) (written []string) {
	for _, at := range p.placements {
		name := freeName(p.baseName()+"-"+at.suffix, func(name string) bool {
			return taken[p.kind.Name+"/"+at.namespace+"/"+name] || len(p.view.Named(p.kind, at.namespace, name)) > 0
		})
		taken[p.kind.Name+"/"+at.namespace+"/"+name] = true
		written = append(written, p.pass.Add(p.resource(name, at), p.patch.Resource).String())
	}
	return written
}

// baseName is the EnvoyFilter's name. If that inserts several filters, the last word of the filter's name follows.
func (p *plan) baseName() string {
	name := p.patch.Resource.Name()
	inserts := lists.Filter(p.patch.Patches, func(sibling *envoyfilter.Patch) bool { return sibling.Inserts() != "" })
	if own := p.patch.Inserts(); len(inserts) > 1 && own != "" {
		return name + "-" + own[strings.LastIndex(own, ".")+1:]
	}
	return name
}

var notInName = lazy.NewRegexp(`[^a-z0-9]+`)

// freeName makes a DNS label of the words, with a number if that is taken.
func freeName(words string, taken func(string) bool) string {
	const room = 58
	base := notInName().ReplaceAllString(strings.ToLower(words), "-")
	base = cmp.Or(strings.Trim(base[:min(len(base), room)], "-"), "filter")
	name := base
	for number := 2; taken(name); number++ {
		name = fmt.Sprintf("%s-%d", base, number)
	}
	return name
}

func (p *plan) resource(name string, at placement) *node.Node {
	old, namespace := p.patch.Resource, at.namespace
	if namespace == old.Namespace() {
		namespace = node.Text(old.Root(), "metadata", "namespace") // It stays out if the EnvoyFilter has it from -n.
	}
	annotations := syncAnnotations(old)
	node.Set(annotations, replaces, node.String(reference(old)))
	fields := []node.Pair{at.picker()}
	if p.isExtension() {
		fields = append(fields, p.placeInChain()...)
	}
	spec := node.Map(fields...)
	spec.Content = append(spec.Content, node.Detach(p.spec).Content...)
	return node.Map(
		node.Entry("apiVersion", node.String(istio.NewestServed(p.kind.Group, p.kind.Name, p.minors))),
		node.Entry("kind", node.String(p.kind.Name)),
		node.Entry("metadata", node.Map(node.Entry("name", node.String(name)), node.Entry("namespace", text(namespace)),
			node.Entry("labels", filled(node.Detach(node.Get(old.Root(), "metadata", "labels")))), node.Entry("annotations", annotations))),
		node.Entry("spec", spec),
	)
}

func (at placement) picker() node.Pair {
	switch {
	case len(at.waypointOf) > 0:
		services := lists.Map(at.waypointOf, func(name string) *node.Node { return mesh.ServiceKind.Reference(name) })
		return node.Entry("targetRefs", node.List(services...))
	case at.targets != nil:
		return node.Entry("targetRefs", node.Detach(at.targets))
	}
	return node.Entry("selector", filled(node.Map(node.Entry("matchLabels", filled(node.StringMap(at.selector))))))
}

// syncAnnotation matches the annotations that tell a GitOps tool when and how to apply a resource, and none that identify one.
var syncAnnotation = lazy.NewRegexp(`^(argocd\.argoproj\.io/(sync-|hook|compare-options)|(kustomize|helm)\.toolkit\.fluxcd\.io/|helm\.sh/|meta\.helm\.sh/|` +
	`kapp\.k14s\.io/(change-|create-strategy|update-strategy|delete-strategy)|config\.kubernetes\.io/depends-on|client\.lifecycle\.config\.k8s\.io/|` +
	`cli-utils\.sigs\.k8s\.io/on-remove|configmanagement\.gke\.io/(managed|cluster-selector|namespace-selector)|configsync\.gke\.io/cluster-name-selector)`)

func syncAnnotations(r *manifest.Resource) *node.Node {
	kept := node.Map()
	for key, value := range node.Fields(r.Root(), "metadata", "annotations") {
		if syncAnnotation().MatchString(key) {
			node.Set(kept, key, node.Detach(value))
		}
	}
	return kept
}

// markReplaced adds an EnvoyFilter to those that a resource stands in for.
func markReplaced(root *node.Node, old *manifest.Resource) error {
	annotations, err := node.EnsureMap(root, "metadata", "annotations")
	if err != nil {
		return err
	}
	all := strings.FieldsFunc(node.Text(annotations, replaces), func(r rune) bool { return r == ',' })
	if !slices.Contains(all, reference(old)) {
		node.Set(annotations, replaces, node.String(strings.Join(append(all, reference(old)), ",")))
	}
	return nil
}
