package manifest

import (
	"bytes"
	"fmt"

	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/splice"
)

// document is one YAML or JSON document of a file, or one item of a ResourceList.
type document struct {
	file *File
	// lead holds the directives and the "---" line, and trail the "..." line.
	lead, text, trail []byte
	// saved is text as the file has it, if the file ends there without a line break.
	saved []byte
	// line is the line of the file where text starts.
	line int
	// json is true in a file of concatenated JSON.
	json bool
	// item is true if text is one item of a sequence, dash included.
	item bool

	outline  outline
	metadata *node.Node
	tree     *node.Node
	err      error
	// packed holds the tree, edits included, while Set.Each has released it, and edited is what render gave for it.
	packed node.Packed
	edited []byte
	// source is nil for a plain document, which is cheaper to read again than to keep twice, and for one that was packed.
	source *splice.Source

	added, removed bool
	// dropped holds the items of its Lists that were removed.
	dropped []*Resource
	// near is the document that an added one copies its layout from.
	near *document
	// home is the file that an added one went to in the end, or "".
	home string
	// implied is set if the document is in no file.
	implied *Implied
}

// top is the depth of the resource's own keys.
func (d *document) top() int {
	if d.item {
		return 2
	}
	return 1
}

func (d *document) parsed() bool { return d.tree != nil }

// identify scans the document, and parses it if the scan is not sure or it may hold other resources.
func (d *document) identify() error {
	if d.outline = outlineOf(d.text, d.top()); d.outline.sure && !isList(d.outline.identity) {
		return nil
	}
	return d.parse()
}

func (d *document) parse() error {
	if d.parsed() || d.err != nil {
		return d.err
	}
	if d.packed != "" {
		d.tree, d.packed, d.edited = d.packed.Unpack(), "", nil
		return nil
	}
	source, tree, err := read(d.text, &d.file.set.aliases)
	if err == nil {
		err = invisibleKey(tree)
	}
	if err == nil && d.item {
		tree, err = onlyItem(tree)
	}
	if err != nil {
		d.err = d.diagnose(err)
		return d.err
	}
	if d.source, d.tree = source, tree; tree == nil {
		d.tree = node.Null()
	}
	return nil
}

func read(text []byte, aliases *node.Budget) (*splice.Source, *node.Node, error) {
	if tree := plainTree(text); tree != nil {
		return nil, tree, nil
	}
	source, err := splice.Parse(text)
	if err != nil {
		return nil, nil, err
	}
	tree, err := source.Value(aliases)
	return source, tree, err
}

func onlyItem(list *node.Node) (*node.Node, error) {
	if items := node.Items(list); len(items) == 1 && node.IsMap(items[0]) {
		return items[0], nil
	}
	return nil, &node.Error{Line: 1, Cause: "an item is not a resource"}
}

// value is the tree in the shape of the text.
func (d *document) value() *node.Node {
	if d.item {
		return node.List(d.tree)
	}
	return d.tree
}

// render returns the text with the edits spliced in, or nil if there are none.
func (d *document) render() (text []byte, err error) {
	if d.packed != "" && !d.removed {
		return d.edited, nil
	}
	d.sweep()
	switch {
	case d.removed || !node.IsMap(d.tree) && !node.IsList(d.tree):
	case d.added:
		text, err = splice.Write(d.value(), d.form())
	default:
		var source *splice.Source
		if source, err = d.pristine(); err == nil && !source.Holds(d.value()) {
			text, err = source.Rewrite(d.value())
		}
	}
	if err != nil {
		return nil, &Error{d.file.Path, d.line, fmt.Sprintf(
			"cannot write %s: %v; write it in plain block style, without anchors or explicit keys", IdentityOf(d.tree), err)}
	}
	return text, nil
}

func (d *document) pristine() (*splice.Source, error) {
	if d.source != nil {
		return d.source, nil
	}
	if tree := plainTree(d.text); tree != nil {
		return splice.FromTree(d.text, tree), nil
	}
	return splice.Parse(d.text)
}

func (d *document) form() splice.Form {
	form := splice.Form{Newline: d.file.newline, JSON: d.json}
	if d.near != nil && !d.near.added {
		form.Like, _ = splice.Parse(d.near.text) // without it the layout is the default
	}
	if d.item {
		form.Column = d.file.itemColumn
	}
	return form
}

// header returns the comments that open the document and that a blank line sets apart, such as a licence.
func (d *document) header() []byte {
	end := 0
	for at := 0; at < len(d.text); {
		line := lineAt(d.text, at)
		if !isBlankOrComment(line) {
			break
		}
		if at += len(line); len(bytes.TrimSpace(line)) == 0 {
			end = at
		}
	}
	return d.text[:end]
}
