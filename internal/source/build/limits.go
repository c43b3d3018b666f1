package build

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// kustomize has no limits of its own, and cannot be stopped. So each file is measured before kustomize gets it.

const (
	// maxInclusions is how often one build may include one kustomization. kustomize builds it anew each time.
	maxInclusions = 1000
	// manyInclusions is where it pays to count the rest in advance.
	manyInclusions = 16
	// maxCopiedBytes is what the copy operations of one JSON patch may add.
	maxCopiedBytes = 4 << 20
	// maxEmbedding is how deep kustomize looks into strings: a patch, in a plugin's config, in a kustomization.
	maxEmbedding = 2
)

// ErrLimit is the error of a build that is beyond a limit.
var ErrLimit = errors.New("beyond a limit")

type limitError struct{ error }

func (limitError) Is(target error) bool { return target == ErrLimit }

// spending is what one build has used of its limits.
type spending struct {
	bytes      int64
	aliases    node.Budget
	inclusions map[string]int
	counted    bool
	// omitted is true once a part has been left out, and lacksResources if that is more than a Secret's data.
	omitted, lacksResources bool
}

// spend counts a file that kustomize is about to get.
func (j *job) spend(path string, data []byte) error {
	j.spent.bytes += int64(len(data))
	if j.spent.bytes > j.MaxBytes {
		return limitError{fmt.Errorf("with %s, the build reads more than the input limit of %d bytes", j.Name(path), j.MaxBytes)}
	}
	if fault := boundAliases(data, &j.spent.aliases, 0); fault != nil {
		return limitError{&manifest.Error{Path: j.Name(path), Line: fault.Line, Cause: fault.Cause}}
	}
	return nil
}

var (
	// escapedMark matches & and * as a string in double quotes can spell them.
	escapedMark = regexp.MustCompile(`\\(x|u00|U000000)2[6aA]`)
	// separator is where kustomize splits a file. Of each part it parses the first document.
	separator = regexp.MustCompile(`\n---.*\n`)
)

// boundAliases measures the documents of a text, and those in their strings. kustomize reports what does not parse.
func boundAliases(text []byte, budget *node.Budget, embedding int) *node.Error {
	mayAlias := func(text []byte) bool {
		return bytes.ContainsRune(text, '&') && bytes.ContainsRune(text, '*') || escapedMark.Match(text)
	}
	if !mayAlias(text) {
		return nil
	}
	start, linesBefore := 0, 0
	for _, end := range append(separator.FindAllIndex(text, -1), []int{len(text), len(text)}) {
		var document node.Node
		if part := text[start:end[0]]; mayAlias(part) && yaml.Unmarshal(part, &document) == nil {
			if fault := boundDocument(&document, budget, embedding); fault != nil {
				return &node.Error{Line: linesBefore + fault.Line, Cause: fault.Cause}
			}
		}
		linesBefore += bytes.Count(text[start:end[1]], []byte("\n"))
		start = end[1]
	}
	return nil
}

func boundDocument(document *node.Node, budget *node.Budget, embedding int) *node.Error {
	fault, _ := errors.AsType[*node.Error](node.Bound(document, budget))
	node.Walk(document, func(n *node.Node) {
		if fault == nil && n.Kind == yaml.ScalarNode && embedding < maxEmbedding {
			if inner := boundAliases([]byte(n.Value), budget, embedding+1); inner != nil {
				fault = &node.Error{Line: n.Line, Cause: inner.Cause}
			}
		}
	})
	return fault
}

// include counts one inclusion of a kustomization.
func (j *job) include(file string) error {
	j.spent.inclusions[file]++
	times := j.spent.inclusions[file]
	if times >= manyInclusions && !j.spent.counted {
		j.spent.counted = true
		if root, _ := render.NewLayout(j.Repository).At(j.spec.Dir); root != nil {
			if k := root.IncludedMoreThan(maxInclusions); k != nil {
				file, times = k.File, maxInclusions+1
			}
		}
	}
	if times > maxInclusions {
		return limitError{fmt.Errorf("%s is included more than %d times", j.Name(file), maxInclusions)}
	}
	return nil
}
