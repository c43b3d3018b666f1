package istiod

import (
	"cmp"
	"strings"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Name is that of the default revision's Deployment and Service.
const Name = "istiod"

// RevisionServedBy returns the revision that an istiod Service of this name serves, or "" for any other name.
func RevisionServedBy(service string) string {
	if service == Name {
		return DefaultRevision
	}
	revision, found := strings.CutPrefix(service, Name+"-")
	if !found || strings.HasPrefix(revision, "revision-tag-") || strings.HasSuffix(service, "-remote") {
		return ""
	}
	return revision
}

// FromService returns the control plane behind a Service, if that is an istiod's own.
func FromService(r *manifest.Resource) (ControlPlane, bool) {
	revision := RevisionServedBy(r.Name())
	if revision == "" {
		return ControlPlane{}, false
	}
	labels := r.Labels()
	named := r.Name() == Revisioned(Name, cmp.Or(labels[RevisionLabel], revision))
	labelled := labels["app"] == Name || r.Name() == Name
	return ControlPlane{Resource: r, Namespace: r.Namespace(), Revision: revision},
		named && labelled && node.Text(r.Peek("spec"), "type") != "ExternalName"
}
