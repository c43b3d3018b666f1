package renderer

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/fluxcd/pkg/envsubst"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// https://github.com/fluxcd/pkg/blob/main/kustomize/kustomize_varsub.go

const substituteKey = "kustomize.toolkit.fluxcd.io/substitute"

// fluxVariable matches a reference, which may have another in its default, or an escaped dollar sign.
var fluxVariable = lazy.NewRegexp(`\$\$|\$\{#?(\w+)(?:[^{}\n]|\{[^{}\n]*\})*\}`)

// substitute puts in the variables of a Flux Kustomization, as Flux does. It returns the names of the unknown ones, which stay as written.
func substitute(stream []byte, variables *unit.Variables) (filled []byte, unknown []string, err error) {
	if variables == nil || len(variables.Known)+len(variables.Hidden) == 0 && !variables.AreOpen {
		return stream, nil, nil
	}
	for document := range bytes.SplitAfterSeq(stream, []byte("\n---\n")) {
		if !bytes.Contains(document, []byte("$")) || optsOut(document) {
			filled = append(filled, document...)
			continue
		}
		escaped := fluxVariable().ReplaceAllStringFunc(string(document), func(reference string) string {
			name := fluxVariable().FindStringSubmatch(reference)[1]
			if name == "" || !variables.IsUnknown(name) {
				return reference
			}
			unknown = append(unknown, name)
			return strings.ReplaceAll(reference, "$", "$$")
		})
		text, err := envsubst.Eval(escaped, func(name string) (string, bool) { return variables.Known[name], true })
		if err != nil {
			return nil, nil, fmt.Errorf("the Flux Kustomization cannot substitute its variables in %s: %w", resourceIn(document), err)
		}
		filled = append(filled, text...)
	}
	return filled, lists.Distinct(unknown), nil
}

func resourceIn(document []byte) *manifest.Resource {
	set := &manifest.Set{}
	if set.Load("", document) != nil || len(set.All()) == 0 {
		return manifest.StandIn("")
	}
	return set.All()[0]
}

func optsOut(document []byte) bool {
	if !bytes.Contains(document, []byte(substituteKey)) {
		return false
	}
	r := resourceIn(document)
	return r.Annotation(substituteKey) == "disabled" || r.Labels()[substituteKey] == "disabled"
}
