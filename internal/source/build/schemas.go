package build

import (
	"bytes"
	"fmt"
	"strconv"

	"meshpatch.dev/meshpatch/internal/base/lists"
)

// The schemas of CRDs are most of a tree's bytes, and kustomize spends most of its time on reading and writing them.
// So it gets a placeholder for each, and the text goes back in afterwards. The build is repeated in full if any other text names a schema.

const (
	schemaKey   = "openAPIV3Schema"
	placeholder = schemaKey + ": meshpatch-withheld-"
)

// withheld holds the schemas of one build, each as its lines, from the column of its key.
type withheld struct {
	schemas [][][]byte
	// named is true if something that kustomize read may reach into a schema.
	named bool
}

// note looks at a file that kustomize gets as it is.
func (w *withheld) note(text []byte) { w.named = w.named || bytes.Contains(text, []byte(schemaKey)) }

// withhold returns a file of resources without the schemas of its CRDs.
func (w *withheld) withhold(text []byte) []byte {
	if !bytes.Contains(text, []byte(schemaKey)) {
		return text
	}
	return lists.FlatMap(bytes.SplitAfter(text, []byte("\n---\n")), w.withholdFrom)
}

func (w *withheld) withholdFrom(document []byte) []byte {
	const kind = "kind: CustomResourceDefinition\n"
	isCRD := bytes.HasPrefix(document, []byte(kind)) || bytes.Contains(document, []byte("\n"+kind))
	// A marker with a comment after it may have left several documents together.
	if !isCRD || bytes.Count(document, []byte("\nkind:")) > 1 {
		return document
	}
	var out []byte
	column := -1
	for line := range bytes.Lines(document) {
		content := bytes.TrimLeft(line, " ")
		switch depth := len(line) - len(content); {
		case column >= 0 && (depth > column || len(bytes.TrimSpace(content)) == 0):
			last := &w.schemas[len(w.schemas)-1]
			*last = append(*last, line[min(depth, column):])
		case string(content) == schemaKey+":\n":
			out = fmt.Appendf(out, "%s%s%d\n", line[:depth], placeholder, len(w.schemas))
			column, w.schemas = depth, append(w.schemas, nil)
		default:
			column, out = -1, append(out, line...)
		}
	}
	// A schema may use an anchor that is defined outside it, or end the file without a line break.
	if bytes.Contains(out, []byte(" &")) || column >= 0 && !bytes.HasSuffix(document, []byte("\n")) {
		return document
	}
	return out
}

// restore puts the schemas back. It returns false if the build has to be repeated in full.
func (w *withheld) restore(stream []byte) ([]byte, bool) {
	var out []byte
	for {
		before, after, found := bytes.Cut(stream, []byte(placeholder))
		if out = append(out, before...); !found {
			return out, !w.named
		}
		indent := before[bytes.LastIndexByte(before, '\n')+1:]
		number, rest, _ := bytes.Cut(after, []byte("\n"))
		i, err := strconv.Atoi(string(number))
		if err != nil || i < 0 || i >= len(w.schemas) || len(bytes.TrimLeft(indent, " ")) > 0 {
			return nil, false
		}
		out, stream = append(out, schemaKey+":\n"...), rest
		for _, line := range w.schemas[i] {
			if len(line) > 1 {
				out = append(out, indent...)
			}
			out = append(out, line...)
		}
	}
}
