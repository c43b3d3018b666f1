package mesh

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"meshpatch.dev/meshpatch/internal/base/spell"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// Absence is what the input has in place of a resource that something names. It is empty if the resource is there.
type Absence struct {
	// Namesake has the name in another namespace, Near has nearly that name, and Other is any of the kind in that namespace.
	Namesake, Near, Other *manifest.Resource
	// Proven is true if one of the first two is set, and nothing outside the input is likely to supply the resource.
	Proven bool
}

// mostNames bounds the names that one is compared with.
const mostNames = 200

// Absent looks for what a reference may have been meant for. In a cluster that is known to be partial, only a misspelling counts.
func (m *Mesh) Absent(kind Kind, namespace, name string) Absence {
	var absent Absence
	if len(m.Named(kind, namespace, name)) > 0 {
		return absent
	}
	byName := map[string]*manifest.Resource{}
	for _, l := range m.layers {
		for r := range l.inNamespace(kind, namespace) {
			if len(byName) == mostNames {
				break
			}
			byName[r.Name()], absent.Other = r, cmp.Or(absent.Other, r)
		}
	}
	absent.Near = byName[spell.Nearest(name, slices.Sorted(maps.Keys(byName)))]
	if m.IsPartial() {
		return Absence{Near: absent.Near}
	}
	if namesakes := m.Named(kind, "", name); len(namesakes) > 0 && absent.Near == nil {
		absent.Namesake = namesakes[0]
	}
	absent.Proven = m.IsWhole() && !m.PodsAreGenerated(namespace) && cmp.Or(absent.Near, absent.Namesake) != nil
	return absent
}

func (l *layer) inNamespace(kind Kind, namespace string) iter.Seq[*manifest.Resource] {
	l.named(kind, namespace, "")
	return l.byName[kind].In(namespace)
}
