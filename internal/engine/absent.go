package engine

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// This file says what the parts that a cluster lacks could hold.

// absentPart is a chart, a base or a failed unit whose resources are unknown.
type absentPart struct {
	// namespace is where they go, or "" for anywhere.
	namespace string
	// names are those of a release and its chart, which Helm puts into the names and labels of its resources.
	names []string
	// identity is all that the repository says of it: its address, and its values.
	identity string
	// revision tells what a deployer asks for of another repository.
	revision string
}

// onlyCRDs matches the address of a file or a directory of CustomResourceDefinitions, and the name of such a chart.
var onlyCRDs = lazy.NewRegexp(`(?i)(\b|_)(crds?|customresourcedefinitions?)(\b|_)|/gateway-api/releases/download/`)

// besideCRDs matches such an address or name if it has more, as install-with-crds.yaml has.
var besideCRDs = lazy.NewRegexp(`(?i)(\b|_)((with|without|no|and)[-_]crds?|crds?[-_](and|with))(\b|_)`)

// mayAdd reports whether a missing part may have resources that matter to the mesh.
func mayAdd(part build.Missing) bool {
	if part.Kind != build.MissingRemote || part.Changes {
		return part.Kind != build.MissingSecret
	}
	return !onlyCRDs().MatchString(part.Text) || besideCRDs().MatchString(part.Text)
}

func absentPartsOf(u *unit.Unit) []absentPart {
	// A kustomization's namespace holds for all that it includes. That of a deployer is only a default.
	var namespace string
	if u.Kustomization != nil {
		namespace = u.Kustomization.Namespace
	}
	var parts []absentPart
	if u.Err != nil {
		parts = append(parts, absentPart{namespace: namespace, identity: u.Name + " " + u.Err.Error()})
	}
	for _, missing := range u.Missing {
		if !mayAdd(missing) {
			continue
		}
		before := len(parts)
		for _, r := range u.Releases {
			// The values that a remote chart lacks can add no more than the chart.
			if build.MissingChart(r) == missing || missing.Kind == build.MissingSetting && missing.Remote.Chart == r.Chart {
				parts = append(parts, absentPart{r.Namespace, []string{r.Name, r.Chart}, releaseText(r), ""})
			}
		}
		if len(parts) == before {
			parts = append(parts, absentPart{namespace: namespace, identity: missing.Text, revision: u.Revision})
		}
	}
	return parts
}

// releaseText is the same for two releases that install the same.
func releaseText(r *values.Release) string {
	text := fmt.Sprintln(r.Name, r.Namespace, r.Chart, r.Repository, r.Version, r.Missing, r.Broken, r.Rendered, r.Options)
	for _, layer := range r.Layers {
		text += node.JSON(layer.Root)
	}
	return text
}

// absentParts includes those of an ApplicationSet that does not tell its clusters.
func absentParts(units []*unit.Unit, cluster string) []absentPart {
	var parts []absentPart
	for _, u := range units {
		if u.Cluster == cluster || u.AnyCluster {
			parts = append(parts, absentPartsOf(u)...)
		}
	}
	return parts
}

func (part absentPart) reaches(namespace string) bool {
	return part.namespace == "" || namespace == "" || part.namespace == namespace
}

// isNamedLike reports whether the part is likely to give a resource that name, or its pods that value of a label.
func (part absentPart) isNamedLike(word string) bool {
	if len(part.names) == 0 {
		return strings.Contains(part.identity, word)
	}
	isIn := func(name string) bool { return name != "" && strings.Contains("-"+word+"-", "-"+name+"-") }
	return slices.ContainsFunc(part.names, isIn) || strings.Contains(part.identity, `"`+word+`"`)
}

var gatewayWords = lazy.NewRegexp(`istio|gateway|ingress|egress|mesh`)

// mayHoldGateway is false for a chart such as cert-manager's. A base does not tell.
func (part absentPart) mayHoldGateway() bool {
	isInjected := strings.Contains(part.identity, "inject.istio.io")
	return len(part.names) == 0 || isInjected || slices.ContainsFunc(part.names, gatewayWords().MatchString)
}

// gapsOf returns what a cluster may lack.
func gapsOf(units []*unit.Unit, cluster string) mesh.Gaps {
	gaps := mesh.Gaps{Namespaces: map[string]bool{}}
	for _, part := range absentParts(units, cluster) {
		gaps.Namespaces[part.namespace] = true
		gaps.Gateways = gaps.Gateways || part.mayHoldGateway()
	}
	return gaps
}
