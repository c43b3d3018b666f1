package mergeduplicates

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var duplicate = rules.Add(fn.Rule{
	Code: "merge-duplicate", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "A resource is defined more than once.",
	Effect:  "Config Sync, Flux and kustomize refuse the input. Argo CD and kubectl keep the last copy and lose the rest.",
	Advice:  "Run `merge-duplicates`, which folds the copies into the first. If they come from two Applications or repositories, render them together and let one apply the result.",
	Symptoms: []string{
		`KNV1029`, `MUST have unique names`, `already registered id`, `RepeatedResourceWarning`,
		`appeared \d+ times among application resources`, `SharedResourceWarning`, `KNV1060`,
	},
})

var renamedCopy = rules.Add(fn.Rule{
	Code: "merge-renamed-copy", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "A copy with `meshpatch.dev/merge-into` has not been merged.",
	Effect:  "It is applied under its temporary name, and the real resource lacks its fields.",
	Advice:  "Run `merge-duplicates`. kustomize skips the function without a word when `--enable-exec` is missing.",
})

var versionsMixed = rules.Add(fn.Rule{
	Code: "merge-versions-mixed", Severity: fn.Warning,
	Summary: "Fields may be lost: the merged copies have different API versions.",
	Effect:  "The API server rejects or drops a field that the first copy's version lacks.",
	Advice:  "Write both copies in one version, or add the kind's CRD to the input.",
})

// toolAnnotations holds the prefixes of annotations that describe one document, not the resource.
var toolAnnotations = []string{
	"internal.config.kubernetes.io/", "internal.config.k8s.io/", "internal.kpt.dev/", "alpha.config.kubernetes.io/",
	"config.kubernetes.io/path", "config.kubernetes.io/index", "config.kubernetes.io/origin", "config.kubernetes.io/local-config",
	"config.k8s.io/id", "kustomize.config.k8s.io/", "postrenderer.helm.sh/", mergeInto, clusterNamesKey,
}

// merger merges the copies of one resource into the first. Throughout the package, "ours" is a node
// of the merged resource so far and "theirs" is one of the copy being folded in.
type merger struct {
	pass       *fn.Pass
	kinds      *kinds
	copies     []*manifest.Resource
	id         manifest.Identity
	kind       groupKind
	onConflict string

	// sources says where each node came from that was not in the first copy.
	sources map[*node.Node]source
	// embedded holds the parsed form of JSON annotations, so that their entries keep their sources.
	embedded map[*node.Node]*node.Node
	// wonConflict holds the values that won a conflict.
	wonConflict map[*node.Node]bool
	indexes     map[*node.Node]*index
	// changed is true if the copy being folded in has changed the merged resource.
	changed   bool
	conflicts fn.Findings
	failed    bool
	// noSafeFix is true after an error that onConflict cannot resolve, or a conflict over access control.
	noSafeFix bool
}

// source is a node in the copy at an index.
type source struct {
	index int
	node  *node.Node
}

func newMerger(pass *fn.Pass, known *kinds, g *group, onConflict string) *merger {
	id := g.copies[0].Identity()
	return &merger{
		pass: pass, kinds: known, copies: g.copies, id: id, kind: kindOf(id), onConflict: onConflict,
		sources: map[*node.Node]source{}, embedded: map[*node.Node]*node.Node{}, wonConflict: map[*node.Node]bool{},
		indexes: map[*node.Node]*index{},
	}
}

func (m *merger) fold() {
	ours, merged := m.copies[0].Root(), false
	for index := 1; index < len(m.copies); index++ {
		r := m.copies[index]
		change := "removed it, since it adds nothing"
		if !node.Equal(ours, r.Root()) {
			m.changed, merged = false, true
			if m.mergeCopy(ours, index); m.changed {
				change = "merged it into that one"
			}
		}
		m.reportFolded(index, change)
		m.pass.Remove(r)
	}
	if merged {
		m.checkResult(ours)
	}
}

// stopped is true once the merge has failed. Under check it goes on, to learn whether onConflict=first would succeed.
func (m *merger) stopped() bool { return m.failed && !m.pass.Checking }

