package proxyconfig

import (
	"maps"
	"slices"
	"strings"

	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Renames gives the new name of some clusters.
type Renames map[string]string

// RenamedSubsets pairs each subset that only the first config sends to with one of the same labels that only the second does.
func RenamedSubsets(before, after *Config) Renames {
	byPods := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(after.Subsets)) {
		byPods[after.Subsets[name]] = append(byPods[after.Subsets[name]], name)
	}
	renames := Renames{}
	var used, uses map[string]bool
	for _, was := range slices.Sorted(maps.Keys(before.Subsets)) {
		for _, is := range byPods[before.Subsets[was]] {
			if is == was {
				continue
			}
			if used == nil {
				used, uses = before.usedClusters(), after.usedClusters()
			}
			if used[was] && !uses[was] && uses[is] && !used[is] {
				renames[was], used[is] = is, true
				break
			}
		}
	}
	return renames
}

// Apply returns a config that sends to the clusters by their new names. Each stays under its old name too, which a script may hold.
func (r Renames) Apply(config *Config) *Config {
	if len(r) == 0 || config == nil {
		return config
	}
	// Istio puts a cluster's name into the SNI of mutual TLS.
	asSNI, names := strings.NewReplacer("|", "_."), maps.Clone(r)
	for was, is := range r {
		names[asSNI.Replace(was)] = asSNI.Replace(is)
	}
	rename := func(name string) string { return names[name] }
	renamed := config.Clone()
	renamed.replaceUses(rename)
	for _, was := range slices.Sorted(maps.Keys(r)) {
		if old := Named(config.Clusters, was); old != nil {
			twin := proto.CloneOf(old)
			replaceNames(twin, rename)
			renamed.Clusters = slices.DeleteFunc(renamed.Clusters, func(c *cluster.Cluster) bool { return c.GetName() == r[was] })
			renamed.Clusters = append(renamed.Clusters, twin)
		}
	}
	return renamed
}

func (c *Config) usedClusters() map[string]bool {
	used := map[string]bool{}
	c.Clone().replaceUses(func(name string) string {
		used[name] = true
		return ""
	})
	return used
}

func (c *Config) replaceUses(replace func(string) string) {
	for _, each := range c.Listeners {
		replaceNames(each, replace)
	}
	for _, each := range c.Routes {
		replaceNames(each, replace)
	}
	for _, each := range c.Extensions {
		replaceNames(each, replace)
	}
}

var clusterFields = []protoreflect.Name{"cluster", "cluster_name", "name", "service_name", "sni"}

// replaceNames visits the fields that may name a cluster, in typed configs too. Where replace gives "", the field stays.
func replaceNames(m proto.Message, replace func(string) string) {
	// It fails only where a typed config cannot be packed again, and that one then keeps its names.
	_ = protorange.Range(m.ProtoReflect(), func(at protopath.Values) error {
		last := at.Index(-1)
		text, isText := last.Value.Interface().(string)
		if field := last.Step.FieldDescriptor(); isText && field != nil && slices.Contains(clusterFields, field.Name()) {
			if name := replace(text); name != "" {
				at.Index(-2).Value.Message().Set(field, protoreflect.ValueOfString(name))
			}
		}
		return nil
	})
}
