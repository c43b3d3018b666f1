package replaceenvoyfilters

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
)

var replacementDiffers = rules.Add(fn.Rule{
	Code: "replacement-differs", Severity: fn.Warning,
	Summary: "A patch stays, because Istio's own API would behave differently on this workload.",
	Effect:  "Nothing changes. The EnvoyFilter goes on working as it does.",
	Advice:  "If the difference does no harm, add its name to `accept`. Use `targets` to accept it for this EnvoyFilter alone.",
})

var replacementRefused = rules.Add(fn.Rule{
	Code: "replacement-refused", Severity: fn.Warning,
	Summary: "A patch stays, because no replacement is sure to do the same.",
	Effect:  "Nothing changes. The EnvoyFilter goes on working as it does.",
	Advice:  "Keep the EnvoyFilter. To replace it, first remove the setting or add the resource that stands in the way.",
})

var noAPI = rules.Add(fn.Rule{
	Code: "envoyfilter-kept", Severity: fn.Info,
	Summary: "An EnvoyFilter stays, because meshpatch knows no API of Istio's for what it does.",
})

// reportKept says why each of the remaining patches stays.
func (j *job) reportKept(plans []*plan) {
	// A patch that stays for a difference of its own has not been tried in its chain. Its finding should name every difference at once.
	j.compareChains(slices.DeleteFunc(slices.Clone(plans), func(p *plan) bool { return p.refusal != "" || len(p.inChain) > 0 }))
	explained, mentioned := map[*envoyfilter.Patch]bool{}, map[*envoyfilter.Filter]bool{}
	for _, p := range plans {
		p.reportKept()
		for _, patch := range append(p.companions, p.patch) {
			explained[patch], mentioned[patch.Filter] = true, true
		}
	}
	for _, f := range j.targets() {
		for _, patch := range f.Patches {
			if job := purposeOf(patch, j.minors); job != nil && !explained[patch] && (job != addedCluster || !mentioned[f]) {
				reportSupported(j.pass, patch, job, j.minors)
				mentioned[f] = true
			}
		}
		if !mentioned[f] {
			j.pass.Report(noAPI, fn.At(f.Resource, nil), "this EnvoyFilter stays, since meshpatch knows no API of Istio's for its patches")
		}
	}
}

func (p *plan) reportKept() {
	at := fn.At(p.patch.Resource, p.patch.Node)
	if p.refusal != "" {
		if _, inside := p.patch.Resource.Locate(p.refusedAt); inside {
			at = fn.At(p.patch.Resource, p.refusedAt)
		}
		p.pass.Report(replacementRefused, at, "the %s stays, because %s", p.purpose.what, p.refusal)
		return
	}
	if names, texts := p.described(false); len(names) > 0 {
		p.pass.Report(replacementDiffers, at, "the %s stays, because %s would behave differently:\n- %s\nTo replace it anyway, add accept=%s",
			p.purpose.what, p.purpose.api, strings.Join(texts, "\n- "), strings.Join(slices.Concat(p.config.Accept, names), ","))
	}
	if p.provider != nil && p.provider.configMissing {
		p.reportMeshConfigMissing(at)
	}
}
