package targetistio

import (
	"fmt"

	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
)

const networking = "networking.istio.io"

// rule is a kind of finding, with the targets on which it can arise.
type rule struct {
	*fn.Rule
	targets istio.Set
}

// declared holds every rule with its targets, for the docs.
var declared []rule

func declare(targets istio.Set, described fn.Rule) rule {
	declared = append(declared, rule{rules.Add(described), targets})
	return declared[len(declared)-1]
}

// job is one run of the rule table.
type job struct {
	*fn.Pass
	target  envoy.Target
	root    string
	filters []*filter
	pins    map[string]pin
	// inlined holds the patches whose default Lua script became inline_code.
	inlined index[*patch]
	// ports is filled by portClass.
	ports portClasses
	// actions is filled by routeActions.
	actions map[string][]string
	// refused holds the nodes with an error, which later rules need not explain again.
	refused  map[*node.Node]bool
	reported map[reportKey]*fn.Finding
}

type reportKey struct {
	rule    *fn.Rule
	at      *node.Node
	message string
}

// patches lists the patches that apply somewhere on the target.
func (j *job) patches() []*patch {
	var active []*patch
	for _, f := range j.filters {
		for _, p := range f.patches {
			if p.minors != 0 {
				active = append(active, p)
			}
		}
	}
	return active
}

// report records a finding at a node of the EnvoyFilter, once.
func (f *filter) report(r rule, at *node.Node, format string, args ...any) *fn.Finding {
	key := reportKey{r.Rule, at, fmt.Sprintf(format, args...)}
	if f.job.reported[key] == nil {
		f.job.reported[key] = f.job.Report(r.Rule, fn.At(f.resource, at), "%s", key.message)
		f.job.refused[at] = f.job.refused[at] || r.Severity == fn.Error
	}
	return f.job.reported[key]
}

func (f *filter) malformed(at *node.Node, format string, args ...any) {
	f.report(rule{Rule: fn.Malformed}, at, format, args...)
}

// where names a node's place for a message about another.
func (f *filter) where(n *node.Node) string { return fn.At(f.resource, n).String() }
