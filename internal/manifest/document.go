package manifest

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/splice"
)

// document is one YAML or JSON document of a file, or one item of a ResourceList.
type document struct {
	file *File
	// lead holds the directives and the "---" line, and trail the "..." line.
	lead, text, trail []byte
	// line is the line of the file where text starts.
	line int
	// json is true in a file of concatenated JSON.
	json bool
	// item is true if text is one item of a sequence, dash included.
	item bool

	outline  outline
	metadata *node.Node
	source   *splice.Source
	tree     *node.Node
	err      error

	added, removed bool
	// near is the document that an added one copies its layout from.
	near *document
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
	source, err := splice.Parse(d.text)
	var tree *node.Node
	if err == nil {
		tree, err = source.Value(&d.file.set.aliases)
	}
	if err == nil {
		err = strayMark(tree)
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

func (d *document) changed() bool {
	return d.added != d.removed || !d.removed && node.IsMap(d.tree) && !d.source.Holds(d.value())
}

// render returns the text with the edits spliced in.
func (d *document) render() ([]byte, error) {
	if d.removed || !d.changed() {
		return d.text, nil
	}
	var text []byte
	var err error
	if d.added {
		text, err = splice.Write(d.value(), d.form())
	} else {
		text, err = d.source.Rewrite(d.value())
	}
	if err != nil {
		return nil, &Error{d.file.Path, d.line, fmt.Sprintf(
			"cannot write %s: %v; write it in plain block style, without anchors or explicit keys", identityOf(d.tree), err)}
	}
	return text, nil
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

// inParallel runs work on every item and returns the error of the first that failed.
func inParallel[T any](items []T, work func(T) error) error {
	errs := make([]error, len(items))
	var next atomic.Int64
	var failed atomic.Bool
	worker := func() {
		for !failed.Load() {
			i := int(next.Add(1)) - 1
			if i >= len(items) {
				return
			}
			if errs[i] = work(items[i]); errs[i] != nil {
				failed.Store(true)
			}
		}
	}
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(items)) - 1 {
		workers.Go(worker)
	}
	worker()
	workers.Wait()
	if i := slices.IndexFunc(errs, func(err error) bool { return err != nil }); i >= 0 {
		return errs[i]
	}
	return nil
}
