package krm

import (
	"bytes"
	"errors"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/fn/framework"
	"sigs.k8s.io/kustomize/kyaml/kio"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

const inputName = "ResourceList"

// Execute turns the text of a ResourceList into the text to answer with, in pieces.
// After an error the answer, if there is one, holds the items unchanged and the results.
func (p Processor) Execute(input []byte) ([][]byte, error) {
	list := manifest.SplitResourceList(inputName, input)
	if list == nil {
		return p.executeParsed(input)
	}
	job, err := config.FromNode(list.FunctionConfig, p.Catalog)
	if err != nil || len(job.InputFiles()) > 0 {
		return p.executeParsed(input)
	}
	render.MarkItems(list.Set)
	results, runErr := p.conclude(job.Run(fn.Input{Set: list.Set}))
	if runErr != nil {
		list = manifest.SplitResourceList(inputName, input)
	} else {
		RemoveGuards(list.Set)
	}
	var resultsNode *node.Node
	if len(results) > 0 {
		resultsNode = node.From(results)
	}
	pieces, err := list.Render(resultsNode)
	if err != nil {
		return nil, err
	}
	return pieces, runErr
}

// executeParsed is the framework's way, for any shape that cannot be split.
func (p Processor) executeParsed(input []byte) ([][]byte, error) {
	roots, err := manifest.ParseFile(inputName, input)
	if err != nil {
		return nil, err
	}
	if len(roots) != 1 || node.Text(roots[0], "kind") != kio.ResourceListKind {
		return nil, errors.New(`stdin holds no ResourceList; for plain manifests use "meshpatch run" or "meshpatch check"`)
	}
	if _, err := node.EnsureList(roots[0], "items"); err != nil {
		return nil, err
	}
	text, err := manifest.Normalize(roots[0])
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = framework.Execute(p, &kio.ByteReadWriter{
		Reader: strings.NewReader(text), Writer: &out, OmitReaderAnnotations: true, KeepReaderAnnotations: true,
	})
	return [][]byte{out.Bytes()}, err
}

const kustomizeID = "kustomize.config.k8s.io/id"

// RemoveGuards takes out the marker that fails a kustomize build in which meshpatch was skipped.
// Only kustomize's copy goes: kpt would delete the user's file.
func RemoveGuards(set *manifest.Set) {
	for _, r := range set.All() {
		if config.IsGuard(r) && r.Annotation(kustomizeID) != "" {
			set.Remove(r)
		}
	}
}
