package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"meshpatch.dev/meshpatch/internal/base/crash"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// job is one run of kustomize, and the file system that it sees.
type job struct {
	// FileSystem is an empty one in memory, for all that a build never calls.
	filesys.FileSystem
	Renderer
	ctx  context.Context
	spec Spec
	// above holds the directories whose builds wait for this one.
	above []string
	// virtual holds the output of charts and of meshpatch's own configs, by the path that kustomize is given.
	virtual map[string][]byte
	// transformers are the meshpatch configs that run after kustomize.
	transformers []*node.Node
	// refusal is why a file was withheld. kustomize would report only that it is missing.
	refusal error
	// listed holds the files of resources that kustomize has yet to read, and withheld what it does not get of them.
	listed   map[string]bool
	withheld withheld
	// linkedFrom holds the directory of each kustomization, by the file that its name resolves to.
	linkedFrom map[string]string
	// alone is true while no other build runs.
	alone bool
	// spent is shared with the builds that this one starts.
	spent *spending
	// namespaces holds for each directory that of the nearest kustomization above it, which its helmCharts get.
	namespaces map[string]string
	lenience   lenience
}

// errOwnSchema stops a build that would change the process's OpenAPI schema under other builds.
var errOwnSchema = errors.New("the kustomization sets its own OpenAPI schema")

func (r Renderer) kustomize(ctx context.Context, spec Spec) ([]byte, error) {
	leave := enter(false)
	stream, err := r.newJob(ctx, spec, nil, false).run()
	if leave(); errors.Is(err, errOwnSchema) {
		defer enter(true)()
		return r.newJob(ctx, spec, nil, true).run()
	}
	return stream, err
}

func (r Renderer) newJob(ctx context.Context, spec Spec, above []string, alone bool) *job {
	return &job{FileSystem: filesys.MakeEmptyDirInMemory(), Renderer: r, ctx: ctx, spec: spec, above: above, alone: alone,
		virtual: map[string][]byte{}, listed: map[string]bool{}, linkedFrom: map[string]string{},
		namespaces: map[string]string{}, spent: &spending{inclusions: map[string]int{}}}
}

func (j *job) run() ([]byte, error) {
	if slices.Contains(j.above, j.spec.Dir) {
		return nil, fmt.Errorf("%s includes itself", j.Name(j.spec.Dir))
	}
	var stream []byte
	err := crash.Guard(func() (err error) {
		stream, err = j.build()
		return err
	})
	restored := true
	if len(j.withheld.schemas) > 0 {
		stream, restored = j.withheld.restore(stream)
	}
	switch {
	case j.refusal != nil:
		return nil, j.refusal
	case err != nil && j.relax(err):
		return j.again()
	case !restored || err != nil && len(j.withheld.schemas) > 0:
		j.KeepSchemaText = false
		return j.again()
	case err != nil:
		return nil, j.KustomizeError(err, j.spec, slices.Collect(maps.Values(j.virtual))...)
	}
	for _, config := range j.transformers {
		if stream, err = j.Apply(config, j.spec.Dir, stream); err != nil {
			return nil, err
		}
	}
	return stream, nil
}

func (j *job) again() ([]byte, error) {
	next := j.newJob(j.ctx, j.spec, j.above, j.alone)
	next.lenience = j.lenience
	return next.run()
}

func (j *job) build() ([]byte, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified
	if !j.RootOnly {
		options.LoadRestrictions = types.LoadRestrictionsNone
	}
	resources, err := krusty.MakeKustomizer(options).Run(j, j.spec.Dir)
	if err != nil {
		return nil, err
	}
	var stream bytes.Buffer
	for i, r := range resources.Resources() {
		text, err := r.AsYAML()
		if err != nil {
			return nil, err
		}
		if i > 0 {
			stream.WriteString("---\n")
		}
		stream.Write(text)
	}
	return stream.Bytes(), nil
}
