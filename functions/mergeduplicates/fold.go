package mergeduplicates

import (
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/node"
)

var duplicate = rules.Add(fn.Rule{
	Code: "merge-duplicate", Severity: fn.Info, Unfixed: fn.Error,
	Summary: "The input holds a resource more than once.",
	Effect:  "Config Sync, Flux and kustomize refuse the input. Argo CD and kubectl keep the last copy and lose the rest.",
	Advice:  "Run `merge-duplicates`, which folds the copies into the first. If they come from two Applications or repositories, render them together and let one apply the result.",
	Symptoms: []string{
		`KNV1029`, `MUST have unique names`, `already registered id`, `RepeatedResourceWarning`,
		`appeared \d+ times among application resources`, `SharedResourceWarning`, `KNV1060`,
	},
})

var renamedCopy = rules.Add(fn.Rule{
	Code: "merge-renamed-copy", Severity: fn.Info, Unfixed: fn.Warning,
	Summary: "A resource is annotated `meshpatch.dev/merge-into`.",
	Effect:  "Unless it is merged, it is applied under its stand-in name, and the real resource lacks its fields.",
	Advice:  "Run `merge-duplicates`. kustomize skips the function without a word when `--enable-exec` is missing.",
})

var versionsMixed = rules.Add(fn.Rule{
	Code: "merge-versions-mixed", Severity: fn.Warning,
	Summary: "Copies in two API versions were merged, and it is not known that the versions have the same fields.",
	Effect:  "The API server rejects or drops a field that the first copy's version lacks.",
	Advice:  "Write both copies in one version, or add the kind's CRD to the input.",
})

// bookkeeping holds the prefixes of annotations that describe one document, not the resource.
var bookkeeping = []string{
	"internal.config.kubernetes.io/", "internal.config.k8s.io/", "internal.kpt.dev/", "alpha.config.kubernetes.io/",
	"config.kubernetes.io/path", "config.kubernetes.io/index", "config.kubernetes.io/origin", "config.kubernetes.io/local-config",
	"config.k8s.io/id", "kustomize.config.k8s.io/", "postrenderer.helm.sh/", mergeInto, clusterNamesKey,
}

// folder merges the copies of one resource into the first. Throughout the package, "ours" is a node
// of the merged resource so far and "theirs" is one of the copy being folded in.
type folder struct {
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
	// contested holds the values that won a conflict.
	contested map[*node.Node]bool
	conflicts fn.Findings
	failed    bool
	// needsPerson is set by an error that onConflict does not settle, or should not.
	needsPerson bool
}

// source is a node in the copy at an index.
type source struct {
	index int
	node  *node.Node
}

func newFolder(pass *fn.Pass, known *kinds, g *group, onConflict string) *folder {
	id := g.copies[0].Identity()
	return &folder{
		pass: pass, kinds: known, copies: g.copies, id: id, kind: kindOf(id), onConflict: onConflict,
		sources: map[*node.Node]source{}, embedded: map[*node.Node]*node.Node{}, contested: map[*node.Node]bool{},
	}
}

func (f *folder) fold() {
	ours := f.copies[0].Root()
	for index := 1; index < len(f.copies); index++ {
		r := f.copies[index]
		change := "removed it, since it adds nothing"
		if !node.Equal(ours, r.Root()) {
			before := node.Clone(ours)
			f.mergeCopy(ours, index)
			if !node.Equal(before, ours) {
				change = "merged it into that one"
			}
		}
		f.reportFolded(index, change)
		f.pass.Remove(r)
	}
}

// halted is true once a run has failed. Check goes on, to learn whether onConflict=first would succeed.
func (f *folder) halted() bool { return f.failed && !f.pass.Checking }

func (f *folder) reportFolded(index int, change string) {
	if f.halted() {
		return
	}
	r, first := f.copies[index], f.describe(source{index: 0})
	if r.Annotation(mergeInto) != "" {
		f.pass.Report(renamedCopy, fn.At(r, nil), "is a renamed copy of %s (%s)", f.id, first).Changed("%s", change)
		return
	}
	f.pass.Report(duplicate, fn.At(r, nil), "is a duplicate of %s", first).Changed("%s", change)
}

func (f *folder) mergeCopy(ours *node.Node, index int) {
	theirs := f.adopt(f.copies[index].Root(), index)
	f.settleHook(ours, theirs)
	f.keepIdentity(theirs)
	routes := f.backendRoutes(ours, theirs)

	f.mergeVersions(ours, theirs, index)
	f.openPolicy(ours, theirs, index)
	f.mergeHiddenKeys(ours, theirs)
	f.mergeDataKeys(ours, theirs)
	f.mergeMaps(path{}, ours, theirs)

	f.checkValid(ours)
	f.checkBackends(ours, routes)
}

// adopt returns a copy of n that can move into the merged resource: it has no lines or comments,
// nor the quotes that a copy in JSON puts on everything. The writer adds those that are needed.
func (f *folder) adopt(n *node.Node, index int) *node.Node {
	adopted := &node.Node{Kind: n.Kind, Style: n.Style &^ yaml.DoubleQuotedStyle, Tag: n.Tag, Value: n.Value}
	f.sources[adopted] = source{index, n}
	for _, child := range n.Content {
		adopted.Content = append(adopted.Content, f.adopt(child, index))
	}
	return adopted
}

// keepIdentity takes out of a later copy what must stay as the first copy has it.
func (f *folder) keepIdentity(theirs *node.Node) {
	metadata := node.Get(theirs, "metadata")
	node.Delete(metadata, "name")
	if node.Text(metadata, "namespace") == "" || f.kinds.isClusterScoped(f.id) {
		node.Delete(metadata, "namespace")
	} else if own := node.Get(f.copies[0].Root(), "metadata", "namespace"); own != nil && node.Text(own) == "" {
		node.SetText(own, node.Text(metadata, "namespace"))
	}
	annotations := node.Get(metadata, "annotations")
	for key := range node.Fields(annotations) {
		if slices.ContainsFunc(bookkeeping, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			node.Delete(annotations, key)
		}
	}
	for key, value := range node.Fields(metadata) {
		if node.IsNull(value) || node.IsMap(value) && len(value.Content) == 0 {
			node.Delete(metadata, key)
		}
	}
}

// mergeVersions settles apiVersion. Where the versions have different fields, one body wins whole.
func (f *folder) mergeVersions(ours, theirs *node.Node, index int) {
	version := node.Delete(theirs, "apiVersion")
	ourBody, theirBody := body(ours), body(theirs)
	fit := f.kinds.fit(f.copies[0].Identity(), f.copies[index].Identity())
	if fit == sameFields || contains(ourBody, theirBody) {
		return
	}
	if fit == unknownFields {
		f.pass.Report(versionsMixed, f.place(f.sourceOf(version)),
			"fields of %s go into a resource of %s; make sure that it has them, or write both copies in one version",
			node.Text(version), node.Text(ours, "apiVersion"))
		return
	}
	loser, losing := theirs, theirBody
	if len(ourBody.Content) == 0 || f.conflict("the body, which these API versions spell differently,",
		side{value: ourBody, at: node.Get(ours, "apiVersion")}, side{value: theirBody, at: version}) {
		loser, losing = ours, ourBody
		node.Set(ours, "apiVersion", version)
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
