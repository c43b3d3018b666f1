package replaceenvoyfilters

import (
	"fmt"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/proxy/envoyfilter"
)

var supportedAPI = rules.Add(fn.Rule{
	Code: "envoyfilter-has-api", Severity: fn.Info, Unfixed: fn.Info,
	Summary: "Istio has an API of its own for what this EnvoyFilter does.",
	Effect:  "The patch depends on Envoy's internals, so any upgrade may break it.",
	Advice:  "See what `meshpatch run replace-envoy-filters -f DIR --diff` can replace, and rewrite the rest by hand.",
})

func check(pass *fn.Pass, options fn.CheckOptions) {
	_, known := pass.Mesh.Minors()
	minors := pass.Mesh.MinorsOrNewest()
	filters := envoyfilter.Read(pass.Mesh, minors)
	for _, f := range filters.Filters {
		if !pass.Mesh.InInput(f.Resource) || writtenByAnother(f.Resource) != "" {
			continue
		}
		seen := map[*purpose]bool{nil: true, addedCluster: len(f.Patches) > 1}
		for _, p := range f.Patches {
			if job := purposeOf(p, minors); !seen[job] {
				seen[job] = true
				if finding := reportSupported(pass, p, job, minors); known && job.converts() && minors.Within(job.on) {
					finding.TryWith(&Config{Version: options.Istio})
				}
			}
		}
	}
}

func reportSupported(pass *fn.Pass, p *envoyfilter.Patch, job *purpose, minors istio.Set) *fn.Finding {
	short, note := job.short, ""
	switch {
	case !job.converts():
		note = "; rewrite it by hand"
	case !minors.Within(job.on):
		short, note = fmt.Sprintf("%s from %s", short, job.on.First()), " from Istio "+job.on.First().String()
	}
	finding := pass.Report(supportedAPI, fn.At(p.Resource, p.Node), "%s can take the place of this %s%s", job.api, job.what, note)
	finding.SupportedAPI = short
	return finding
}
