package enableiap

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/manifest"
	"meshpatch.dev/meshpatch/internal/mesh/istiod"
)

// inventory looks resources up without a scan, since check asks about every gateway in the input.
type inventory struct {
	byKind  map[kind][]*manifest.Resource
	drawers map[*filing]map[slot][]*manifest.Resource
	names   map[kind]*filing
	// live is the cluster snapshot, which may be empty.
	live *inventory
	// rootNamespaces returns the namespaces whose policies reach the whole mesh.
	rootNamespaces func() []string
}

// filing is one way to look resources up. They are filed, and so parsed, when it is first used.
type filing struct {
	kinds []kind
	// word is one that each resource of interest mentions, or "".
	word string
	keys func(*inventory, *manifest.Resource) []string
	// oneKey files a resource under its rarest key only, which is enough where all must match.
	oneKey bool
}

// slot is a key in one namespace, or in anyNamespace.
type slot struct{ namespace, key string }

const anyNamespace = "*"

func takeInventory(pass *fn.Pass) *inventory {
	live := cmp.Or(pass.Live, &manifest.Set{})
	stock := index(pass.Set)
	stock.live = index(live)
	stock.rootNamespaces = sync.OnceValue(func() []string {
		roots := map[string]bool{}
		for _, plane := range slices.Concat(istiod.Find(pass.Set), istiod.Find(live)) {
			roots[plane.RootNamespace] = true
		}
		if len(roots) == 0 {
			return []string{istiod.DefaultNamespace}
		}
		return slices.Sorted(maps.Keys(roots))
	})
	return stock
}

func index(set *manifest.Set) *inventory {
	stock := &inventory{
		byKind: map[kind][]*manifest.Resource{}, drawers: map[*filing]map[slot][]*manifest.Resource{}, names: map[kind]*filing{},
	}
	for _, r := range set.All() {
		id := r.Identity()
		k := kind{group: id.Group(), name: id.Kind}
		stock.byKind[k] = append(stock.byKind[k], r)
	}
	return stock
}

// all scans the resources of a kind for those that mention word.
func (stock *inventory) all(k kind, word string) []*manifest.Resource {
	return slices.DeleteFunc(slices.Clone(stock.byKind[kind{group: k.group, name: k.name}]), func(r *manifest.Resource) bool {
		return !r.Mentions(word) || r.LocalConfig()
	})
}

func (stock *inventory) drawer(f *filing) map[slot][]*manifest.Resource {
	if drawer, filled := stock.drawers[f]; filled {
		return drawer
	}
	drawer := map[slot][]*manifest.Resource{}
	for _, k := range f.kinds {
		for _, r := range stock.all(k, f.word) {
			namespace, keys := r.Namespace(), slices.Compact(slices.Sorted(slices.Values(f.keys(stock, r))))
			if f.oneKey && len(keys) > 1 {
				keys = []string{slices.MinFunc(keys, func(a, b string) int {
					return len(drawer[slot{namespace, a}]) - len(drawer[slot{namespace, b}])
				})}
			}
			for _, key := range keys {
				for _, s := range []slot{{namespace, key}, {anyNamespace, key}} {
					drawer[s] = append(drawer[s], r)
				}
			}
		}
	}
	stock.drawers[f] = drawer
	return drawer
}

// each yields the resources under any of the keys that may be in the namespace, or for "" in any.
func (stock *inventory) each(f *filing, namespace string, keys ...string) iter.Seq[*manifest.Resource] {
	namespaces := []string{namespace, ""}
	if namespace == "" {
		namespaces = []string{anyNamespace}
	}
	return func(yield func(*manifest.Resource) bool) {
		for _, namespace := range namespaces {
			for _, key := range keys {
				for _, r := range stock.drawer(f)[slot{namespace, key}] {
					if !yield(r) {
						return
					}
				}
			}
		}
	}
}

func (stock *inventory) find(f *filing, namespace string, keys ...string) []*manifest.Resource {
	return slices.Collect(stock.each(f, namespace, keys...))
}

// named returns the resources of this name. There are several if the input has duplicates.
func (stock *inventory) named(namespace string, k kind, name string) []*manifest.Resource {
	if stock.names[k] == nil {
		stock.names[k] = &filing{kinds: []kind{k}, keys: func(_ *inventory, r *manifest.Resource) []string { return []string{r.Name()} }}
	}
	return stock.find(stock.names[k], namespace, name)
}

// labelKeys spells labels or a selector as the keys of a filing.
func labelKeys(labels map[string]string) []string {
	var keys []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		keys = append(keys, key+"="+labels[key])
	}
	return keys
}

// surviving leaves out what this config generated earlier, unless it still asks for that.
func (j *job) surviving(resources []*manifest.Resource, stillWanted bool) []*manifest.Resource {
	if stillWanted || j.Checking {
		return resources
	}
	return slices.DeleteFunc(resources, j.Owns)
}
