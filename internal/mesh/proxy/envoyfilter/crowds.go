package envoyfilter

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// mostAlike bounds how many EnvoyFilters that do the same to the anchors of the same proxies go into the chain of another.
// Further ones do not change which anchors it has, and each would cost time for every patch.
const mostAlike = 8

// An anchor is judged if few patches bear on it, or if judging it for all the patches that need it takes few steps.
const (
	fewBearing = 32
	mostSteps  = 100_000
)

// Keys of the conditions under which a patch of a crowd is filed. Only a patch that does not contradict them finds it.
const (
	ownKey      = "own"
	priorityKey = "own priority"
	portKey     = "own port"
)

// isTooCrowded takes each patch as a step, on the patch's own chain and on that of each patch which takes a filter out.
func isTooCrowded(bearing []*Patch, users int) bool {
	steps := users * len(bearing)
	return len(bearing) > fewBearing && (steps > mostSteps || steps*(1+len(lists.Filter(bearing, (*Patch).displaces))) > mostSteps)
}

// CanJudge is false if too many patches bear on the patch's anchor.
func (c *Chains) CanJudge(p *Patch) bool {
	_, ok := c.bearingOnAnchor(p)
	return ok
}

func (c *Chains) bearingOnAnchor(p *Patch) ([]*Patch, bool) {
	name := p.CanonicalAnchor()
	if isTooCrowded(c.commonTo(p, name), c.users[name]) {
		return nil, false
	}
	bearing := c.bearingOn(p, name)
	return bearing, !isTooCrowded(bearing, c.users[name])
}

// commonTo lists the patches that put in a filter or take it out for every patch of p's scope and port.
// It shows a crowd without a search for each.
func (c *Chains) commonTo(p *Patch, name string) []*Patch {
	if c.inserting[name] == nil && c.displacing[name] == nil {
		return nil
	}
	scope := p.seeing()
	scope.Conditions[ownKey], scope.Conditions[priorityKey] = "none", "none"
	return lazy.Entry(c.common, fmt.Sprintln(name, scope.Conditions, uint64(scope.Minors)), func() []*Patch {
		return slices.Concat(c.inserting[name].Meeting(scope), c.displacing[name].Meeting(scope))
	})
}

// seeing is the scope with which a patch queries an index.
func (p *Patch) seeing() Scope {
	own := match.Labels{ownKey: p.Resource.String(), priorityKey: strconv.Itoa(p.Priority)}
	if port := cmp.Or(p.onlyOn, p).listenerPort(); port != "" {
		own[portKey] = port
	}
	return p.With(own)
}

// listenerPort gives the port to which a patch of filters is confined, or "".
func (p *Patch) listenerPort() string {
	if p.Port() == 0 || !strings.HasSuffix(p.ApplyTo(), "_FILTER") {
		return ""
	}
	return strconv.Itoa(p.Port())
}

// valueName is the canonical name of the filter in the value.
func (p *Patch) valueName() string {
	return envoy.Canonical(p.Message(), node.Text(p.Value(), "name"))
}

// effect is the same for two patches that put a filter of one name and type in one place, whatever their priority.
func (p *Patch) effect() string { return p.effectWith(p.Match()) }

func (p *Patch) effectOnAnyPort() string {
	rest := node.Detach(p.Match())
	envoy.Delete(envoy.Get(rest, "listener"), "port_number")
	return p.effectWith(rest)
}

func (p *Patch) effectWith(matched *node.Node) string {
	return fmt.Sprintln(p.Conditions, p.Attachment.Namespace, p.ApplyTo(), p.Operation(), node.JSON(matched),
		node.Text(p.Value(), "name"), p.Config().Name)
}

// crowds holds further conditions for the patches that others like them can stand for.
type crowds map[*Patch]match.Labels

func (c crowds) confine(p *Patch, key, value string) {
	lazy.Entry(c, p, func() match.Labels { return match.Labels{} })[key] = value
}

// bearer is the patches of one EnvoyFilter that put in an anchor or take one out.
type bearer struct {
	*Filter
	patches []*Patch
	effect  string
}

// readCrowds takes the number of patches that name each anchor.
func readCrowds(patches []*Patch, users map[string]int) crowds {
	bearing := lists.Filter(patches, func(p *Patch) bool { return p.displaces() || users[p.valueName()] > 0 })
	c, alike := crowds{}, map[string]int{}
	var bearers []bearer
	for _, own := range lists.GroupBy(bearing, func(p *Patch) *Filter { return p.Filter }) {
		b := bearer{own[0].Filter, own, fmt.Sprint(lists.Map(own, (*Patch).effect))}
		key := fmt.Sprint(b.Priority, b.effect)
		if alike[key]++; alike[key] <= mostAlike {
			bearers = append(bearers, b)
			continue
		}
		for _, p := range own {
			c.confine(p, ownKey, p.Resource.String())
		}
	}
	c.thinPorts(lists.FlatMap(bearers, func(b bearer) []*Patch { return b.patches }))
	c.thinPriorities(bearers, patches)
	return c
}

// thinPorts is for patches that differ in their port. None changes the chain of another port, and one shows that the filter is elsewhere.
func (c crowds) thinPorts(patches []*Patch) {
	onPorts := lists.Filter(patches, func(p *Patch) bool { return p.listenerPort() != "" })
	for _, alike := range lists.GroupBy(onPorts, (*Patch).effectOnAnyPort) {
		if len(alike) <= mostAlike {
			continue
		}
		for _, p := range alike[1:] {
			c.confine(p, portKey, p.listenerPort())
		}
	}
}

// thinPriorities is for EnvoyFilters that do the same one after another, while no other changes a filter that they name.
// The first and the last few of such a run stand for it.
func (c crowds) thinPriorities(bearers []bearer, all []*Patch) {
	// A REPLACE takes out one filter of its name, so it matters how many there are.
	replacing := lists.Filter(all, func(p *Patch) bool { return p.Operation() == "REPLACE" && p.displaces() })
	counted := lists.Set(lists.Map(replacing, (*Patch).CanonicalAnchor))
	slices.SortStableFunc(bearers, func(a, b bearer) int { return cmp.Compare(a.Priority, b.Priority) })
	runs, changedBy, turns := map[string][]bearer{}, map[string]string{}, map[string]int{}
	for _, b := range bearers {
		var names []string
		for _, p := range b.patches {
			changed := p.valueName()
			if p.displaces() {
				changed = p.CanonicalAnchor()
			}
			for _, name := range []string{changed, p.valueName()} {
				if name != "" && changedBy[name] != b.effect {
					changedBy[name] = b.effect
					turns[name]++
				}
			}
			names = append(names, p.CanonicalAnchor(), p.valueName())
		}
		if !slices.ContainsFunc(names, func(name string) bool { return counted[name] }) {
			run := fmt.Sprint(b.effect, lists.Map(names, func(name string) int { return turns[name] }))
			runs[run] = append(runs[run], b)
		}
	}
	for _, run := range runs {
		for i := mostAlike / 2; i < len(run)-mostAlike/2; i++ {
			for _, p := range run[i].patches {
				c.confine(p, priorityKey, strconv.Itoa(p.Priority))
			}
		}
	}
}
