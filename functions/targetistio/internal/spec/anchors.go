package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/envoy"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var anchorUnmatched = rewrite.Declare(istio.Always, fn.Rule{
	Code: "anchor-unmatched", Severity: fn.Warning, Verdict: fn.NotChecked,
	Summary: "The patch is skipped: the filter that it matches is not in the chain.",
	Effect:  "Unless that filter comes from outside the input, istiod skips the patch and reports no error.",
	Advice:  "Correct the name, or add the EnvoyFilter that inserts the filter to the input.",
})

var anchorNotJudged = rewrite.Declare(istio.Always, fn.Rule{
	Code: "anchor-not-checked", Severity: fn.Warning, Verdict: fn.NotChecked,
	Summary: "Too many patches insert or remove the filter that a patch matches, so it was not checked whether istiod finds it.",
	Effect:  "If that filter is not in the chain by then, istiod skips the patch and reports no error.",
	Advice:  "Give the filters names of their own, or look at the chain with `meshpatch-lab inspect`.",
})

var anchorGone = anchorUnmatched.As(fn.Error, "if it is one of Istio's own filters, which this version does not add")

var anchorLost = notApplied(anchorUnmatched.As(fn.Warning, "if another patch takes that filter out"))

// A run only warns of these, since it is often given part of a workload's EnvoyFilters.
var (
	authSkipped      = underCheck("under `check` for an auth filter, if the input holds its workload or the patch that takes that filter out")
	anchorMisspelled = underCheck("under `check`, if the name is one letter off a filter of Istio's chains")
)

func underCheck(when string) rewrite.Rule {
	r := notApplied(anchorUnmatched.As(fn.Warning, when))
	r.UnderCheck = fn.Error
	return r
}

func notApplied(r rewrite.Rule) rewrite.Rule {
	r.Verdict = fn.NotApplied
	return r
}

// weigh raises the rule for a skipped auth filter.
func weigh(rule rewrite.Rule, p rewrite.Patch, proven bool) rewrite.Rule {
	if proven && p.AddsAuth() {
		return authSkipped
	}
	return rule
}

// holdsWorkload reports whether the input has pods that the patch reaches, and no part that could not be rendered.
func holdsWorkload(p rewrite.Patch) bool {
	return !p.Job.Mesh.IsPartial() && slices.ContainsFunc(p.Attachment.Picked(), func(w *mesh.Workload) bool {
		return w.SelectedBy(p.Attachment.Selector) == match.Yes
	})
}

func checkAnchors(j *rewrite.Job) {
	chains := j.EnvoyFilters.Chains()
	for _, p := range j.Patches() {
		checkLastFilter(p, chains)
		if p.NeedsAnchor() && !chains.CanJudge(p.Patch) {
			p.Report(anchorNotJudged, p.Anchor(), "too many patches insert or remove %s to tell whether it is in the chain", p.Anchor().Value)
		}
		if !p.NeedsAnchor() || p.Operation() == "REMOVE" {
			continue
		}
		for _, a := range chains.Anchorings(p.Patch) {
			if a.State != envoyfilter.TakenOut {
				a.Minors &^= j.Explained[p.Anchor()]
			}
			if a.IsMissing() && a.Minors != 0 {
				reportAnchor(p.Only(a.Minors), a, chains.FromIstio(p.Patch))
			}
		}
	}
}

