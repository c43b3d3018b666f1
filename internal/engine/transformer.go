package engine

import (
	"bytes"
	"cmp"
	"fmt"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// applyConfig does what meshpatch does as a transformer or generator of the kustomization in dir.
func (t *Tree) applyConfig(repository render.Repository, root *node.Node, dir string, stream []byte) ([]byte, error) {
	job, err := config.FromNode(root, t.Catalog)
	if err != nil {
		return nil, err
	}
	set := &manifest.Set{}
	err = set.Load(repository.Name(dir), stream)
	for _, name := range job.InputFiles() {
		path, notFound := repository.Find(dir, name)
		data, unread := repository.ReadFile(path)
		err = cmp.Or(err, notFound, unread, set.Load(repository.Name(path), data))
	}
	// What a Check finds is reported with the unit's other findings.
	var findings fn.Findings
	if err == nil && job.Check == nil {
		findings, err = job.Run(fn.Input{Set: set})
	}
	if f, failed := lists.Find(findings, func(f *fn.Finding) bool { return f.Severity == fn.Error }); failed {
		err = fmt.Errorf("its %s fails with %s: %s", node.Text(root, "kind"), f.Rule.Code, secret.Hide(f.Message))
	}
	if err != nil {
		return nil, err
	}
	for _, r := range set.All() {
		if config.IsGuard(r) {
			set.Remove(r)
		}
	}
	pieces, err := set.Stream()
	return bytes.Join(pieces, nil), err
}
