package judge

import (
	"context"
	"errors"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/edits"
	"meshpatch.dev/meshpatch/lab/internal/probe"
	"meshpatch.dev/meshpatch/lab/internal/session"
	"meshpatch.dev/meshpatch/lab/internal/suite"
	"meshpatch.dev/meshpatch/lab/internal/table"
)

// suspicion is a request with another answer, and the edit that fits it best. The difference and the edit may be nil.
type suspicion struct {
	*table.Entry
	trial      *probe.Trial
	difference *probe.Difference
	edit       *edits.Edit
}

// maxStarts is how often istiod and Envoy are started, together, to prove the causes in one cluster.
const maxStarts = 60

// proveCauses gives each entry its line. Where several have changed, it puts back one at a time, until a request gets its old answer.
func (d *clusterDiff) proveCauses(ctx context.Context) error {
	suspects := edits.Suspects(d.changes)
	fits := map[*edits.Edit]int{}
	for _, s := range d.suspected {
		if s.Unproven = len(suspects) > 1; len(suspects) == 1 {
			s.edit = suspects[0]
		}
		fits[s.edit]++
	}
	slices.SortStableFunc(suspects, func(a, b *edits.Edit) int { return fits[b] - fits[a] })
	starts := 0
	for _, edit := range suspects {
		byProxy := map[string][]*suspicion{}
		for _, s := range d.suspected {
			if s.Unproven {
				byProxy[s.Proxy] = append(byProxy[s.Proxy], s)
			}
		}
		if len(byProxy) == 0 || starts >= maxStarts {
			break
		}
		var err error
		edit.PutBack(d.after.input.Set, func(deleted ...*manifest.Resource) { err = d.tryWithout(ctx, edit, deleted, byProxy, &starts) })
		if err != nil {
			return err
		}
	}
	for _, s := range d.suspected {
		if s.edit != nil {
			s.edit.Blame()
			s.Cause, s.Removed = s.edit.PlaceFor(s.difference), s.edit.Removed
		}
	}
	return nil
}

// tryWithout runs while the edit is put back. What is wrong with that half of a change is no fault of either input.
func (d *clusterDiff) tryWithout(
	ctx context.Context, edit *edits.Edit, deleted []*manifest.Resource, byProxy map[string][]*suspicion, starts *int,
) error {
	*starts++
	without, err := d.readSide(&Judge{Envoy: d.Envoy, TrustLua: d.TrustLua}, d.after.input, deleted...)
	if err != nil {
		return ctx.Err()
	}
	defer without.Close()
	for _, name := range slices.Sorted(maps.Keys(byProxy)) {
		now, err := d.after.generate(name)
		if err != nil {
			return err
		}
		then, err := without.generate(name)
		if err != nil || *starts >= maxStarts || then.Config.Digest() == now.Config.Digest() && slices.Equal(then.Proxy.Ports, now.Proxy.Ports) {
			continue
		}
		*starts++
		if err := d.resend(ctx, without, edit, byProxy[name]); err != nil && !errors.As(err, new(session.RefusedError)) {
			return err
		}
	}
	return nil
}

// resend takes suspicions of one proxy.
func (d *clusterDiff) resend(ctx context.Context, without *side, edit *edits.Edit, suspected []*suspicion) (err error) {
	var loaded *session.Session
	if p := without.proxies[suspected[0].Proxy]; p != nil {
		if loaded, err = without.loadSteady(ctx, p); err != nil {
			return err
		}
		defer loaded.Close()
	}
	cases := lists.Map(suspected, func(s *suspicion) suite.Case { return s.Case })
	answers, err := sendAll(ctx, loaded, cases, nil)
	for i, answer := range answers {
		if s := suspected[i]; s.isUndone(suite.Compare(s.Before, s.trial.Comparable(answer), d.IgnoredHeaders)) {
			s.edit, s.Unproven = edit, false
		}
	}
	return err
}

// isUndone takes what still differs from the old answer. A row shows the first change, and other edits may have made the rest.
func (s *suspicion) isUndone(left []suite.Change) bool {
	return !slices.ContainsFunc(left, func(c suite.Change) bool {
		isMinor := slices.ContainsFunc(s.Changes[1:], func(other suite.Change) bool { return other.What == c.What })
		// Where the status has changed, the headers were not compared.
		return !isMinor && (c.Header == "" || s.Before.Status == s.After.Status)
	})
}
