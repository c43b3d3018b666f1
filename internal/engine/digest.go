package engine

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/git"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// digest is the same for two groups that give the checks the same input, so that --since judges only one of them.
type digest [sha256.Size]byte

// digester makes those of one tree.
type digester struct {
	*Tree
	// changed holds the paths that differ between the two trees.
	changed map[string]bool
	units   map[*unit.Unit]digest
	holder  map[*manifest.Resource]*unit.Unit
}

func newDigester(t *Tree, changes []git.Change) digester {
	changed := lists.Set(lists.Map(changes, func(change git.Change) string { return change.Path }))
	d := digester{t, changed, map[*unit.Unit]digest{}, map[*manifest.Resource]*unit.Unit{}}
	for _, u := range t.Units {
		d.units[u] = d.ofUnit(u)
		for _, r := range u.Set.All() {
			d.holder[r] = u
		}
	}
	return d
}

func (d digester) ofUnit(u *unit.Unit) digest {
	hash := sha256.New()
	fmt.Fprintln(hash, u.Name, u.Cluster, u.Namespace, u.Deployed, u.Apart, u.Unchanged, u.Err, u.Missing, u.Unfilled)
	for _, f := range u.Files {
		f.Source.Tracer = nil
		fmt.Fprintln(hash, d.withoutCopy(f.Path), f.Source, len(f.Data))
		hash.Write(f.Data)
	}
	for _, r := range u.Releases {
		fmt.Fprintln(hash, releaseText(r), node.JSON(r.Node))
	}
	return digest(hash.Sum(nil))
}

func (d digester) of(g group, in fn.Input) digest {
	hash := sha256.New()
	fmt.Fprintln(hash, g.cluster.Name, g.cluster.Istio, in.Coverage, in.Gaps, in.Rivals)
	for _, u := range g.units {
		fmt.Fprintln(hash, d.units[u])
		// Which findings count depends on the sources too, so a unit with a changed file is like no other.
		if slices.ContainsFunc(u.Inputs, func(path string) bool { return d.changed[d.withoutCopy(path)] }) {
			fmt.Fprintln(hash, d.copy)
		}
	}
	for _, r := range in.Context.All() {
		if u := d.holder[r]; u != nil {
			fmt.Fprintf(hash, "%s %x\n", r, d.units[u])
		} else {
			fmt.Fprintln(hash, r.Namespace(), node.JSON(r.Root()))
		}
	}
	for _, c := range in.Charts {
		fmt.Fprintln(hash, releaseText(c.Release))
	}
	return digest(hash.Sum(nil))
}
