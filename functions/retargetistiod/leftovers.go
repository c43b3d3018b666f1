package retargetistiod

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var orphaned = rules.Add(fn.Rule{
	Code: "istiod-move-orphans", Severity: fn.Warning,
	Summary: "The move leaves old webhooks and cluster roles in the cluster.",
	Effect:  "An old webhook configuration calls an istiod that is gone, and blocks Istio resources or pods.",
	Advice:  "Unless your applier prunes, delete the objects with the old names after the apply.",
})

var namespaceUnprepared = rules.Add(fn.Rule{
	Code: "istiod-namespace-unprepared", Severity: fn.Warning,
	Summary: "The input does not create the namespace that istiod moves to.",
	Effect:  "The apply fails unless the namespace exists.",
	Advice:  "Add the Namespace. The old one is not renamed, since pruning it would delete the mesh's CA and whatever else it holds.",
})

var mentionLeft = rules.Add(fn.Rule{
	Code: "istiod-mention-left", Severity: fn.Warning,
	Summary: "A field still names the old istiod.",
	Effect:  "meshpatch edits only the references that Istio's charts make. This route, policy or scrape job may aim at a Service or account that is gone.",
	Advice:  "Change it by hand if it means that istiod.",
})

func (t *repair) reportLeftovers() {
	if t.reportMentions(); !t.moving() {
		return
	}
	if t.source.namespace != t.to.namespace {
		t.reportNeighbours()
	}
	namespaces := map[string]*manifest.Resource{}
	for _, r := range t.All() {
		if r.Is("", "Namespace") {
			namespaces[r.Name()] = r
		}
	}
	if old := namespaces[t.source.namespace]; old != nil && namespaces[t.to.namespace] == nil {
		t.Report(namespaceUnprepared, fn.At(old, nil), "istiod moves to namespace %s, which the input does not create; add it unless it exists", t.to.namespace)
	}
	t.reportOrphans()
}

func (t *repair) reportOrphans() {
	var commands []string
	for _, m := range t.moves {
		if m.from.namespace == "" {
			commands = append(commands, kubectl("delete", m.from))
		}
	}
	if len(commands) == 0 {
		return
	}
	advice := ""
	if t.source.namespace != t.to.namespace {
		advice = "copy its CA (Secret cacerts or istio-ca-secret) to " + t.to.namespace + " before the apply, and "
	}
	t.Report(orphaned, fn.At(t.source.resource, nil), "if %s is in the cluster, %sdelete what the move orphans after the apply:\n%s",
		t.source, advice, strings.Join(commands, "\n"))
}

var plainName = lazy.NewRegexp(`^[a-zA-Z0-9][-a-zA-Z0-9.:]*$`)

// kubectl returns a command that is safe to paste into a shell, whatever name a snapshot holds.
func kubectl(verb string, o object) string {
	name := o.name
	if !plainName().MatchString(name) {
		name = "-- '" + strings.ReplaceAll(name, "'", `'\''`) + "'"
	}
	return "kubectl " + verb + " " + strings.ToLower(o.kind) + " " + name
}

// reportMentions finds an old host name or principal in fields that only the user understands.
func (t *repair) reportMentions() {
	gone := maps.Clone(t.left)
	if t.moving() {
		gone[t.source.service()] = true
	}
	for _, m := range t.moves {
		if m.from.kind == "Service" || m.from.kind == serviceAccount {
			gone[service{m.from.namespace, m.from.name}] = true
		}
	}
	for _, old := range slices.SortedFunc(maps.Keys(gone), func(a, b service) int { return strings.Compare(a.String(), b.String()) }) {
		t.reportMentionsOf(old)
	}
}

func (t *repair) reportMentionsOf(old service) {
	forms := []string{old.name + "." + old.namespace, "ns/" + old.namespace + "/sa/" + old.name, "serviceaccount:" + old.namespace + ":" + old.name}
	mention := regexp.MustCompile(`(^|[^-\w])(` + regexp.QuoteMeta(forms[0]) + `|` + regexp.QuoteMeta(forms[1]) + `|` + regexp.QuoteMeta(forms[2]) + `)($|[^-\w])`)
	for _, r := range selectMentioning(t.Set, notCRD, forms...) {
		// kubectl rewrites its record at the next apply.
		record := node.Get(r.Root(), "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
		node.Walk(r.Root(), func(n *node.Node) {
			if n != record && strings.Contains(n.Value, old.name) && mention.MatchString(n.Value) {
				t.Report(mentionLeft, fn.At(r, n), "this still names %s, but istiod is now %s; change it if it means that control plane", old, t.to)
			}
		})
	}
}
