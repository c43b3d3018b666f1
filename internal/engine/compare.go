package engine

import (
	"context"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/git"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// comparison is one "check --since": today's tree beside the earlier one.
type comparison struct {
	options  CheckOptions
	changes  []git.Change
	now, old *Tree

	// judged holds today's findings for each input, and isSame the inputs that the earlier tree has too.
	judged map[digest][]fn.Finding
	isSame map[digest]bool
	// onResource holds today's findings again, but for those on no resource or on the context, which any input may give.
	onResource map[unit.Key]fn.Findings
	unplaced   fn.Findings

	// holds is of today's tree, and held of the earlier one.
	holds, held    holdings
	deployersKnown bool
	sights         map[string]*sight
}

func newComparison(t *Tree, options CheckOptions) (*comparison, error) {
	changes, err := t.ChangesSince(options.Since)
	return &comparison{
		options: options, changes: changes, now: t,
		judged: map[digest][]fn.Finding{}, isSame: map[digest]bool{}, sights: map[string]*sight{},
	}, err
}

// known returns today's findings for an earlier input, if today's tree has the same.
func (c *comparison) known(input digest) (findings fn.Findings, isKnown bool) {
	judged, isSame := c.judged[input]
	c.isSame[input] = isSame
	return lists.Map(judged, func(f fn.Finding) *fn.Finding { return &f }), isSame
}

// catalogFor leaves out the checks whose findings on an earlier input could be paired with none of today's.
func (c *comparison) catalogFor(in fn.Input) fn.Catalog {
	catalog := c.now.Catalog
	// A program's own judge takes the findings of all checks.
	if c.options.Extra != nil {
		return catalog
	}
	toPair := lists.FlatMap(in.Set.All(), func(r *manifest.Resource) fn.Findings { return c.onResource[unit.KeyOf(r)] })
	topics, codes := map[fn.Topic]bool{}, map[string]bool{}
	for _, f := range append(toPair, c.unplaced...) {
		topics[f.Topic], codes[f.Rule.Code] = true, true
	}
	// A finding is from the check that declares its rule, or has the topic of the check that borrows it.
	catalog.Skips = func(check *fn.Check) bool {
		return !topics[check.Topic] && !slices.ContainsFunc(*check.Rules, func(rule *fn.Rule) bool { return codes[rule.Code] })
	}
	return catalog
}

// run returns those of today's findings that the earlier tree had too. It adds to the verdicts what only the earlier tree can prove.
func (c *comparison) run(ctx context.Context, verdicts []verdict) (isOld map[*fn.Finding]bool, err error) {
	now := sightingsOf(c.now, verdicts)
	if len(c.changes) == 0 {
		return lists.Set(lists.Map(now, func(s sighting) *fn.Finding { return s.Finding })), nil
	}
	for _, v := range verdicts {
		c.judged[v.digest] = v.unweighed
	}
	c.onResource = map[unit.Key]fn.Findings{}
	for _, s := range now {
		if key := s.kind.resource; s.isLent || key == (unit.Key{}) {
			c.unplaced = append(c.unplaced, s.Finding)
		} else {
			c.onResource[key] = append(c.onResource[key], s.Finding)
		}
	}
	var earlier []verdict
	old, cleanup, err := c.now.before(ctx, c.changes, func(old *Tree) (err error) {
		earlier, _, err = old.judge(ctx, c.options, c)
		isOld = alreadyThere(now, sightingsOf(old, earlier), hasLeft(c.now))
		return err
	})
	defer cleanup()
	if c.old = old; err == nil && old != nil {
		c.addLosses(verdicts, earlier, isOld)
	}
	return isOld, err
}

func (c *comparison) addLosses(verdicts, earlier []verdict, isOld map[*fn.Finding]bool) {
	scale := c.now.newScale(false)
	c.holds, c.held, c.deployersKnown = holdingsOf(c.now.Units), holdingsOf(c.old.Units), scale.deployersKnown
	losses := c.lostReferences(verdicts, earlier)
	// A unit that fails has its error in its own verdict, and one whose path is absent in the last.
	isReported := map[string]bool{}
	for _, v := range verdicts {
		for _, f := range v.findings {
			if f.Rule == fn.Broken && !isOld[f] {
				isReported[f.Resource.Source().Unit] = true
			}
		}
	}
	losses[len(losses)-1] = slices.DeleteFunc(c.lostUnits(), func(f *fn.Finding) bool { return isReported[f.Resource.Source().Unit] })
	for i := range verdicts {
		v := &verdicts[i]
		for _, loss := range c.options.Wanted(c.now.withoutUnknown(v.group, losses[i])) {
			if scale.lighten(v.group, loss) {
				v.add(loss, isOld)
			}
		}
	}
}

// add keeps the weightier of a loss and a new finding that the checks have for the same field.
func (v *verdict) add(loss *fn.Finding, isOld map[*fn.Finding]bool) {
	at := slices.IndexFunc(v.findings, func(f *fn.Finding) bool {
		return !isOld[f] && f.Resource != nil && f.Subject == loss.Subject && f.Resource.Path() == loss.Resource.Path() && f.Field == loss.Field
	})
	if at < 0 {
		v.findings = append(v.findings, loss)
	} else if weights[loss.Severity] > weights[v.findings[at].Severity] {
		v.findings[at] = loss
	}
}
