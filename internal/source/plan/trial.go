package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// trial runs a job with stand-ins for filled values.
type trial struct {
	*Planner
	desired Outputs
	// sets holds the parsed stream of each unit that has a suspect.
	sets map[*unit.Unit]*manifest.Set
	runs int
	// accepted holds the suspects whose stand-ins change nothing but copies of them, and latest the output with those.
	accepted []*suspect
	latest   Outputs
	// undecided holds those that the job acts on, such as a protocol or a label that must match another.
	undecided []*suspect
}

func (t *trial) findSuspects(units []*unit.Unit, words map[string]bool) []*suspect {
	t.sets = map[*unit.Unit]*manifest.Set{}
	var suspects []*suspect
	byValue, used := map[string]*suspect{}, 0
	for _, u := range units {
		set := &manifest.Set{}
		if _, ran := t.desired[u]; !ran || !u.IsRendered() || set.Load("", u.Files[0].Data) != nil {
			continue
		}
		for _, fill := range u.Output(t.Tree.Renderer.Sources, u.Files[0].Data).Fills(set.All()) {
			if u.IsStock != nil && u.IsStock(fill.Resource, fill.Value) {
				continue
			}
			s, known := byValue[fill.Value]
			if !known {
				s = newSuspect(fill.Value, words, &used)
				byValue[fill.Value] = s
			}
			// Values quote many a switch, and any script has those words.
			isSwitch := fill.Node.Tag == yaml.NodeTagBool || (fill.Value == "true" || fill.Value == "false") && t.givesValues(fill.Resource)
			if s == nil || isSwitch {
				continue
			}
			if len(s.fills) == 0 {
				suspects = append(suspects, s)
			}
			s.fills[u], t.sets[u] = append(s.fills[u], fill), set
			// Releases are read once, so no stand-in reaches what their charts give.
			if t.givesValues(fill.Resource) && !slices.Contains(t.undecided, s) {
				t.undecided = append(t.undecided, s)
			}
		}
	}
	return slices.DeleteFunc(suspects, func(s *suspect) bool { return slices.Contains(t.undecided, s) })
}

// givesValues reports whether a rendered resource holds values of a release. A chart that is missing gives the job nothing.
func (t *trial) givesValues(r *manifest.Resource) bool {
	holds := func(layer values.Layer) bool {
		return layer.Resource != nil && layer.Resource.Identity() == r.Identity()
	}
	return slices.ContainsFunc(t.Tree.Units, func(u *unit.Unit) bool {
		return slices.ContainsFunc(u.Releases, func(release *values.Release) bool {
			return slices.ContainsFunc(release.Layers, holds) && !slices.Contains(u.Missing, build.MissingChart(release))
		})
	})
}

// newSuspect returns nil if the value has none of the words. Its stand-in is still a host, a label or a port if the value is one.
func newSuspect(value string, words map[string]bool, used *int) *suspect {
	const firstNumber = 41000
	s := &suspect{value: value, fills: map[*unit.Unit][]trace.Fill{}}
	s.standIn = word().ReplaceAllStringFunc(value, func(found string) string {
		if !words[strings.ToLower(found)] {
			return found
		}
		*used++
		own := strconv.Itoa(firstNumber + *used)
		s.words = append(s.words, own)
		if _, notNumber := strconv.Atoi(found); notNumber != nil {
			return found + "q" + own
		}
		return own
	})
	if len(s.words) == 0 {
		return nil
	}
	return s
}

// showsIn reports whether a trial's text has a word of the stand-in, which the first text lacks.
func (s *suspect) showsIn(twin, text string) bool {
	return slices.ContainsFunc(s.words, func(own string) bool { return strings.Count(twin, own) > strings.Count(text, own) })
}

// settle accepts as many of the suspects as it can, by halves.
func (t *trial) settle(suspects []*suspect) {
	if len(suspects) == 0 {
		return
	}
	if t.runs < maxTrials {
		t.runs++
		all := slices.Concat(t.accepted, suspects)
		if outputs := t.runWith(all); t.isAlike(outputs, all) {
			t.accepted, t.latest = all, outputs
			return
		}
	}
	if len(suspects) == 1 || t.runs >= maxTrials {
		t.undecided = append(t.undecided, suspects...)
		return
	}
	t.settle(suspects[:len(suspects)/2])
	t.settle(suspects[len(suspects)/2:])
}

func (t *trial) runWith(suspects []*suspect) Outputs {
	streams := map[*unit.Unit][]byte{}
	for u, set := range t.sets {
		var fills []trace.Fill
		standIns := map[string]string{}
		for _, s := range suspects {
			fills, standIns[s.value] = append(fills, s.fills[u]...), s.standIn
		}
		slices.SortStableFunc(fills, func(a, b trace.Fill) int { return b.Offset - a.Offset })
		was := map[*node.Node]string{}
		for _, fill := range fills {
			n := fill.Node
			if _, saved := was[n]; !saved {
				was[n] = n.Value
			}
			if strings.HasPrefix(n.Value[fill.Offset:], fill.Value) {
				n.Value = n.Value[:fill.Offset] + standIns[fill.Value] + n.Value[fill.Offset+len(fill.Value):]
			}
		}
		contents, err := set.Contents()
		for n, value := range was {
			n.Value = value
		}
		if err != nil {
			return nil
		}
		streams[u] = contents[0]
	}
	defer setStreams(streams)()
	return t.Run(slices.Collect(maps.Keys(t.desired))...)
}

// isAlike reports whether the job did the same as at first, apart from where the stand-ins show.
func (t *trial) isAlike(outputs Outputs, suspects []*suspect) bool {
	var alike func(n, twin *node.Node) bool
	alike = func(n, twin *node.Node) bool {
		if n == nil || twin == nil {
			return n == twin
		}
		shows := func(s *suspect) bool { return s.showsIn(twin.Value, n.Value) }
		return n.Kind == twin.Kind && slices.EqualFunc(n.Content, twin.Content, alike) && (n.Value == twin.Value || slices.ContainsFunc(suspects, shows))
	}
	for u, d := range t.desired {
		other, ran := outputs[u]
		if !ran || !slices.EqualFunc(d.Changes, other.Changes, func(a, b trace.Change) bool { return alike(a.After, b.After) }) {
			return false
		}
	}
	return true
}
