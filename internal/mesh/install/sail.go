package install

import (
	"cmp"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Sail is the operator that installs Istio's charts from resources of its own.
const Sail values.Deployer = "the Sail operator"

const sailGroup = "sailoperator.io"

var sailCharts = map[string]settings.Chart{
	"Istio": settings.Istiod, "IstioRevision": settings.Istiod, "IstioCNI": settings.CNI, "ZTunnel": settings.Ztunnel,
}

// SailCharts returns the releases that the Sail operator makes of the set's resources:
// ComputeValues in istio-ecosystem/sail-operator's pkg/revision.
func SailCharts(set *manifest.Set) []*Chart {
	var charts []*Chart
	for _, r := range set.List(sailGroup, "Istio", "IstioRevision", "IstioCNI", "ZTunnel") {
		if node.Get(r.Root(), "metadata", "ownerReferences") != nil && r.Kind() == "IstioRevision" {
			continue // A snapshot shows the revision that the operator made of an Istio.
		}
		spec := values.Layer{Resource: r, Root: node.Get(r.Root(), "spec")}
		version := node.Text(spec.Root, "version")
		release := &values.Release{
			Deployer: Sail, Resource: r, Name: r.Name(), Chart: string(sailCharts[r.Kind()]),
			Namespace: cmp.Or(node.Text(spec.Root, "namespace"), DefaultNamespace),
			Version:   strings.Replace(version, "-latest", ".x", 1),
			Layers:    []values.Layer{sailProfile(node.Text(spec.Root, "profile")), spec.Below("values")},
		}
		if version != "" {
			release.VersionAt = values.Setting{Layer: spec, Node: node.Get(spec.Root, "version")}
		}
		if sailCharts[r.Kind()] == settings.Istiod {
			release.Layers = append(release.Layers, sailOverrides(r, release, set))
		}
		charts = append(charts, Read(release, sailCharts[r.Kind()]))
	}
	return charts
}

// sailProfile returns the chart's profile that one of the operator's own picks. Those for OpenShift add only a platform.
func sailProfile(name string) values.Layer {
	if name == "" || name == "default" || name == "openshift" {
		return values.Layer{}
	}
	return values.Layer{Root: node.Map(text("profile", strings.TrimPrefix(name, "openshift-")))}
}

// sailOverrides returns the values that the operator sets, whatever the resource says.
func sailOverrides(r *manifest.Resource, release *values.Release, set *manifest.Set) values.Layer {
	revision := r.Name()
	if node.Text(r.Root(), "spec", "updateStrategy", "type") == "RevisionBased" {
		revision += "-" + strings.ReplaceAll(node.Text(release.VersionAt.Node), ".", "-")
		if node.Text(release.VersionAt.Node) == "" {
			release.Missing = append(release.Missing, "the version that the operator names the revision after")
		}
	}
	release.Name = revision + "-istiod"
	var tags []string
	for _, tag := range set.List(sailGroup, "IstioRevisionTag") {
		if target := node.Text(tag.Root(), "spec", "targetRef", "name"); target == r.Name() || target == revision {
			tags = append(tags, tag.Name())
		}
	}
	if revision == DefaultRevision {
		revision = ""
	}
	global := nested("global", text("istioNamespace", release.Namespace))
	return values.Layer{Root: node.Map(text("revision", revision), node.Entry("revisionTags", node.Strings(tags...)), global)}
}
