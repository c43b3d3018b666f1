package install

import (
	"cmp"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// ownNames are names that no other project gives a chart: Istio's own, those of its directories, and those that mirrors use.
var ownNames = map[string]settings.Chart{
	"istiod": settings.Istiod, "istio-discovery": settings.Istiod, "istiod-remote": settings.IstiodRemote, "ztunnel": settings.Ztunnel,
	"istio-base": settings.Base, "istio-cni": settings.CNI,
}

// commonNames are also those of strangers' charts, and of charts that teams write around Istio's.
var commonNames = map[string]settings.Chart{
	"base": settings.Base, "gateway": settings.Gateway, "cni": settings.CNI, "ambient": settings.Ambient,
	"istio-operator": settings.Operator,
	"istio-gateway":  settings.Gateway, "istio-ingress": settings.Ingress, "istio-egress": settings.Egress,
}

// homes are parts of the addresses at which Istio publishes, or has published, its charts.
var homes = []string{"istio-release", "istio.io/", "ghcr.io/istio/", "gcr.io/istio-testing", "github.com/istio/istio"}

// ChartOf tells which of Istio's charts a release installs. The others are releases of the same repository, which may show a mirror.
func ChartOf(r *values.Release, others []*values.Release) (settings.Chart, bool) {
	name := cmp.Or(ownNames[r.Chart], commonNames[r.Chart])
	if name == "" {
		return "", false
	}
	if r.Metadata != nil {
		// A team's own chart around Istio's may have the same name and version.
		fromIstio := slices.ContainsFunc(node.Texts(r.Metadata, "sources"), func(source string) bool { return strings.Contains(source, "github.com/istio/") })
		return name, fromIstio && len(node.Items(r.Metadata, "dependencies")) == 0
	}
	if slices.ContainsFunc(homes, func(home string) bool { return strings.Contains(r.Repository, home) }) {
		return name, true
	}
	v := readVersion(r.Version)
	switch {
	case v.foreign:
		return name, false
	case ownNames[r.Chart] != "":
		return name, true
	case v.minors == 0:
		return name, r.Repository == "" && strings.Contains(r.RepositoryName, "istio")
	}
	return name, strings.Contains(r.Repository+r.RepositoryName+r.Chart+r.Name, "istio") || slices.ContainsFunc(others, func(o *values.Release) bool {
		sameSource := o.Repository == r.Repository && (r.Repository != "" || o.RepositoryName == r.RepositoryName)
		return ownNames[o.Chart] == settings.Istiod && sameSource && readVersion(o.Version).minors.Meets(v.minors)
	})
}

// version is what a chart's version, or range of versions, says about Istio's.
type version struct {
	// text is such as "1.30.2", or "1.30" for a range that ends there. It is "" if the range has no end.
	text string
	// minors is empty if nothing is known.
	minors istio.Set
	// foreign is true if no Istio that meshpatch knows fits.
	foreign bool
}

// readVersion goes by Helm, which takes the newest release in a range.
func readVersion(written string) version {
	if exact, err := semver.StrictNewVersion(strings.TrimPrefix(written, "v")); err == nil {
		minor := istio.MinorIn(written)
		if exact.Major() != 1 || minor < istio.Oldest {
			return version{text: istio.VersionIn(written), foreign: true}
		}
		return version{text: istio.VersionIn(written), minors: istio.Only(min(minor, istio.Newest)).Set()}
	}
	constraint, err := semver.NewConstraint(written)
	if err != nil {
		return version{}
	}
	admits := func(minor istio.Minor) bool {
		const patches = 40
		for patch := range uint64(patches) {
			if constraint.Check(semver.New(1, uint64(minor), patch, "", "")) {
				return true
			}
		}
		return false
	}
	var minors istio.Set
	for _, minor := range istio.Supported.Minors() {
		if admits(minor) {
			minors |= istio.Only(minor).Set()
		}
	}
	switch {
	case minors == 0:
		return version{foreign: !admits(istio.Newest + 1)}
	case !admits(istio.Newest + 1):
		return version{text: minors.Last().String(), minors: istio.Only(minors.Last()).Set()}
	case minors.Has(istio.Oldest):
		return version{}
	}
	return version{minors: minors}
}