// checkLastFilter reports a patch that leaves a terminal filter anywhere but at the end of its chain.
func checkLastFilter(p rewrite.Patch, chains *envoyfilter.Chains) {
	operation, broken := node.Get(p.Node, "patch", "operation"), chains.BreaksEnd(p.Patch)
	if broken == 0 {
		return
	}
	p = p.Only(broken)
	switch added := envoy.FilterOf(p.Config().Name); {
	case p.Explains(envoy.Get(p.Node, "patch", "filter_class")):
	case p.Operation() == "REMOVE":
		p.Report(rewrite.AfterLast, operation, "on Istio %s no router is left to end the chain, and Envoy rejects that; use REPLACE or MERGE", broken)
	case p.Operation() == "REPLACE":
		p.Report(rewrite.AfterLast, operation, "%s cannot end the chain in place of %s, and Envoy rejects that; use INSERT_BEFORE",
			cmp.Or(added, node.Text(p.Value(), "name")), p.CanonicalAnchor())
	case !p.Slot().After || envoy.IsTerminal(added):
		p.Report(rewrite.AfterLast, operation, "%s has to be last, and the chain ends with such a filter already; REPLACE that one, or MERGE into it", added)
	case p.ApplyTo() == "HTTP_FILTER":
		p.Report(rewrite.AfterLast, operation, "%s puts this filter after the router, and Envoy rejects that; use INSERT_BEFORE with the subFilter %s", p.Operation(), envoy.Router)
	default:
		p.Report(rewrite.AfterLast, operation, "%s puts this filter after the HTTP connection manager or the TCP proxy, and Envoy rejects that; "+
			"use INSERT_FIRST, or INSERT_BEFORE with that filter's name", p.Operation())
	}
}

// reportAnchor takes the patch on those minors that lack its anchor. The check of idle filters reports one that is only elsewhere.
func reportAnchor(p rewrite.Patch, a envoyfilter.Anchoring, fromIstio istio.Set) {
	anchor := p.Anchor()
	switch {
	case a.State == envoyfilter.TakenOut:
		by, what, where := a.By[0], "it", ""
		if by.CanonicalAnchor() != p.CanonicalAnchor() {
			what = "the filter that it needs, " + by.Anchor().Value + ","
		}
		if a.Partly {
			where = " where " + by.Resource.String() + " applies"
		}
		p.Report(weigh(anchorLost, p, true), anchor, "on Istio %s %s, because %s is not in the chain%s: the %s at %s takes %s out first; "+
			"put this patch before that one, or match another filter", a.Minors, skipped(p), anchor.Value, where, by.Operation(), rewrite.Where(by, by.Node), what)
	case a.State == envoyfilter.Elsewhere:
	case a.State == envoyfilter.TooLate:
		p.Report(weigh(anchorUnmatched, p, true), anchor, "%s is inserted only later, at %s, so this patch would be skipped; put it after that one",
			anchor.Value, rewrite.Where(a.By[0], a.By[0].Node))
	case a.State == envoyfilter.InsertSkipped:
		p.Report(weigh(anchorUnmatched, p, holdsWorkload(p)), anchor, "the patch at %s, which inserts %s, would be skipped, and so would this one; correct that one",
			rewrite.Where(a.By[0], a.By[0].Node), anchor.Value)
	case anchor.Value == envoy.IstioAuthn && p.ApplyTo() == "HTTP_FILTER":
		p.Report(rewrite.AuthnGone, anchor, "Istio %s has no filter %s, so this patch would be skipped; anchor on %s, or insert before the router",
			a.Minors, envoy.IstioAuthn, envoy.JWTFilter)
	// A filter of Envoy's, or one that Istio's charts once inserted, may come from an EnvoyFilter that the input lacks.
	case fromIstio != 0 && !strings.HasPrefix(anchor.Value, "envoy.") && !strings.HasPrefix(anchor.Value, "istio."):
		p.Report(anchorGone, anchor, "only Istio %s adds a filter named %s, so on %s this patch would be skipped; match another filter, such as the last of the chain",
			fromIstio&istio.From(istio.Oldest), anchor.Value, a.Minors)
	default:
		terminal := []string{envoy.Router, envoy.ConnectionManager, envoy.TCPProxy}
		rule, hint := weigh(anchorUnmatched, p, holdsWorkload(p)), spell.Hint(anchor.Value, terminal)
		if _, namespace, name, ok := istio.ParsePluginName(anchor.Value); ok && hint == "" && namespace != "envoy" && namespace != "istio" {
			hint = "; if it is the WasmPlugin " + namespace + "/" + name + ", add that to the input"
		}
		if meant, ok := lists.Find(append(terminal, envoy.JWTFilter), func(name string) bool { return spell.IsSlip(anchor.Value, name) }); ok {
			rule, hint = anchorMisspelled, fmt.Sprintf("; did you mean %q?", meant)
		}
		p.Report(rule, anchor, "neither Istio nor the input gives the workload a filter named %s, so this patch would be skipped%s", anchor.Value, hint)
	}
}
