// Package revisions finds what asks for a revision of Istio that is not installed, and charts whose versions do not fit together.
package revisions

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var rules fn.Rules

// Check is the entry in checks.All.
var Check = &fn.Check{
	Title:   "Revisions",
	Summary: "Find revisions that no istiod serves, and charts whose versions do not fit together",
	Page:    "installs.md",
	Topic:   fn.Install,
	Rules:   &rules,
	Run:     check,
}

var unserved = rules.Add(fn.Rule{
	Code: "revision-unserved", Severity: fn.Error,
	Summary: "A namespace, workload, Gateway or Istio resource asks for a revision that no istiod has.",
	Effect: "Pods start without a sidecar, and so without mTLS and authorization. " +
		"A Gateway is never programmed, and a policy or route is read by no istiod.",
	Advice: "Name an installed revision, or add the name to `revisionTags` in istiod's values. " +
		"`istio-injection: enabled`, and a Gateway without a label, ask for `default`. " +
		"If you set the tag with `istioctl tag set`, give `--live` the cluster's MutatingWebhookConfigurations.",
})

func check(pass *fn.Pass, _ fn.CheckOptions) {
	checkVersions(pass)
	// An istiod that is out of sight may have any revision, and then nothing needs to be parsed.
	if pass.Mesh.ShowsAllRevisions() {
		checkNamespaces(pass)
		checkPods(pass)
		checkGateways(pass)
		checkConfig(pass)
	}
}

func label(r *manifest.Resource, key string) *node.Node {
	return node.Get(r.Root(), "metadata", "labels", key)
}

func report(pass *fn.Pass, at fn.Place, harm, name string) {
	installed := pass.Mesh.Revisions()
	remedy := fmt.Sprintf("name one of them, or add %s to revisionTags in istiod's values", name)
	pass.Report(unserved, at, "%s, because no istiod has the revision or tag %s, only %s; %s%s",
		harm, name, strings.Join(installed, ", "), remedy, spell.Hint(name, installed))
}

func checkNamespaces(pass *fn.Pass) {
	for _, r := range pass.Mesh.Editable(pass.Mesh.Mentioning("istio", mesh.NamespaceKind)) {
		if name, key := (workload.Namespace{Labels: r.Labels()}).Revision(); name != "" && pass.Mesh.Serves(name) == match.No {
			report(pass, fn.At(r, label(r, key)), "the pods of this namespace get no sidecar", name)
		}
	}
}

// checkPods leaves out the pods of a namespace with a label of its own, which wins.
func checkPods(pass *fn.Pass) {
	for _, w := range pass.Mesh.PodTemplates(install.RevisionLabel, install.InjectLabel) {
		ns := pass.Mesh.Namespace(w.Namespace)
		if _, key := ns.Revision(); key != "" || w.Labels[install.InjectLabel] == "false" {
			continue
		}
		if name, key := w.Revision(); name != "" && (key == install.RevisionLabel || ns.Known) && pass.Mesh.Serves(name) == match.No {
			report(pass, fn.At(w.Resource, node.Get(w.Pod, "metadata", "labels", key)), "no proxy is injected into these pods", name)
		}
	}
}

func checkGateways(pass *fn.Pass) {
	for _, r := range pass.Mesh.Editable(pass.Mesh.List(mesh.KubernetesGateway)) {
		own, ns := label(r, install.RevisionLabel), pass.Mesh.Namespace(r.Namespace())
		if !pass.Mesh.IsIstios(r) || own == nil && !ns.Known {
			continue
		}
		if name := cmp.Or(node.Text(own), ns.Labels[install.RevisionLabel]); pass.Mesh.DeploysGateways(name) == match.No {
			report(pass, fn.At(r, own), "this Gateway is never deployed", cmp.Or(name, install.DefaultRevision))
		}
	}
}

func checkConfig(pass *fn.Pass) {
	kinds := append([]mesh.Kind{mesh.VirtualService, mesh.IstioGateway, mesh.ServiceEntry}, mesh.RootKinds...)
	for _, r := range pass.Mesh.Editable(pass.Mesh.Mentioning(install.RevisionLabel, kinds...)) {
		if name := r.Labels()[install.RevisionLabel]; name != "" && pass.Mesh.Serves(name) == match.No {
			report(pass, fn.At(r, label(r, install.RevisionLabel)), "this resource has no effect", name)
		}
	}
}

var skewed = rules.Add(fn.Rule{
	Code: "chart-version-skew", Severity: fn.Warning,
	Summary: "The version of one of Istio's charts does not fit that of istiod.",
	Effect:  "Old CRDs drop the fields that they do not know. Istio tests its other components only within one minor of istiod.",
	Advice:  "Upgrade in Istio's order, one minor at a time: `base`, `istiod`, `cni`, `ztunnel`, then the gateways.",
})

func checkVersions(pass *fn.Pass) {
	istiods := lists.Map(pass.Mesh.Installs(), func(in *install.Install) istio.Minor { return istio.MinorIn(in.Version) })
	if len(istiods) == 0 || slices.Contains(istiods, 0) {
		return
	}
	for _, c := range pass.Mesh.Charts() {
		skew, bounded := install.Skews[c.Name]
		own := istio.MinorIn(c.Version)
		if !bounded || own == 0 {
			continue
		}
		// A component goes with any one revision, and the CRDs have to serve them all.
		against := istiods
		if skew.Shared {
			against = []istio.Minor{slices.Max(istiods)}
		}
		if !slices.ContainsFunc(against, func(istiod istio.Minor) bool { return skew.Admits(own, istiod) }) {
			pass.Report(skewed, fn.AtVersion(c.Release),
				"%s: the chart %s is at %s, and istiod at %s; give it istiod's version", skew.Harm, c.Name, c.Version, slices.Max(against))
		}
	}
}
