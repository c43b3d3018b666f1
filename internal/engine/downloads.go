package engine

import (
	"errors"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/remote"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// absentDownloads reports the remote parts that their servers do not have, and that bear on Istio. No deployer can get them either.
func (t *Tree) absentDownloads() fn.Findings {
	var findings fn.Findings
	for _, u := range t.Units {
		for _, part := range remotesOf(u) {
			err := t.Remote.Failure(part)
			if u.Unchanged || !errors.Is(err, remote.ErrAbsent) {
				continue
			}
			if !strings.Contains(part.URL+part.Chart, "istio") && !holdsMesh(u, t.charts[u]) {
				continue
			}
			file := unrenderedSet(map[string]manifest.Source{t.placeOf(u): {Unit: u.Name, Unrendered: err.Error()}}).Unrendered()[0]
			findings = append(findings, fn.DownloadAbsent.At(fn.Place{Resource: file}, "%v", err))
		}
	}
	return findings
}

// remotesOf includes Istio's own charts, which a unit does not count as missing.
func remotesOf(u *unit.Unit) []render.Remote {
	missing := lists.Map(u.Missing, func(part build.Missing) render.Remote { return part.Remote })
	return lists.AppendNew(missing, lists.Map(u.Releases, release.RemoteOf)...)
}

// failedDownloads reports what else --download did not get.
func (t *Tree) failedDownloads(reported fn.Findings) fn.Findings {
	var findings fn.Findings
	for _, err := range t.Remote.Failures() {
		if !slices.ContainsFunc(reported, func(f *fn.Finding) bool { return f.Message == err.Error() }) {
			findings = append(findings, fn.DownloadFailed.At(fn.Place{}, "%v", err))
		}
	}
	return findings
}
