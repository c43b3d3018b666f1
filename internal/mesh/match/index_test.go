package match

import (
	"math/rand"
	"slices"
	"testing"
)

func TestIndexAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	draw := func() (string, Labels) {
		labels := Labels{}
		for _, key := range []string{"app", "tier", "version"} {
			if random.Intn(2) == 0 {
				labels[key] = []string{"", "a", "b"}[random.Intn(3)]
			}
		}
		return []string{"", "shop", "bank"}[random.Intn(3)], labels
	}
	var index Namespaced[int]
	namespaces, all := make([]string, 200), make([]Labels, 200)
	for i := range all {
		namespaces[i], all[i] = draw()
		index.Add(namespaces[i], all[i], i)
	}
	for range 200 {
		namespace, asked := draw()
		for name, query := range map[string]struct {
			got  []int
			fits func(Labels) bool
		}{
			"SelectedBy": {index.SelectedBy(namespace, asked), func(own Labels) bool { return own.Includes(asked) }},
			"Selecting":  {index.Selecting(namespace, asked), asked.Includes},
			"Compatible": {index.Compatible(namespace, asked), asked.Compatible},
		} {
			var want []int
			for i, own := range all {
				if SameNamespace(namespaces[i], namespace).Possible() && query.fits(own) {
					want = append(want, i)
				}
			}
			if slices.Sort(query.got); !slices.Equal(query.got, want) {
				t.Fatalf("%s(%q, %s) = %v, want %v", name, namespace, asked, query.got, want)
			}
		}
	}
}

func TestAnEmptyValueIsNotAMissingLabel(t *testing.T) {
	if (Labels{}).Includes(Labels{"app": ""}) || (Labels{"app": ""}).Compatible(Labels{"app": "a"}) {
		t.Error("an empty value was read as no label")
	}
}
