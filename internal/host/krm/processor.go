// Package krm runs a config as a KRM function: a ResourceList in, a ResourceList out.
package krm

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"sigs.k8s.io/kustomize/kyaml/fn/framework"
	"sigs.k8s.io/kustomize/kyaml/kio/kioutil"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/report"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// ErrFindings is the error of a run that has an error finding.
var ErrFindings = errors.New("meshpatch found errors")

// Processor runs the functionConfig of a ResourceList. After an error the items are as they were.
type Processor struct {
	Catalog fn.Catalog
	// Report, if set, also gets the findings, since kustomize never shows results.
	Report func(fn.Findings)
	// ReadFile, if set, reads the files that the config names in place of os.ReadFile.
	ReadFile func(path string) ([]byte, error)
}

// SentByKpt goes by the annotation in which kpt, and no other host, notes how each file indents its lists.
func SentByKpt(input []byte) bool { return bytes.Contains(input, []byte(kioutil.SeqIndentAnnotation)) }

// Process implements framework.ResourceListProcessor.
func (p Processor) Process(list *framework.ResourceList) error {
	var results framework.Results
	items := list.Items
	err := crash.Guard(func() (err error) {
		results, err = p.conclude(p.process(list))
		return err
	})
	if err != nil && len(results) == 0 {
		list.Items, results = items, failure(err)
	}
	list.Results = append(list.Results, results...)
	return err
}

func (p Processor) process(list *framework.ResourceList) (fn.Findings, error) {
	var functionConfig *node.Node
	var err error
	if !list.FunctionConfig.IsNilOrEmpty() {
		if functionConfig, err = node.Expand(list.FunctionConfig.YNode(), &node.Budget{}); err != nil {
			return nil, fmt.Errorf("functionConfig: %w", err)
		}
	}
	job, err := config.FromNode(functionConfig, p.Catalog)
	if err != nil {
		return nil, err
	}
	nodes, err := p.load(list, job.InputFiles())
	if err != nil {
		return nil, err
	}
	findings, err := job.Run(fn.Input{Set: nodes.Set})
	if err != nil || findings.Count(fn.Error) > 0 {
		return findings, err
	}
	RemoveGuards(nodes.Set)
	items, err := nodes.Items()
	if err == nil {
		list.Items = items
	}
	return findings, err
}

func (p Processor) load(list *framework.ResourceList, paths []string) (*manifest.Nodes, error) {
	if p.ReadFile == nil {
		p.ReadFile = os.ReadFile
	}
	nodes, err := manifest.FromNodes(list.Items)
	if err == nil {
		render.MarkItems(nodes.Set)
	}
	for i := 0; err == nil && i < len(paths); i++ {
		var data []byte
		if data, err = p.ReadFile(paths[i]); err == nil {
			err = nodes.Set.Load(paths[i], data)
		}
	}
	return nodes, err
}

func failure(err error) framework.Results {
	return framework.Results{{Message: err.Error(), Severity: fn.Error}}
}

// conclude returns the results, and an error for any failure: no host fails on a result's severity alone.
func (p Processor) conclude(findings fn.Findings, err error) (framework.Results, error) {
	if err != nil {
		return failure(err), err
	}
	if findings.Count(fn.Error) > 0 {
		findings = findings.Problems()
		err = fmt.Errorf("%w:\n%w", ErrFindings, report.Results(findings))
	}
	if p.Report != nil {
		p.Report(findings)
	}
	return report.Results(findings), err
}