func (m *merger) reportFolded(index int, change string) {
	if m.stopped() {
		return
	}
	r, first := m.copies[index], m.describe(source{index: 0})
	if r.Annotation(mergeInto) != "" {
		m.pass.Report(renamedCopy, fn.At(r, nil), "is a renamed copy of %s (%s)", m.id, first).Changed("%s", change)
		return
	}
	m.pass.Report(duplicate, fn.At(r, nil), "is a duplicate of %s", first).Changed("%s", change)
}

func (m *merger) mergeCopy(ours *node.Node, index int) {
	theirs := m.copyNodes(m.copies[index].Root(), index)
	m.resolveHook(ours, theirs)
	m.keepIdentity(theirs)
	bindings := m.backendBindings(ours, theirs)

	m.mergeVersions(ours, theirs, index)
	m.addEmptyPolicySpec(ours, theirs, index)
	m.mergeHiddenKeys(ours, theirs)
	m.mergeDataKeys(ours, theirs)
	m.mergeMaps(node.Path{}, ours, theirs)

	m.resolveDependencies(ours, index)
	m.checkBackends(ours, bindings)
}

// copyNodes returns a copy of n that can move into the merged resource. It leaves out line numbers and comments,
// and also double quotes, since JSON input has them on every string. The writer adds the quotes that are needed.
func (m *merger) copyNodes(n *node.Node, index int) *node.Node {
	copied := &node.Node{Kind: n.Kind, Style: n.Style &^ yaml.DoubleQuotedStyle, Tag: n.Tag, Value: n.Value}
	m.sources[copied] = source{index, n}
	for _, child := range n.Content {
		copied.Content = append(copied.Content, m.copyNodes(child, index))
	}
	return copied
}

// keepIdentity removes a later copy's name and tool annotations, so that those of the first copy are kept.
func (m *merger) keepIdentity(theirs *node.Node) {
	metadata := node.Get(theirs, "metadata")
	node.Delete(metadata, "name")
	if node.Text(metadata, "namespace") == "" || m.kinds.isClusterScoped(m.id) {
		node.Delete(metadata, "namespace")
	} else if own := node.Get(m.copies[0].Root(), "metadata", "namespace"); own != nil && node.Text(own) == "" {
		node.SetText(own, node.Text(metadata, "namespace"))
		m.changed = true
	}
	annotations := node.Get(metadata, "annotations")
	for key := range node.Fields(annotations) {
		if slices.ContainsFunc(toolAnnotations, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			node.Delete(annotations, key)
		}
	}
	for key, value := range node.Fields(metadata) {
		if node.IsNull(value) || node.IsMap(value) && len(value.Content) == 0 {
			node.Delete(metadata, key)
		}
	}
}

// mergeVersions decides the apiVersion. If the two versions have different fields, the whole body comes from one copy.
func (m *merger) mergeVersions(ours, theirs *node.Node, index int) {
	version := node.Delete(theirs, "apiVersion")
	ourBody, theirBody := body(ours), body(theirs)
	fit := m.kinds.shareFields(m.copies[0].Identity(), m.copies[index].Identity())
	if fit == match.Yes || contains(ourBody, theirBody) {
		return
	}
	if fit == match.Unknown {
		m.pass.Report(versionsMixed, m.place(m.sourceOf(version)),
			"fields of %s go into a resource of %s; make sure that it has them, or write both copies in one version",
			node.Text(version), node.Text(ours, "apiVersion"))
		return
	}
	loser, losing := theirs, theirBody
	if len(ourBody.Content) == 0 || m.conflictOver(node.Path{}, "the body, which these API versions spell differently,",
		side{value: ourBody, at: node.Get(ours, "apiVersion")}, side{value: theirBody, at: version}) {
		loser, losing = ours, ourBody
		node.Set(ours, "apiVersion", version)
		m.changed = true
	}
	for key := range node.Fields(losing) {
		node.Delete(loser, key)
	}
}

// body returns a view of the fields that depend on the API version.
func body(root *node.Node) *node.Node {
	var entries []node.Pair
	for key, value := range node.Fields(root) {
		if key != "apiVersion" && key != "kind" && key != "metadata" {
			entries = append(entries, node.Entry(key, value))
		}
	}
	return node.Map(entries...)
}
