// Package upgrade reports what Istio's changes do to the mesh, on one minor or on the way through a range of them.
package upgrade

import (
	"meshpatch.dev/meshpatch/internal/edit/upgrade"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
)

var rules fn.Rules

// Check is the entry in checks.All.
var Check = &fn.Check{
	Title:   "Upgrade",
	Summary: "Find what an upgrade of Istio does to the mesh (check only)",
	Page:    "upgrades.md",
	Topic:   fn.Upgrade,
	Rules:   &rules,
	Run:     check,

	NextStep: "meshpatch check --istio VERSION -f DIR",
}

const aboutChanges = "`meshpatch explain CHANGE` gives a change's source, and `--ignore CHANGE` accepts it."

var breaks = rules.Add(fn.Rule{
	Code: "upgrade-breaks", Severity: fn.Error,
	Summary: "A change in Istio breaks this: auth, traffic or telemetry is lost, or the install fails.",
	Advice:  "Make the change that each message names. `meshpatch run upgrade-istio` makes those that need no decision. " + aboutChanges,
	Symptoms: []string{
		`unknown compatibility version`, `Setting with \.default prefix found`, `header name \S+ is not a valid header name`,
		`chart "?istiod-remote"?.*not found`, `Duplicate value: \\?"istio-proxy`,
	},
})

// breaksFixably is breaks, where UpgradeIstio has a remedy.
var breaksFixably = breaks.With(fn.Fixable)

var changesBehavior = rules.Add(fn.Rule{
	Code: "upgrade-changes-behavior", Severity: fn.Warning, Verdict: fn.Changes,
	Summary:  "A change in Istio makes this behave differently.",
	Advice:   "Make sure that you want the new behavior. " + aboutChanges,
	Symptoms: []string{`CustomResourceDefinition \\?"\S+\.istio\.io.*cannot be imported into the current release`},
})

var changesDefault = rules.Add(fn.Rule{
	Code: "upgrade-changes-default", Severity: fn.Info, Unfixed: fn.Info,
	Summary: "The upgrade changes this for everyone.",
	Effect:  "It needs nothing from most meshes.",
	Advice:  "Where the message names an opt-out, `meshpatch run upgrade-istio` sets it. " + aboutChanges,
})

var needsCluster = rules.Add(fn.Rule{
	Code: "upgrade-needs-cluster", Severity: fn.Info, Unfixed: fn.Info,
	Summary: "Only the cluster, or what runs beside it, can tell whether this change affects you.",
	Effect:  "The manifests do not show it.",
	Advice:  "Look for what the message names before you upgrade. " + aboutChanges,
})

var mayBreak = rules.Add(fn.Rule{
	Code: "upgrade-may-break", Severity: fn.Warning, Verdict: fn.NotChecked,
	Summary: "A change in Istio breaks this, unless something outside the input prevents it.",
	Advice:  "Look at what the message names, or give it to `check` with `--live`. " + aboutChanges,
})

var locationRetired = rules.Add(fn.Rule{
	Code: "location-retired", Severity: fn.Error, Topic: fn.Install,
	Summary: "Charts or images come from a location that Istio has retired.",
	Effect:  "Every version is deleted from there in December 2026, after which no new pod or release starts. Istio 1.31 was never there.",
	Advice:  "Use the location that the message names. It has every version.",
	Source:  "https://istio.io/latest/blog/2026/retirement-of-gcp/",
	Symptoms: []string{
		`(gcr\.io/istio-release|registry\.istio\.io/release|istio-release\.storage\.googleapis\.com).*(not found|denied|40[34]|manifest unknown)`,
	},
})

var operatorGone = rules.Add(fn.Rule{
	Code: "operator-gone", Severity: fn.Warning, Verdict: fn.NotChecked,
	Summary: "From Istio 1.24 nothing in the cluster acts on an IstioOperator.",
	Effect:  "Applying it installs and changes nothing. Only istioctl still reads it.",
	Advice: "Install with Helm, or with `istioctl install -f`. " +
		"Mark a file that is only for istioctl with the annotation `config.kubernetes.io/local-config: \"true\"`.",
})

var hubRetired = locationRetired.As(fn.Warning, "for a chart's default hub").With(fn.Fixable)

func check(pass *fn.Pass, options fn.CheckOptions) {
	var from, to istio.Minor
	if minors, known := pass.Mesh.Minors(); known {
		from, to = min(minors.First(), istio.Newest), min(minors.Last(), istio.Newest)
	}
	// Two revisions side by side are no upgrade of the older one's settings.
	if options.Istio == "" {
		from = to
	}
	impacts := upgrade.Find(pass.Mesh, from, to, upgrade.Staying{})
	broken := map[fn.Place]bool{}
	for _, impact := range impacts {
		broken[impact.Place] = broken[impact.Place] || impact.Severity == fn.Error && impact.Setting != ""
	}
	for _, impact := range impacts {
		if impact.Severity == fn.Warning && impact.Setting != "" && broken[impact.Place] && len(impact.Edits) > 0 {
			continue // The error says what follows when this setting is no longer read.
		}
		finding := pass.Report(ruleFor(impact), impact.Place, "%s", impact.Message)
		finding.IstioChange, finding.Setting, finding.Minors = impact.Change.ID, impact.Setting, impact.Minors
		if finding.Minors.Has(istio.Newest) {
			finding.Minors |= istio.From(istio.Newest)
		}
		// The fix runs at the installed version, and does not see --istio.
		if impact.Change.ID == upgrade.RetiredLocations && (!impact.Supposed || options.Istio == "") {
			pass.FixBy(finding, "UpgradeIstio")
		}
	}
}

func ruleFor(impact *upgrade.Impact) *fn.Rule {
	isLocation := impact.Change.ID == upgrade.RetiredLocations
	switch {
	case isLocation && impact.Severity == fn.Error:
		return locationRetired
	case isLocation:
		return hubRetired
	case impact.Change.ID == upgrade.InClusterOperator:
		return operatorGone
	case impact.Severity == fn.Error && len(impact.Edits)+len(impact.Pins) > 0:
		return breaksFixably
	case impact.Severity == fn.Error:
		return breaks
	case impact.Severity == fn.Warning && impact.Undecided:
		return mayBreak
	case impact.Severity == fn.Warning:
		return changesBehavior
	case impact.Undecided:
		return needsCluster
	default:
		return changesDefault
	}
}
