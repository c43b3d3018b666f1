// Package mesh is the read-only view of one deployment: its resources, installs, Istio version, workloads and policies.
// Each question about the mesh has its one answer here.
//
// Nothing is read until it is asked for. An answer is kept, so a function that has added or removed resources
// takes a fresh view with Again.
package mesh

import (
	"slices"
	"sync"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/mesh/match"
	"meshpatch.dev/meshpatch/internal/mesh/workload"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Sources is what a mesh is read from.
type Sources struct {
	Input *manifest.Set
	// Context holds the other units of a source tree that are deployed with the input, or is nil. It is read-only.
	Context *manifest.Set
	// Live is the cluster snapshot, or nil. A resource of the input or the context replaces the one of its name there.
	Live     *manifest.Set
	Coverage Coverage
	// Gaps narrows a Coverage of Partial. If it is nil, what is missing may hold anything.
	Gaps *Gaps
	// Charts holds the releases of Istio's charts that the input and the context declare. What they imply is in those sets.
	Charts []*install.Chart
	// Releases holds those that the input declares, of any chart.
	Releases []*values.Release
	Given
}

// Given is what the user has said about the mesh. It wins over what the resources show.
type Given struct {
	// Version is an Istio version or range that istio.ParseRange accepts, or "".
	Version       string
	RootNamespace string
}

// Mesh is one deployment.
type Mesh struct {
	sources Sources
	// layers holds the input first. A resource in one layer hides those of its name in the later ones.
	layers []*layer

	installs    func() []*install.Install
	gateways    func() []*gateway.Gateway
	workloads   func() *workloadIndex
	services    func() *match.Namespaced[*manifest.Resource]
	injectors   func() workload.Injectors
	controllers func() controllers
	configs     func() []*install.Config
	// answers is for Remember.
	answers map[any]any
}

// New reads nothing.
func New(sources Sources) *Mesh {
	m := &Mesh{sources: sources, answers: map[any]any{}}
	for _, set := range []*manifest.Set{sources.Input, sources.Context, sources.Live} {
		if set != nil {
			m.layers = append(m.layers, &layer{set: set, operators: sync.OnceValue(func() []*install.Operator { return install.Operators(set) })})
		}
	}
	m.installs, m.gateways = sync.OnceValue(m.readInstalls), sync.OnceValue(m.readGateways)
	m.workloads, m.services = sync.OnceValue(m.readWorkloads), sync.OnceValue(m.readServices)
	m.injectors, m.configs = sync.OnceValue(m.readInjectors), sync.OnceValue(m.readConfigs)
	m.controllers = sync.OnceValue(m.readControllers)
	return m
}

// Remember reads an answer once for each view. The question's type tells it from those that others ask.
func Remember[Question comparable, Answer any](m *Mesh, question Question, read func() Answer) Answer {
	answer, known := m.answers[question].(Answer)
	if !known {
		answer = read()
		m.answers[question] = answer
	}
	return answer
}

// Of returns the mesh of one set alone.
func Of(set *manifest.Set) *Mesh { return New(Sources{Input: set}) }

// Again returns a view that has forgotten its answers.
func (m *Mesh) Again() *Mesh { return New(m.sources) }

// Releases returns the Helm releases that the input declares, of any chart.
func (m *Mesh) Releases() []*values.Release { return m.sources.Releases }

// Workload is a set of pods that get the same config from istiod.
type Workload = workload.Workload

// Gateways returns every gateway of both APIs, whatever its role: those of the input, then those that only the cluster has.
func (m *Mesh) Gateways() []*gateway.Gateway { return slices.Clone(m.gateways()) }

// InputGateways returns the gateways that the input defines, which a function can edit.
func (m *Mesh) InputGateways() []*gateway.Gateway {
	return slices.DeleteFunc(m.Gateways(), func(g *gateway.Gateway) bool { return !m.InInput(g.Resource) })
}

func (m *Mesh) readGateways() []*gateway.Gateway {
	var gateways []*gateway.Gateway
	for i, l := range m.layers {
		for _, g := range gateway.Find(l.set, l.operators(), m.gatewayVersions()) {
			if !m.hidden(g.Resource, i) {
				gateways = append(gateways, g)
			}
		}
	}
	return gateways
}

// WithSnapshot returns a new view in which another set stands for the cluster.
func (m *Mesh) WithSnapshot(live *manifest.Set) *Mesh {
	sources := m.sources
	sources.Live = live
	return New(sources)
}

// On returns a new view of the same resources on another Istio.
func (m *Mesh) On(minor istio.Minor) *Mesh { return m.Across(minor.String()) }

// Across is On for a version or a range.
func (m *Mesh) Across(versions string) *Mesh {
	sources := m.sources
	sources.Version = versions
	return New(sources)
}

// DeployedGateways returns the gateways and waypoints whose Deployment and Service istiod makes.
func (m *Mesh) DeployedGateways() []*gateway.Gateway {
	resources := m.List(KubernetesGateway)
	if len(resources) == 0 {
		return nil
	}
	gateways := slices.DeleteFunc(m.Gateways(), func(g *gateway.Gateway) bool { return g.Shape != gateway.GatewayAPI })
	return append(gateways, gateway.WaypointGateways(resources, m.gatewayVersions())...)
}
