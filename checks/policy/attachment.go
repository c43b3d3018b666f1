package policy

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/policy"
	"meshpatch.dev/meshpatch/internal/yaml/fieldtype"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var unattached = rules.Add(fn.Rule{
	Code: "policy-unattached", Severity: fn.Error, Verdict: fn.NotApplied,
	Summary: "A security policy protects nothing, because it attaches to no proxy.",
	Effect:  "Istio accepts it and reports no error. Requests reach the workload as if the policy were not there.",
	Advice: "Select by the labels of the pod template, from the workload's own namespace or the root namespace. " +
		"Name a Gateway API Gateway, or a Service with a waypoint, in `targetRefs` from its own namespace.",
	Symptoms: []string{
		`\bIST01(27|73)\b`, `No matching workloads for this resource`,
		`(authorization ?policy|requestauthentication|peerauthentication).*(not (being )?(applied|working|work|enforced)|no effect|does nothing)`,
	},
})

var mayBeUnattached = unattached.As(fn.Warning, "if the workload may come from outside the input")

func (c *checker) checkAttachments() {
	for _, r := range c.Mesh.Editable(c.Mesh.Select(mesh.AuthorizationPolicy, mesh.RequestAuthentication, mesh.PeerAuthentication)) {
		a := policy.AttachmentOf(c.Mesh, r)
		enforces := !policy.IsDryRun(r) && policy.ActionOf(r) != policy.Audit
		report := func(at *node.Node, miss policy.Miss) {
			if miss.Cause != 0 {
				c.report(either(miss.Proven && enforces, unattached, mayBeUnattached), r, at, "%s", miss.Why)
			}
		}
		for _, ref := range a.Targets {
			if !fieldtype.IsFilledInLater(node.Get(ref.Node, "name")) {
				report(ref.Node, a.WhyNot(ref))
			}
		}
		switch {
		case len(a.Targets) > 0 || a.MayBeMeshWide() || strings.Contains(a.Selector.String(), "${"):
		case mesh.KindOf(r) == mesh.PeerAuthentication && len(a.Selector) > 0 && a.InRoot == match.Yes:
			c.report(mayBeUnattached, r, a.Field(), "istiod ignores a PeerAuthentication with a selector in the root namespace, "+
				"so the pods keep the mesh's mode; move it to their namespace, or for a gateway set the mode on its servers")
		case !c.reachesAny(a):
			// Pods without a sidecar take plain text as it is, so only STRICT is lost on them.
			miss := a.WhyUnreached(c.minors.Last())
			if miss.Cause != policy.NoProxy || mesh.KindOf(r) != mesh.PeerAuthentication || strings.Contains(node.JSON(node.Get(r.Root(), "spec")), policy.Strict) {
				report(a.Field(), miss)
			}
		}
	}
}

// reachesAny counts ambient pods, whose policies go to ztunnel. It does not count pods that share no known label with the selector.
func (c *checker) reachesAny(a *policy.Attachment) bool {
	return slices.ContainsFunc(a.Candidates(), func(w *mesh.Workload) bool {
		selected := w.SelectedBy(a.Selector)
		guessed := selected != match.Yes && !w.SharesLabel(a.Selector)
		return !guessed && (a.Reaches(w).Possible() || w.Ambient.Possible() && selected.Possible())
	})
}
