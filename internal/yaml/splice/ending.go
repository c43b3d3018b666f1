package splice

import (
	"bytes"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// blockHeader has the indentation indicator, which may stand on either side of the chomping indicator, as its groups.
var blockHeader = lazy.NewRegexp(`(?:^|\s)[|>]([1-9]?)[+-]?([1-9]?)`)

// Terminate gives a document without a final line break one, so that more text can follow it.
// A block scalar that ends the document would take the break into its value, so it gets the chomping indicator "-".
func Terminate(text []byte, newline string) ([]byte, error) {
	terminated := slices.Concat(text, []byte(newline))
	block := finalBlock(text)
	if block == nil {
		return terminated, nil
	}
	for _, candidate := range [][]byte{terminated, withStrip(terminated, block), bytes.TrimRight(text, " ")} {
		if bytes.HasSuffix(candidate, []byte("\n")) && node.Equal(finalBlock(candidate), block) {
			return candidate, nil
		}
	}
	return nil, &node.Error{Line: block.Line, Cause: "the file ends inside this value without a line break; add one"}
}

// withStrip gives a block scalar of the text the chomping indicator "-".
func withStrip(text []byte, block *node.Node) []byte {
	start := newText(&Source{text: text}).start(block)
	at := blockHeader().FindSubmatchIndex(text[start:])
	if at == nil {
		return nil
	}
	return slices.Concat(text[:start+at[3]], []byte("-"), text[start+at[4]:])
}

// Unterminate takes the final line break off a document, unless a value needs it.
// terminated is what Terminate made of saved, and text is the same after any edits; the first two may be nil.
func Unterminate(saved, terminated, text []byte) []byte {
	common := 0
	for common < min(len(saved), len(terminated)) && saved[common] == terminated[common] {
		common++
	}
	var candidates [][]byte
	if head, endsAsBefore := bytes.CutSuffix(text, terminated[common:]); saved != nil && endsAsBefore {
		candidates = append(candidates, slices.Concat(head, saved[common:]))
	}
	if cut := bytes.TrimSuffix(bytes.TrimSuffix(text, []byte("\n")), []byte("\r")); len(cut) > 0 && !bytes.HasSuffix(cut, []byte("\n")) {
		candidates = append(candidates, cut)
	}
	block := finalBlock(text)
	for _, candidate := range candidates {
		if node.Equal(finalBlock(candidate), block) {
			return candidate
		}
	}
	return text
}

// EndsInBlock reports whether the last value of a document is a block scalar, which may take in the lines that follow.
func EndsInBlock(text []byte) bool { return finalBlock(text) != nil }

// finalBlock returns the last value of a document if it is a block scalar, and otherwise nil.
func finalBlock(text []byte) *node.Node {
	if !bytes.ContainsAny(text, "|>") || IsJSON(text) {
		return nil
	}
	last, _ := parseYAML(text) // a text that is not valid has no value to keep
	for last != nil && len(last.Content) > 0 {
		last = last.Content[len(last.Content)-1]
	}
	if last == nil || !isBlockScalar(last) {
		return nil
	}
	return last
}
