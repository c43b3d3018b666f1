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
	var start [2048]byte
	return Packed(pack(start[:0], root))
}

func pack(out []byte, n *Node) []byte {
	tag := slices.Index(commonTags, n.Tag)
	if tag < 0 || n.Anchor != "" || n.HeadComment != "" || n.LineComment != "" || n.FootComment != "" {
		tag = len(commonTags)
	}
	for _, number := range [...]int{int(n.Kind), int(n.Style), n.Line, n.Column, len(n.Content), tag} {
		out = binary.AppendUvarint(out, uint64(number))
	}
	if out = packText(out, n.Value); tag == len(commonTags) {
		for _, field := range rareTexts(n) {
			out = packText(out, *field)
		}
	}
	for _, child := range n.Content {
		out = pack(out, child)
	}
	return out
}

func packText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

// Unpack returns a new copy of the tree.
func (p Packed) Unpack() *Node { return (&unpacker{rest: string(p)}).node() }

type unpacker struct{ rest string }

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
	n := &Node{}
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
		n.Content = make([]*Node, size)
	}
	for i := range n.Content {
		n.Content[i] = u.node()
	}
	return n
}
