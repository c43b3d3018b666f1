package engine

import (
	"errors"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/remote"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// absences is the remote parts that their servers do not have, and that bear on Istio. No deployer can get them either.
type absences struct {
	causes   []error
	findings fn.Findings
}

func absentDownloads(t *Tree) absences {
	var all absences
	for _, u := range t.Units {
		for _, part := range remotesOf(u) {
			err := t.Remote.Failure(part)
			if u.Unchanged || !errors.Is(err, remote.ErrAbsent) {
				continue
			}
			if !strings.Contains(part.URL+part.Chart, "istio") && !holdsMesh(u, t.charts[u]) {
				continue
			}
			set := &manifest.Set{}
			set.AddSource(t.placeOf(u), manifest.Source{Unit: u.Name, Unrendered: err.Error()})
			all.causes = append(all.causes, err)
			all.findings = append(all.findings, findingAt(fn.DownloadAbsent, fn.Place{Resource: set.Unrendered()[0]}, err.Error()))
		}
	}
	return all
}

// remotesOf includes Istio's own charts, which a unit does not count as missing.
func remotesOf(u *unit.Unit) []render.Remote {
	var all []render.Remote
	for _, part := range u.Missing {
		all = append(all, part.Remote)
	}
	for _, r := range u.Releases {
		all = lists.AppendNew(all, release.RemoteOf(r))
	}
	return all
}

// failedDownloads reports what else --download did not get.
func (t *Tree) failedDownloads(reported absences) fn.Findings {
	var findings fn.Findings
	for _, err := range t.Remote.Failures() {
		if !slices.Contains(reported.causes, err) {
			findings = append(findings, &fn.Finding{Rule: fn.DownloadFailed, Severity: fn.DownloadFailed.Severity, Message: err.Error()})
		}
	}
	return findings
}
