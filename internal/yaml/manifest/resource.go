package manifest

import (
	"bytes"
	"cmp"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/kio/kioutil"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Identity names a resource as its manifest does.
type Identity struct {
	APIVersion, Kind, Namespace, Name string
}

// Group is the API group, "" for the core one.
func (id Identity) Group() string {
	group, _, found := strings.Cut(id.APIVersion, "/")
	if !found {
		return ""
	}
	return group
}

// String gives "Kind namespace/name", leaving out what is empty.
func (id Identity) String() string {
	if id.Namespace == "" {
		return strings.TrimSpace(id.Kind + " " + id.Name)
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// IdentityOf returns what a tree states.
func IdentityOf(root *node.Node) Identity {
	metadata := node.Get(root, "metadata")
	return Identity{
		APIVersion: node.Text(root, "apiVersion"), Kind: node.Text(root, "kind"),
		Namespace: node.Text(metadata, "namespace"), Name: node.Text(metadata, "name"),
	}
}

// Resource is one Kubernetes object: a document, or an item of a List.
type Resource struct {
	near *Resource
	set  *Set
	doc  *document
	// item is the resource's node, and list the sequence that holds it, when it sits in a List.
	item, list *node.Node
	// implied is the type that a typed list such as ServiceList gives to items that name none.
	implied *Identity
	removed bool
	locator node.Locator
	// spare is a copy of the tree that Try made and did not need, or nil.
	spare *node.Node
	// watched holds the parts that the set's watcher has seen, each as its keys.
	watched [][]string
}

// Root parses the resource, if that has not happened yet, and returns its tree for editing.
// Aliases and merge keys are expanded. If the text is not valid, the tree is empty and the set's Err says why.
func (r *Resource) Root() *node.Node {
	r.saveTree()
	return r.handOut(nil, r.root())
}

func (r *Resource) root() *node.Node {
	if r.item != nil {
		return r.item
	}
	if err := r.doc.parse(); err != nil {
		r.set.fail(err)
		return node.Map()
	}
	return r.doc.tree
}

// Locate finds a key or value in the resource's tree.
func (r *Resource) Locate(n *node.Node) (node.Location, bool) { return r.locator.Locate(r.Root(), n) }

// Peek returns the value at keys for reading only. It parses no more than that value where it can,
// which matters for a CRD.
func (r *Resource) Peek(keys ...string) *node.Node {
	if r.doc.packed != "" {
		if len(keys) > 0 && !r.Mentions(keys[0]) {
			return nil
		}
		return r.handOut(keys, node.Get(r.doc.packed.Unpack(), keys...))
	}
	if !r.doc.parsed() {
		if n, sure := r.doc.peek(keys); sure {
			return r.handOut(keys, n)
		}
	}
	return r.handOut(keys, node.Get(r.root(), keys...))
}

// Mentions is a cheap filter before Root or Peek: false means that no key or value holds word,
// which must be free of spaces and quotes.
func (r *Resource) Mentions(word string) bool {
	if r.doc.packed != "" {
		return strings.Contains(string(r.doc.packed), word)
	}
	return r.doc.parsed() || r.doc.outline.escapes || bytes.Contains(r.doc.text, []byte(word))
}

// Identity is as the manifest states it, after any edits. It needs no parse.
func (r *Resource) Identity() Identity {
	if !r.doc.parsed() {
		return r.doc.outline.identity
	}
	id := IdentityOf(r.root())
	if id.Kind == "" && id.APIVersion == "" && r.implied != nil {
		id.APIVersion, id.Kind = r.implied.APIVersion, r.implied.Kind
	}
	return id
}

// Kind returns the kind.
func (r *Resource) Kind() string {
	if r.doc.parsed() && r.implied == nil {
		return node.Text(r.root(), "kind")
	}
	return r.Identity().Kind
}

// Name returns metadata.name, which may be "".
func (r *Resource) Name() string { return r.Identity().Name }

// Is reports whether the resource has this API group and kind, in any version.
func (r *Resource) Is(group, kind string) bool {
	return r.Kind() == kind && r.Identity().Group() == group
}

// Namespace returns metadata.namespace or else the set's default, which may be "".
// Kubernetes' own cluster-scoped kinds get no default.
func (r *Resource) Namespace() string {
	id := r.Identity()
	if id.Namespace != "" {
		return id.Namespace
	}
	return namespaceIn(id, cmp.Or(r.Source().Namespace, r.set.DefaultNamespace))
}

func namespaceIn(id Identity, fallback string) string {
	if id.Namespace != "" || fallback == "" {
		return id.Namespace
	}
	if openapi.IsCertainlyClusterScoped(yaml.TypeMeta{APIVersion: id.APIVersion, Kind: id.Kind}) {
		return ""
	}
	return fallback
}

// Annotation returns one annotation, or "". It parses nothing to find that a resource has none.
func (r *Resource) Annotation(key string) string { return node.Text(r.annotation(key)) }

func (r *Resource) annotation(key string) *node.Node {
	d := r.doc
	onlyScanned := !d.parsed() && d.packed == ""
	if onlyScanned && !d.outline.escapes && !bytes.Contains(d.outline.metadata, []byte(key)) || !onlyScanned && !r.Mentions(key) {
		return nil
	}
	return node.Get(r.Peek("metadata"), "annotations", key)
}

// Labels returns a copy of the labels.
func (r *Resource) Labels() map[string]string { return node.TextMap(r.Peek("metadata"), "labels") }

const localConfig = "config.kubernetes.io/local-config"

// LocalConfig reports whether the resource is meant for tools, and is never applied.
func (r *Resource) LocalConfig() bool {
	value := r.annotation(localConfig)
	return value != nil && node.Text(value) != "false"
}

// Path is the file that the resource came from. Under kustomize it is "".
func (r *Resource) Path() string {
	if !r.doc.file.hosted {
		return r.doc.file.Path
	}
	return cmp.Or(r.Annotation(kioutil.PathAnnotation), r.Annotation(legacyPath))
}

const legacyPath = "config.kubernetes.io/path"

// Line is the first line of the resource in its file, or 0 if that is unknown.
func (r *Resource) Line() int {
	if r.doc.parsed() {
		return r.FileLine(r.root().Line)
	}
	return r.FileLine(r.doc.outline.firstLine)
}

// FileLine turns the line of one of the resource's nodes into a line of its file, or 0 if that is unknown.
func (r *Resource) FileLine(line int) int {
	if line == 0 || r.doc.added || r.doc.file.hosted {
		return 0
	}
	return r.doc.line + line - 1
}

func (r *Resource) String() string { return r.Identity().String() }
