package node

import (
	"fmt"
	"sync/atomic"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Real manifests nest about 40 deep and alias a few hundred nodes.
const (
	MaxDepth        = 500
	MaxAliasedNodes = 250_000
	// bytesPerNode makes an alias to a long string count for its size.
	bytesPerNode = 128
)

// Budget counts what aliases expand to. Documents share one, so that many small ones cannot add up to a bomb.
type Budget struct {
	// Extra is allowed on top of MaxAliasedNodes.
	Extra int64
	spent atomic.Int64
}

// Error is a fault at a line of the text that was parsed.
type Error struct {
	Line  int
	Cause string
	// Syntax is true for the parser's own message, which often hides the cause.
	Syntax bool
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// IsMergeKey reports whether key is YAML's "<<".
func IsMergeKey(key *Node) bool { return key.Kind == yaml.ScalarNode && key.Tag == yaml.MergeTag }

// Expand copies a parsed tree into the form that this package works on: each alias and merge key
// is replaced by a copy of its own, and scalars carry the type that kubectl gives them.
// It refuses repeated keys, and trees beyond the limits.
func Expand(n *Node, budget *Budget) (*Node, error) {
	e := expander{budget: budget}
	return e.expand(n, 0, false)
}

// Bound refuses a parsed tree that is beyond the limits, for a reader that expands it itself.
// It copies nothing: a copy would double the memory that it takes to refuse a large file.
func Bound(n *Node, budget *Budget) error {
	e := expander{budget: budget}
	return e.bound(n, 0, false)
}

func (e *expander) bound(n *Node, depth int, viaAlias bool) error {
	switch {
	case depth > MaxDepth:
		return tooDeep(n)
	case n.Kind == yaml.AliasNode:
		return e.bound(n.Alias, depth+1, true)
	case !viaAlias:
		e.credit++
	default:
		if err := e.spend(n); err != nil {
			return err
		}
	}
	for _, child := range n.Content {
		if err := e.bound(child, depth+1, viaAlias); err != nil {
			return err
		}
	}
	return nil
}

func tooDeep(n *Node) error {
	return &Error{Line: n.Line, Cause: fmt.Sprintf("nested more than %d levels deep, or an alias refers to itself", MaxDepth)}
}

type expander struct {
	budget *Budget
	slab   []Node
	// credit lets each written node be aliased once for free, so that a large input with modest anchors needs no budget.
	credit int
}

// spend counts a node that an alias brings.
func (e *expander) spend(n *Node) error {
	cost := 1 + len(n.Value)/bytesPerNode
	if e.credit >= cost {
		e.credit -= cost
		return nil
	}
	if limit := MaxAliasedNodes + e.budget.Extra; e.budget.spent.Add(int64(cost)) > limit {
		return &Error{Line: n.Line, Cause: fmt.Sprintf("aliases expand to more than %d nodes", limit)}
	}
	return nil
}

// allocate hands out nodes in batches, since a tree lives and dies as one.
func (e *expander) allocate() *Node {
	if len(e.slab) == 0 {
		e.slab = make([]Node, 8)
	}
	n := &e.slab[0]
	e.slab = e.slab[1:]
	return n
}

func (e *expander) expand(n *Node, depth int, viaAlias bool) (*Node, error) {
	if depth > MaxDepth {
		return nil, tooDeep(n)
	}
	if n.Kind == yaml.AliasNode {
		target, err := e.expand(n.Alias, depth+1, true)
		if err == nil {
			target.Line, target.Column = n.Line, n.Column
		}
		return target, err
	}
	out := e.allocate()
	*out = *n
	out.Anchor, out.Content = "", nil
	if viaAlias {
		out.HeadComment, out.LineComment, out.FootComment = "", "", ""
		if err := e.spend(n); err != nil {
			return nil, err
		}
	} else {
		e.credit++
	}
	if n.Kind == yaml.ScalarNode {
		out.Tag = KubectlTag(n)
		return out, nil
	}
	out.Content = make([]*Node, len(n.Content))
	for i, child := range n.Content {
		var err error
		if out.Content[i], err = e.expand(child, depth+1, viaAlias); err != nil {
			return nil, err
		}
	}
	if n.Kind == yaml.MappingNode {
		return out, settleKeys(out)
	}
	return out, nil
}

// KubectlTag returns the type that kubectl, a YAML 1.1 reader, gives a parsed scalar.
func KubectlTag(n *Node) string {
	tag := n.ShortTag()
	if tag == "!!timestamp" {
		return yaml.NodeTagString
	}
	if tag == yaml.NodeTagString && n.Style == 0 && len(n.Value) <= len("off") {
		if _, isBoolean := booleans[n.Value]; isBoolean {
			return yaml.NodeTagBool
		}
	}
	return tag
}

// settleKeys checks the keys of m and folds its merge key in.
func settleKeys(m *Node) error {
	merge := -1
	var seen map[string]*Node
	if len(m.Content) > 32 {
		seen = make(map[string]*Node, len(m.Content)/2)
	}
	for i := 0; i < len(m.Content); i += 2 {
		key := m.Content[i]
		if key.Kind != yaml.ScalarNode {
			return &Error{Line: key.Line, Cause: "a key is " + Describe(key) + ", not text"}
		}
		var first *Node
		if seen == nil {
			first = Key(m, key.Value)
		} else if first = seen[key.Value]; first == nil {
			seen[key.Value], first = key, key
		}
		if first != key {
			return &Error{Line: key.Line, Cause: fmt.Sprintf("the key %q is repeated; tools disagree on which copy counts, so remove one", key.Value)}
		}
		if IsMergeKey(key) {
			merge = i
		}
	}
	if merge < 0 {
		return nil
	}
	return foldMerge(m, merge)
}

func foldMerge(m *Node, at int) error {
	line, sources := m.Content[at].Line, []*Node{m.Content[at+1]}
	if IsList(sources[0]) {
		sources = sources[0].Content
	}
	own := make(map[string]int, len(m.Content)/2)
	for i := 0; i < len(m.Content); i += 2 {
		own[m.Content[i].Value] = i
	}
	content := append([]*Node(nil), m.Content[:at]...)
	inherited := map[string]bool{}
	for _, source := range sources {
		if !IsMap(source) {
			return &Error{Line: line, Cause: "the merge key << needs a map or a list of maps"}
		}
		for i := 0; i < len(source.Content); i += 2 {
			key, value := source.Content[i], source.Content[i+1]
			if inherited[key.Value] {
				continue
			}
			inherited[key.Value] = true
			switch j, overridden := own[key.Value]; {
			case !overridden:
				content = append(content, key, value)
			case j < at && !Equal(m.Content[j+1], value):
				return &Error{Line: line, Cause: fmt.Sprintf(
					"<< comes after %q and sets it too; kubectl takes the merged value and kustomize the other, so move << first", key.Value)}
			}
		}
	}
	m.Content = append(content, m.Content[at+2:]...)
	return nil
}
