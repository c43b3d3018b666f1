package install

import (
	"cmp"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Istiod is that of the default revision's Deployment and Service.
const Istiod = "istiod"

// RevisionServedBy returns the revision that an istiod Service of this name serves, or "" for any other name.
func RevisionServedBy(service string) string {
	if service == Istiod {
		return DefaultRevision
	}
	revision, found := strings.CutPrefix(service, Istiod+"-")
	if !found || strings.HasPrefix(revision, "revision-tag-") || strings.HasSuffix(service, "-remote") {
		return ""
	}
	return revision
}

// FromService returns the install behind a Service, if that is an istiod's own.
func FromService(r *manifest.Resource) (*Install, bool) {
	revision := RevisionServedBy(r.Name())
	if revision == "" {
		return nil, false
	}
	labels := r.Labels()
	named := r.Name() == Revisioned(Istiod, cmp.Or(labels[RevisionLabel], revision))
	labelled := labels["app"] == Istiod || r.Name() == Istiod
	return &Install{Resource: r, Namespace: r.Namespace(), Revision: revision},
		named && labelled && node.Text(r.Peek("spec"), "type") != "ExternalName"
}
