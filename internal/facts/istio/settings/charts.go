package settings

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// Chart is the name under which Istio publishes a chart.
type Chart string

// Istio's charts. Ingress and Egress are the old gateway charts, and Ambient has Base, Istiod, CNI and Ztunnel as dependencies.
const (
	Base         Chart = "base"
	Istiod       Chart = "istiod"
	IstiodRemote Chart = "istiod-remote"
	Gateway      Chart = "gateway"
	Ingress      Chart = "istio-ingress"
	Egress       Chart = "istio-egress"
	CNI          Chart = "cni"
	Ztunnel      Chart = "ztunnel"
	Ambient      Chart = "ambient"
	Operator     Chart = "istio-operator"
)

// Charts lists the charts that any of the minors has.
func Charts(minors istio.Set) []Chart {
	return lists.Map(namesOn(ChartsSubject, minors), func(name string) Chart { return Chart(name) })
}

// Minors is where Istio's source has the chart.
func (c Chart) Minors() istio.Set { return minorsOf(ChartsSubject, string(c), Exists) }

// Defaults returns a new copy of the chart's default values in the minor's first release, without the key that wraps them.
func (c Chart) Defaults(minor istio.Minor) *node.Node {
	return valuesOn(DefaultsSubject+string(c), minor)
}

// Key is a key of a chart's values that its templates read, or that its defaults or schema have, in any release of a minor.
type Key struct {
	Minors istio.Set
	// Whole is where a template takes all that is below the key.
	Whole istio.Set
	// Lifted is where the key's fields count as if they were at the top, as those of pilot do in istiod's chart.
	Lifted istio.Set
	Fields map[string]*Key
}

var keysOf = table.Lazy(text, func(rows []table.Row) *Key {
	top := &Key{}
	for _, row := range rows {
		key := top
		for name := range strings.SplitSeq(row.Item, Separator) {
			key.Minors |= row.Minors
			if key.Fields == nil {
				key.Fields = map[string]*Key{}
			}
			key = lazy.Entry(key.Fields, name, func() *Key { return &Key{} })
		}
		key.Minors |= row.Minors
		switch row.Fact {
		case Whole:
			key.Whole |= row.Minors
		case Lifted:
			key.Lifted |= row.Minors
		}
	}
	return top
})

// Keys returns the top of the chart's values. It is shared, and has no fields for a chart that is not Istio's.
func (c Chart) Keys() *Key { return cmp.Or(keysOf(KeysSubject+string(c)), &Key{}) }

// Lifts returns the minors on which the chart takes the fields of a key as if they were at the top of its values.
func (c Chart) Lifts(key string) istio.Set { return cmp.Or(c.Keys().Fields[key], &Key{}).Lifted }

// Names lists the fields that any of the minors has.
func (k *Key) Names(minors istio.Set) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(k.Fields)), func(name string) bool { return !k.Fields[name].Minors.Meets(minors) })
}

// Reads returns the minors on which the chart knows a path of its values, or takes all that is below the start of it.
func (c Chart) Reads(path ...string) istio.Set {
	top := c.Keys()
	reads := top.reads(path)
	if len(path) > 1 && top.Fields[path[0]] != nil {
		lifted := top.Fields[path[0]].Lifted
		reads = reads&^lifted | c.Reads(path[1:]...)&lifted
	}
	return reads
}

func (k *Key) reads(path []string) istio.Set {
	if len(path) == 0 {
		return k.Minors
	}
	reads := k.Minors
	for _, field := range k.Fields {
		reads &^= field.Minors
	}
	reads |= k.Whole
	if field := k.Fields[path[0]]; field != nil {
		reads |= field.reads(path[1:])
	}
	return reads
}

// Profile is a set of values that every chart holds: "ambient" for the value profile,
// "compatibility-version-1.24" for compatibilityVersion, or "platform-gke" for platform.
type Profile string

// The starts of the names of profiles that are not chosen by the value profile.
const (
	CompatibilityPrefix = "compatibility-version-"
	PlatformPrefix      = "platform-"
)

// Profiles lists the names of those that any of the minors has.
func Profiles(minors istio.Set) []string { return namesOn(ProfilesSubject, minors) }

// Minors is where some release has the profile.
func (p Profile) Minors() istio.Set { return minorsOf(ProfilesSubject, string(p), Exists) }

// Values returns a new copy of what the profile sets, as of the minor's last release.
func (p Profile) Values(minor istio.Minor) *node.Node {
	return valuesOn(ProfileSubject+string(p), minor)
}

// OperatorProfile is what spec.profile of an IstioOperator names. istioctl lays it over "default".
type OperatorProfile string

// OperatorProfiles lists the names of those that any of the minors has.
func OperatorProfiles(minors istio.Set) []string { return namesOn(OperatorProfilesSubject, minors) }

// Minors is where some release has the profile.
func (p OperatorProfile) Minors() istio.Set {
	return minorsOf(OperatorProfilesSubject, string(p), Exists)
}

// Spec returns a new copy of the profile's spec, without hub and tag, which a release fills in.
func (p OperatorProfile) Spec(minor istio.Minor) *node.Node {
	return valuesOn(OperatorProfileSubject+string(p), minor)
}

// The fields that istioctl takes in an IstioOperator, on any minor: operator/pkg/apis/types.go in istio/istio,
// and before 1.24 operator/v1alpha1/operator.proto in istio/api.
var (
	OperatorFields = strings.Fields(`addonComponents compatibilityVersion components defaultRevision hub installPackagePath meshConfig
		namespace profile resourceSuffix revision tag unvalidatedValues values`)
	OperatorComponents = strings.Fields(`base cni egressGateways ingressGateways istiodRemote pilot ztunnel`)
	ComponentFields    = strings.Fields(`enabled hub k8s label name namespace spec tag`)
	KubernetesFields   = strings.Fields(`affinity env hpaSpec imagePullPolicy nodeSelector overlays podAnnotations podDisruptionBudget
		priorityClassName readinessProbe replicaCount resources securityContext service serviceAnnotations strategy tolerations
		volumeMounts volumes`)
)

// SchemaRejects returns the minors whose values.schema.json, in both the first and the last release, does not allow a key at the top.
// A chart without one allows anything.
func (c Chart) SchemaRejects(key string) istio.Set {
	return minorsOf(SchemaSubject+string(c), AnyKey, Closed) &^ minorsOf(SchemaSubject+string(c), key, Exists)
}

// Schema returns the JSON types that a path takes on all the minors alike, and the values that it allows, as JSON.
// Each is nil if it takes any.
func (c Chart) Schema(minors istio.Set, path []string) (types, allowed []string) {
	item := strings.Join(path, Separator)
	rows := lists.Filter(rowsOf(SchemaSubject+string(c)), func(row table.Row) bool { return row.Item == item })
	typesText, _ := factIn(rows, TypePrefix, minors)
	allowedText, _ := factIn(rows, DefaultPrefix, minors)
	var list []json.RawMessage
	// Without its fact, each stays nil.
	_ = json.Unmarshal([]byte(typesText), &types)
	_ = json.Unmarshal([]byte(allowedText), &list)
	return types, lists.Map(list, func(value json.RawMessage) string { return string(value) })
}
