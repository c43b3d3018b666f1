package mesh

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// The kinds of webhook configurations.
var (
	MutatingWebhooks   = Kind{"admissionregistration.k8s.io", "MutatingWebhookConfiguration"}
	ValidatingWebhooks = Kind{"admissionregistration.k8s.io", "ValidatingWebhookConfiguration"}
)

// TagsOf returns the revision tags that point at a revision.
func (m *Mesh) TagsOf(revision string) []string {
	var tags []string
	for _, r := range m.Mentioning(install.TagLabel, MutatingWebhooks, ServiceKind) {
		if labels := r.Labels(); labels[install.TagLabel] != "" && labels[install.RevisionLabel] == revision {
			tags = append(tags, labels[install.TagLabel])
		}
	}
	return lists.Distinct(tags)
}

// Revisions returns each install's revision and its tags.
func (m *Mesh) Revisions() []string {
	var names []string
	for _, in := range m.installs() {
		names = append(append(names, in.Revision), m.TagsOf(in.Revision)...)
	}
	return names
}

// InstallOf returns the install that has a revision or a tag, or nil.
func (m *Mesh) InstallOf(name string) *install.Install {
	return lists.First(m.installs(), func(in *install.Install) bool {
		return in.Revision == name || slices.Contains(m.TagsOf(in.Revision), name)
	})
}

// ShowsAllRevisions reports whether every install is known with its tags: as a release with all its values,
// or from a snapshot that lists the injectors. istioctl keeps its tags on the cluster.
func (m *Mesh) ShowsAllRevisions() bool {
	inDoubt := func(in *install.Install) bool { return in.Chart == nil || !in.Chart.ShowsRevisions() }
	return len(m.installs()) > 0 && (!slices.ContainsFunc(m.installs(), inDoubt) || m.SnapshotLists(MutatingWebhooks))
}

// Serves tells whether some istiod has a revision or a tag.
func (m *Mesh) Serves(name string) match.Answer {
	if m.InstallOf(name) != nil {
		return match.Yes
	}
	// An injector, or the Sail operator's tag, may lead to an istiod that is out of sight.
	injects := slices.ContainsFunc(m.Mentioning(install.InjectorSuffix, MutatingWebhooks), func(r *manifest.Resource) bool {
		return cmp.Or(r.Labels()[install.TagLabel], r.Labels()[install.RevisionLabel], install.DefaultRevision) == name
	})
	unfilled := strings.ContainsAny(name, "${<")
	if injects || unfilled || len(m.Named(Kind{"sailoperator.io", "IstioRevisionTag"}, "", name)) > 0 || !m.ShowsAllRevisions() {
		return match.Unknown
	}
	return match.No
}

// DeploysGateways is Serves for a Gateway API Gateway, which may name no revision.
func (m *Mesh) DeploysGateways(name string) match.Answer {
	served := m.Serves(cmp.Or(name, install.DefaultRevision))
	minors, _ := m.Minors()
	if served == match.Yes || !minors.Within(istio.GatewayNeedsRevision.Set) {
		return max(served, match.Unknown)
	}
	if name == "" && minors.Meets(istio.DefaultValidatorPicksRevision.Set) {
		validators := m.Named(ValidatingWebhooks, "", install.DefaultValidator)
		if len(validators) == 0 || m.InstallOf(validators[0].Labels()[install.RevisionLabel]) != nil {
			return match.Unknown
		}
	}
	return served
}
