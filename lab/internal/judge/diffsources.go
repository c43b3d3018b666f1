package judge

import (
	"slices"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/lab/internal/finding"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// reportUnapplied looks for changes of auth or routing that made no difference here, only because the lab lacks what they are for.
func (d *clusterDiff) reportUnapplied() error {
	if d.ConfigOnly {
		return nil
	}
	for _, change := range d.changes {
		if d.context[change.Resource()] {
			continue
		}
		d.reportWorkload(change)
		if edit := change.OfEndpoints(); edit != nil && !change.Explains {
			d.NotReached(finding.ChangeNotReached, d.name, edit, "this sends requests to other pods or ports, for which the lab has one stub")
		}
		if edit := change.OfBootstrap(); edit != nil && !change.Explains {
			d.NotReached(finding.ChangeNotReached, d.name, edit, "this changes Envoy's runtime flags or bootstrap, for which the lab makes no requests")
		}
		edit := change.OfAccess()
		if names := d.assumed.byChange[change]; names != nil {
			d.NotReached(finding.ChangeNotReached, d.name, edit, "this %s has changed, and selects no workload in the input on either side, "+
				"so it was only tried on %s, which the lab made up; check its selector, or add the workload with -f", change.Resource().Kind(), some(names))
			continue
		}
		if edit == nil || change.Explains {
			continue
		}
		applied, err := d.before.applies(change.Before)
		if err != nil {
			return err
		}
		applying, err := d.after.applies(change.After)
		if err != nil {
			return err
		}
		switch kind := change.Resource().Kind(); {
		case !applied && !applying:
			d.NotReached(finding.ChangeNotReached, d.name, edit, "this %s has changed, and reaches no listener of a proxy in the input on either side; "+
				"add the workload or the Gateway that it is for with -f", kind)
		case (kind == "Gateway" || kind == "ListenerSet") && !d.configDiffers && change.Before != nil && change.After != nil:
			d.NotReached(finding.ChangeNotReached, d.name, edit, "this %s has changed, and no proxy's config has; is its listener missing on both sides?", kind)
		}
	}
	return nil
}

// applies reports whether some proxy would get another config without the resource, which may be nil.
func (s *side) applies(r *manifest.Resource) (bool, error) {
	if r == nil || !slices.Contains(s.Sources, r) {
		return false, nil
	}
	if slices.ContainsFunc(proxyconfig.MarksOf(r), func(mark proxyconfig.Mark) bool { return s.marks[mark] }) {
		return true, nil
	}
	without := s.Without(r)
	for _, p := range s.Proxies {
		whole, err := s.Generate(p)
		if err != nil {
			return false, err
		}
		rest, err := without.Generate(p)
		if err != nil || len(proxyconfig.Changes(p.Name, whole, rest)) > 0 {
			return true, err
		}
	}
	return false, nil
}
