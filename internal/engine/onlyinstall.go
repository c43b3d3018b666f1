package engine

import (
	"fmt"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/source/tree"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// onlyInstall is the one Istio that a repository declares, in however many units. It is empty if there is none, or several.
type onlyInstall struct {
	resources []*manifest.Resource
	charts    []*install.Chart
	// gateways holds the resources of those that are installed with it.
	gateways []*manifest.Resource
	// rivals names two installs whose versions differ.
	rivals string
}

func (t *Tree) findOnlyInstall() onlyInstall {
	var first *install.Install
	var view *mesh.Mesh
	var holder *unit.Unit
	holders := map[*unit.Unit]*mesh.Mesh{}
	for _, u := range t.Units {
		if u.Set == nil {
			continue
		}
		own := mesh.New(mesh.Sources{Input: u.Set, Charts: t.charts[u]})
		for _, in := range own.Installs() {
			if first != nil && in.Version != first.Version && in.Version != "" && first.Version != "" {
				return onlyInstall{rivals: fmt.Sprintf("Istio %s in %s and %s in %s",
					first.Version, first.Resource.Home().Path, in.Version, in.Resource.Home().Path)}
			}
			if first != nil && (!in.Is(first) || in.Version != first.Version) {
				return onlyInstall{}
			}
			if first == nil || in.Rendered() && !first.Rendered() {
				first, view, holder = in, own, u
			}
			holders[u] = own
		}
	}
	if first == nil {
		return onlyInstall{}
	}
	only := onlyInstall{resources: []*manifest.Resource{first.Resource}}
	if !first.Rendered() {
		only.resources = nil
		for _, o := range view.Operators() {
			only.resources = append(only.resources, o.Files...)
		}
	}
	for _, g := range view.Gateways() {
		if g.Shape != gateway.GatewayAPI {
			only.gateways = append(only.gateways, g.Resource, g.Pods().Resource)
		}
	}
	// Its settings count only if the units that may be deployed agree on them. An edit needs one place for them.
	isCheck, copies := t.Mode == tree.Check, 0
	sameConfig := func(a, b *install.Config) bool {
		// An IstioOperator is often kept beside what it rendered, which has the defaults too.
		if a.Source == nil && b.Source != nil && isCheck {
			return a.RootNamespace() == b.RootNamespace() && slices.Equal(a.ProviderNames(), b.ProviderNames())
		}
		return node.Equal(a.Resource.Root(), b.Resource.Root())
	}
	for u, own := range holders {
		mayAgree := u.Err == nil && len(own.Configs()) > 0 && (first.Chart == nil || isCheck)
		agrees := u == holder || mayAgree && slices.EqualFunc(own.Configs(), view.Configs(), sameConfig)
		isSample := u.Apart && u.Err == nil
		if holder.Apart || !isSample && !agrees {
			return only
		}
		if !isSample {
			copies++
		}
	}
	for _, config := range view.Configs() {
		only.resources = append(only.resources, config.Resource)
	}
	only.resources = append(only.resources, view.Mentioning(install.InjectorSuffix, mesh.MutatingWebhooks)...)
	if first.Chart != nil && copies == 1 {
		only.charts = append(only.charts, first.Chart)
	}
	return only
}

// hasLentGateways reports whether a group's input has its gateways from lendTo.
func (only onlyInstall) hasLentGateways(in fn.Input, g group) bool {
	return len(only.gateways) > 0 && in.Context != g.context && slices.Contains(in.Context.All(), only.gateways[0])
}

// lendTo adds the install to the context of an input that sees none.
func (only onlyInstall) lendTo(in *fn.Input) {
	own := in.Mesh(mesh.Given{})
	in.Rivals = only.rivals
	if len(only.resources) == 0 || len(own.Installs()) > 0 {
		return
	}
	in.Context = viewOf(in.Context.All(), only.resources)
	if len(only.gateways) > 0 && len(own.Gateways()) == 0 {
		in.Context = viewOf(in.Context.All(), only.gateways)
	}
	in.Charts = lists.AppendNew(in.Charts, only.charts...)
}
