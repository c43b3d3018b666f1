package node

import (
	"encoding/binary"
	"slices"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Packed is a tree in about a fifteenth of its memory, with its lines, styles and comments.
// Each key and value stands in it as plain text.
type Packed string

// commonTags are packed as their place in this list.
var commonTags = []string{"", yaml.NodeTagString, yaml.NodeTagMap, yaml.NodeTagSeq, yaml.NodeTagInt, yaml.NodeTagBool, yaml.NodeTagNull}

// rareTexts are the fields that most nodes leave empty.
func rareTexts(n *Node) [5]*string {
	return [...]*string{&n.Tag, &n.Anchor, &n.HeadComment, &n.LineComment, &n.FootComment}
}

// Pack stores a tree that has no aliases.
func Pack(root *Node) Packed {
	count := 0
	Walk(root, func(*Node) { count++ })
	out := binary.AppendUvarint(make([]byte, 0, 24*count), uint64(count))
	text := func(s string) { out = append(binary.AppendUvarint(out, uint64(len(s))), s...) }
	Walk(root, func(n *Node) {
		tag := slices.Index(commonTags, n.Tag)
		if tag < 0 || n.Anchor != "" || n.HeadComment != "" || n.LineComment != "" || n.FootComment != "" {
			tag = len(commonTags)
		}
		for _, number := range [...]int{int(n.Kind), int(n.Style), n.Line, n.Column, len(n.Content), tag} {
			out = binary.AppendUvarint(out, uint64(number))
		}
		if text(n.Value); tag == len(commonTags) {
			for _, field := range rareTexts(n) {
				text(*field)
			}
		}
	})
	return Packed(out)
}

// Unpack returns a new copy of the tree.
func (p Packed) Unpack() *Node {
	u := unpacker{rest: string(p)}
	count := u.number()
	u.nodes, u.children = make([]Node, count), make([]*Node, count)
	return u.node()
}

type unpacker struct {
	rest string
	// nodes and children are what is left of one allocation each.
	nodes    []Node
	children []*Node
}

func (u *unpacker) number() int {
	value, size := binary.Uvarint([]byte(u.rest[:min(len(u.rest), binary.MaxVarintLen64)]))
	u.rest = u.rest[size:]
	return int(value)
}

func (u *unpacker) text() string {
	size := u.number()
	text := u.rest[:size]
	u.rest = u.rest[size:]
	return text
}

func (u *unpacker) node() *Node {
	n := &u.nodes[0]
	u.nodes = u.nodes[1:]
	n.Kind, n.Style, n.Line, n.Column = yaml.Kind(u.number()), yaml.Style(u.number()), u.number(), u.number()
	size, tag := u.number(), u.number()
	if n.Value = u.text(); tag < len(commonTags) {
		n.Tag = commonTags[tag]
	} else {
		for _, field := range rareTexts(n) {
			*field = u.text()
		}
	}
	if size > 0 {
		n.Content, u.children = u.children[:size:size], u.children[size:]
	}
	for i := range n.Content {
		n.Content[i] = u.node()
	}
	return n
}
