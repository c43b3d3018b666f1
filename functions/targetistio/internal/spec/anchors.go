package spec

import (
	"strings"

	"meshpatch.dev/meshpatch/functions/targetistio/internal/rewrite"
	"meshpatch.dev/meshpatch/internal/envoy"
	"meshpatch.dev/meshpatch/internal/envoyfilter"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/istio"
	"meshpatch.dev/meshpatch/internal/node"
	"meshpatch.dev/meshpatch/internal/spell"
)

var anchorUnmatched = rewrite.Declare(istio.Always, fn.Rule{
	Code: "anchor-unmatched", Severity: fn.Warning,
	Summary: "The patch is skipped: the filter that it matches is not in the chain.",
	Effect:  "Unless that filter comes from outside the input, istiod skips the patch and reports no error.",
	Advice:  "Correct the name, or add the EnvoyFilter that inserts the filter to the input.",
})

var afterRouter = rewrite.Declare(istio.Always, fn.Rule{
	Code: "filter-after-router", Severity: fn.Error,
	Summary:  "Envoy rejects the listener: an HTTP filter comes after the router.",
	Effect:   "The router has to be last. The proxy keeps its old listener, and a new proxy gets none.",
	Advice:   "Use `INSERT_BEFORE` with the subFilter `envoy.filters.http.router`.",
	Symptoms: []string{`terminal filter named \S+ of type \S+ must be the last filter`, `non-terminal filter named \S+ of type \S+ is the last filter`},
})

func checkAnchors(j *rewrite.Job) {
	anchors := j.EnvoyFilters.Anchors()
	for _, p := range j.Patches() {
		switch anchor := p.Anchor(); {
		case anchors.AfterRouter(p.Patch):
			if !j.Explained[envoy.Get(p.Node, "patch", "filter_class")] {
				p.Report(afterRouter, node.Get(p.Node, "patch", "operation"), "%s puts this filter after the router, and Envoy rejects that; "+
					"use INSERT_BEFORE with the subFilter %s", p.Operation(), envoy.Router)
			}
		case anchor == nil && strings.HasSuffix(p.ApplyTo(), "_FILTER") && (p.Operation() == "REPLACE" || p.Operation() == "REMOVE"):
			p.Report(anchorUnmatched, p.Node, "%s does nothing without a match on the filter's name; add one", p.Operation())
		case node.Text(anchor) == "" || p.Operation() == "ADD" || p.Operation() == "INSERT_FIRST" || p.Operation() == "REMOVE":
		case !anchors.FromIstio(p.Patch):
			checkAnchor(p, anchors)
		}
	}
}

func checkAnchor(p rewrite.Patch, anchors *envoyfilter.Anchors) {
	anchor := p.Anchor()
	switch inserts, tooLate := anchors.InsertedBy(p.Patch); {
	case len(inserts) == 0 && anchor.Value == envoy.IstioAuthn:
		p.Report(rewrite.AuthnGone, anchor, "Istio %s has no filter %s, so this patch would be skipped; anchor on %s, or insert before the router",
			p.On(rewrite.AuthnGone), envoy.IstioAuthn, envoy.JWTFilter)
	case len(inserts) == 0:
		p.Report(anchorUnmatched, anchor, "neither Istio nor the input gives the workload a filter named %s, so this patch would be skipped%s",
			anchor.Value, spell.Hint(anchor.Value, []string{envoy.Router, envoy.ConnectionManager, envoy.TCPProxy}))
	case tooLate:
		p.Report(anchorUnmatched, anchor, "%s is inserted only later, at %s, so this patch would be skipped; put it after that one",
			anchor.Value, rewrite.Where(inserts[0], inserts[0].Node))
	}
}
