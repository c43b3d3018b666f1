// Package changes lists what each Istio minor changed for those who upgrade: its upgrade notes, and what no note announces.
// Package upgrade finds what each does to a mesh.
package changes

import (
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
)

// FirstWithNotes is the oldest minor whose upgrade notes are listed.
const FirstWithNotes istio.Minor = 17

// Scope says who can tell whom a change affects.
type Scope int

const (
	// Some is for a change that the manifests show to apply or not.
	Some Scope = iota
	// Everyone is for one that applies to every mesh with the component.
	Everyone
	// Cluster is for one that only the cluster, or what runs beside it, can show to apply.
	Cluster
	// Nobody is for a note that gives notice, repeats another, or announces a feature that is off.
	Nobody
)

// Change is one change of Istio's.
type Change struct {
	// ID is stable. It is the tag "change" of a finding, and what "explain" and --ignore take.
	ID string
	// Minor is the release that made or announced it, or 0 for a kind of change that many releases make.
	Minor istio.Minor
	Scope Scope
	// Harm and Remedy are each a clause, without a capital or a full stop.
	Harm, Remedy string
	Source       string
	// Began is the minor that made the change, if a later one announced it.
	Began istio.Minor
	// Lasts holds the minors on which what the change breaks is a fault in itself, with or without an upgrade.
	Lasts istio.Set
	// OptOuts are the settings that keep the old behavior, for as long as Istio reads them.
	OptOuts []OptOut
	// OldChartsOptOut is true if the charts before it write the opt-out by themselves, so that their output shows no choice.
	OldChartsOptOut bool
	// Hardens is true if the opt-outs turn a security check off, so that only a person may set them.
	Hardens bool
	// Removes names the flags whose removal it announces.
	Removes []string
	// NeedsSuccessor is true if Remedy takes the place of those flags, so that deleting them is not enough.
	NeedsSuccessor bool
	// NeedsInstall is true if only the install shows whether it applies.
	NeedsInstall bool
}

// OptOut is a value of a chart.
type OptOut struct {
	Chart settings.Chart
	Keys  []string
	Value string
}

// The values of istiod's chart that hold the flags of istiod and of the proxies.
var (
	IstiodEnv = []string{"pilot", "env"}
	ProxyEnv  = []string{"meshConfig", "defaultConfig", "proxyMetadata"}
)

// IstiodFlag is an opt-out by an environment variable of istiod.
func IstiodFlag(name, value string) OptOut {
	return OptOut{settings.Istiod, append(slices.Clone(IstiodEnv), name), value}
}

// ProxyFlag is an opt-out by an environment variable of each proxy.
func ProxyFlag(name, value string) OptOut {
	return OptOut{settings.Istiod, append(slices.Clone(ProxyEnv), name), value}
}

func chartValue(chart settings.Chart, path, value string) OptOut {
	return OptOut{chart, strings.Split(path, "."), value}
}

// Flag returns the name of the environment variable, or "" for another value.
func (o OptOut) Flag() string {
	last := len(o.Keys) - 1
	if slices.Equal(o.Keys[:last], IstiodEnv) || slices.Equal(o.Keys[:last], ProxyEnv) {
		return o.Keys[last]
	}
	return ""
}

// Minors is where Istio reads the setting.
func (o OptOut) Minors() istio.Set {
	if flag := settings.LookupFlag(o.Flag()); o.Flag() != "" {
		return flag.Istiod | flag.Agent
	}
	return o.Chart.Reads(o.Keys...)
}

// All returns the notes, and then the changes that have none.
func All() []*Change { return slices.Concat(Notes, Unannounced) }

// Lookup returns the change with an ID, or nil.
func Lookup(id string) *Change {
	return lists.First(All(), func(c *Change) bool { return c.ID == id })
}

// IDs lists those of All.
func IDs() []string {
	return lists.Map(All(), func(c *Change) string { return c.ID })
}

// NotesOf returns the notes that an upgrade from the first minor of a range to its last passes.
func NotesOf(upgrade istio.Range) []*Change {
	return lists.Filter(Notes, func(c *Change) bool { return upgrade.First < c.Minor && c.Minor <= upgrade.Last })
}

func inIstio(tag, path string) string {
	return "https://github.com/istio/istio/blob/" + tag + "/" + path
}

func releaseNote(name string) string {
	return inIstio("1.31.0-rc.0", "releasenotes/notes/"+name+".yaml")
}

func upgradeNotes(minor istio.Minor) string {
	return "https://istio.io/latest/news/releases/" + minor.String() + ".x/announcing-" + minor.String() + "/upgrade-notes/"
}
