package engine

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/source/unit"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// Description is what "meshpatch describe" prints.
type Description struct {
	Clusters []*ClusterDescription `json:"clusters"`
}

// ClusterDescription has no name for the units that nothing places.
type ClusterDescription struct {
	Name string `json:"name"`
	// Given is the version that .meshpatch.yaml gives the cluster, which wins over that of its installs.
	Given    string               `json:"givenVersion,omitempty"`
	Istio    []InstallDescription `json:"istio"`
	Charts   []ChartDescription   `json:"charts"`
	Gateways []GatewayDescription `json:"gateways"`
	Units    []UnitDescription    `json:"units"`
}

// Declaration is the place that says so.
type Declaration struct {
	// From is the kind of the resource, or the tool that installs the chart.
	From string `json:"from"`
	File string `json:"file"`
	Line int    `json:"line,omitempty"`
}

const fromChart = "chart"

// InstallDescription is one revision of Istio. An unknown version is "".
type InstallDescription struct {
	Version string `json:"version"`
	// Range is the chart's version as it was written, if that is a range.
	Range         string   `json:"range,omitempty"`
	Revision      string   `json:"revision"`
	Tags          []string `json:"tags,omitempty"`
	Namespace     string   `json:"namespace"`
	RootNamespace string   `json:"rootNamespace"`
	ClusterDomain string   `json:"clusterDomain"`
	Profile       string   `json:"profile,omitempty"`
	Providers     []string `json:"extensionProviders,omitempty"`
	// Assumed is true if nothing deploys the install to this cluster.
	Assumed bool `json:"assumed,omitempty"`
	Declaration
}

// ChartDescription is a release of one of Istio's charts.
type ChartDescription struct {
	Chart     string `json:"chart"`
	Version   string `json:"version"`
	Release   string `json:"release"`
	Namespace string `json:"namespace"`
	// Missing names the sources of values that the input lacks.
	Missing []string `json:"missing,omitempty"`
	Declaration
}

// GatewayDescription is one gateway, under the name of its Service or its Gateway API Gateway.
type GatewayDescription struct {
	Name      string            `json:"name"`
	Namespace string            `json:"namespace"`
	Role      gateway.Role      `json:"role"`
	Selector  map[string]string `json:"selector"`
	Declaration
}

// UnitDescription is one unit. Reason says why it is partial or failed.
type UnitDescription struct {
	Path   string     `json:"path"`
	State  unit.State `json:"state"`
	Reason string     `json:"reason,omitempty"`
}

// Describe tells what each cluster runs, as the checks and functions see it.
func (t *Tree) Describe() (Description, error) {
	description := Description{Clusters: []*ClusterDescription{}}
	for _, parts := range lists.GroupBy(t.Parts(), func(part Part) string { return part.Cluster }) {
		units := lists.FlatMap(parts, func(part Part) []*unit.Unit { return part.Units })
		d := &ClusterDescription{
			Name: parts[0].Cluster, Given: parts[0].group.cluster.Istio, Units: lists.Map(units, t.describeUnit),
			Istio: []InstallDescription{}, Charts: []ChartDescription{}, Gateways: []GatewayDescription{},
		}
		for _, part := range parts {
			in, err := t.InputOf(part)
			if err == nil {
				d.add(in.Mesh(mesh.Given{}))
				err = unit.AtSource(t.Units, in.Err())
			}
			if err != nil {
				return description, err
			}
		}
		description.Clusters = append(description.Clusters, d)
	}
	return description, nil
}

func (d *ClusterDescription) add(m *mesh.Mesh) {
	for _, in := range m.Installs() {
		described := describeInstall(m, in)
		if holder := in.Resource.Source().Unit; holder != "" {
			described.Assumed = !slices.ContainsFunc(d.Units, func(u UnitDescription) bool { return u.Path == holder })
		}
		i := slices.IndexFunc(d.Istio, func(other InstallDescription) bool {
			return other.Revision == in.Revision && other.Version == in.Version && other.Namespace == in.Namespace
		})
		if i < 0 {
			d.Istio = append(d.Istio, described)
		} else if in.Chart != nil && d.Istio[i].From == fromChart {
			d.Istio[i] = described
		}
	}
	for _, c := range m.Charts() {
		r := c.Release
		described := ChartDescription{string(c.Name), cmp.Or(c.Version, r.Version), r.Name, c.Namespace, r.Missing, declarationOfChart(c)}
		d.Charts = addOnce(d.Charts, described, func(other ChartDescription) bool {
			return other.Declaration == described.Declaration && other.Chart == described.Chart && other.Release == r.Name && other.Version == described.Version
		})
	}
	for _, g := range m.Gateways() {
		described := GatewayDescription{g.Name, g.Namespace, g.Role, g.Selector, declarationOf(g.Resource)}
		if g.Shape == gateway.GatewayAPI {
			described.Name = g.Resource.Name()
		}
		d.Gateways = addOnce(d.Gateways, described, func(other GatewayDescription) bool {
			return other.Name == described.Name && other.Namespace == g.Namespace
		})
	}
}

// addOnce is for the parts of a cluster, which share their context.
func addOnce[T any](list []T, item T, isSame func(T) bool) []T {
	if slices.ContainsFunc(list, isSame) {
		return list
	}
	return append(list, item)
}

func describeInstall(m *mesh.Mesh, in *install.Install) InstallDescription {
	d := InstallDescription{
		Version: in.Version, Revision: in.Revision, Tags: m.TagsOf(in.Revision), Namespace: in.Namespace, RootNamespace: in.RootNamespace,
		ClusterDomain: cmp.Or(in.Domain, install.DefaultDomain), Profile: in.Profile, Declaration: declarationOf(in.Resource),
	}
	if in.Chart != nil {
		d.Declaration = declarationOfChart(in.Chart)
		if in.Chart.IsRange() {
			d.Range = in.Chart.Release.Version
		}
	}
	for _, config := range m.Configs() {
		if config.Revision == in.Revision {
			d.Providers = config.ProviderNames()
		}
	}
	return d
}

func declarationOf(r *manifest.Resource) Declaration {
	from := r.Kind()
	if r.Implied() != nil {
		from = fromChart
	}
	origin := r.Home()
	return Declaration{from, origin.Path, origin.Line}
}

func declarationOfChart(c *install.Chart) Declaration {
	origin := c.Origin()
	return Declaration{string(c.Release.Deployer), origin.Path, origin.Line}
}

func (t *Tree) describeUnit(u *unit.Unit) UnitDescription {
	d := UnitDescription{Path: cmp.Or(u.Name, strings.Join(t.Paths, ", ")), State: u.State(), Reason: u.Gap()}
	if u.Err != nil {
		d.Reason = secret.Hide(u.Err.Error())
	}
	return d
}
