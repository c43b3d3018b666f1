package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// variant is a chart that is forced into a branch which its values do not take. It is patched and verified as a unit is.
type variant struct {
	unit   *unit.Unit
	branch trace.Branch
	sample string
	// stream is what it renders to, and is nil if it does not render or the job fails on it.
	stream  []byte
	desired Desired
}

type variantKey struct {
	unit   *unit.Unit
	branch string
}

// maxVariants bounds the renders of one run.
const maxVariants = 200

// carryBranches plans what the job does in each of the branches.
func (a *attempt) carryBranches(u *unit.Unit, branches []trace.Branch) error {
	for _, branch := range branches {
		if slices.ContainsFunc(a.taken, func(v *variant) bool { return v.unit.Spec.Dir == u.Spec.Dir && v.branch.Key() == branch.Key() }) {
			continue
		}
		if len(a.variants) >= maxVariants {
			return fmt.Errorf("has more than %d conditions in the documents that change", maxVariants)
		}
		v := lazy.Entry(a.variants, variantKey{u, branch.Key()}, func() *variant { return a.variantOf(u, branch) })
		if v.stream == nil && branch.Collides {
			return fmt.Errorf("may come out wrong%s, which cannot be tried without them", a.under(branch))
		}
		if v.stream == nil || bytes.Equal(v.stream, u.Files[0].Data) {
			continue
		}
		a.taken = append(a.taken, v)
		// The file of a generated resource has to serve every branch.
		changes := slices.DeleteFunc(slices.Clone(v.desired.Changes), func(c trace.Change) bool { return c.OwnFile })
		if err := cmp.Or(u.Output(a.sources, v.stream).Carry(changes), a.sources.Lost()); err != nil {
			return fmt.Errorf("%w%s", err, a.under(branch))
		}
	}
	return nil
}

func (p *Planner) under(branch trace.Branch) string {
	return fmt.Sprintf(", with other values for the condition at %s:%d", p.Tree.Repository.Name(branch.File), branch.Line)
}

func (p *Planner) variantOf(u *unit.Unit, branch trace.Branch) *variant {
	v := &variant{unit: u, branch: branch}
	for _, sample := range branch.Samples() {
		v.sample = sample
		stream, err := p.Tree.Renderer.Afresh(u, p.force(v, nil))
		if err != nil {
			continue
		}
		if bytes.Equal(stream, u.Files[0].Data) && p.fills == nil {
			v.stream = stream
			break
		}
		restore := setStreams(map[*unit.Unit][]byte{u: stream})
		desired, ran := p.Run(u)[u]
		if !ran {
			restore()
			continue
		}
		p.mark(Outputs{u: desired}, []*unit.Unit{u})
		restore()
		v.stream, v.desired = stream, desired
		if p.fills != nil {
			v.stream, _ = p.Tree.Renderer.Afresh(u, p.force(v, p.fills)) // Then it is a variant that does not render.
			v.desired = rebased(desired, stream, v.stream)
		}
		break
	}
	return v
}

// force returns some edits together with those that force the variant's conditions, in every template that has them.
func (p *Planner) force(v *variant, edits map[string][]byte) map[string][]byte {
	forced := map[string][]byte{}
	maps.Copy(forced, edits)
	for _, path := range slices.Concat(v.unit.Manifests(), []string{v.branch.File}, slices.Collect(maps.Keys(edits))) {
		data, edited := edits[path]
		if !edited {
			data, _ = p.Tree.Repository.ReadFile(path) // Helm has read it
		}
		if text := v.branch.Force(data, v.sample); !bytes.Equal(text, data) {
			forced[path] = text
		}
	}
	return forced
}

// setStreams gives rendered units other streams, until restore is called.
func setStreams(streams map[*unit.Unit][]byte) (restore func()) {
	files := map[*unit.Unit][]unit.File{}
	for u, stream := range streams {
		files[u], u.Files = u.Files, slices.Clone(u.Files)
		u.Files[0].Data = stream
	}
	return func() {
		for u, own := range files {
			u.Files = own
		}
	}
}
