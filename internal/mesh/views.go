package mesh

import (
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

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
