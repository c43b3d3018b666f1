package node

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"sigs.k8s.io/kustomize/kyaml/yaml"
)

func TestLocateGivesPathAndLine(t *testing.T) {
	root := yaml.MustParse("spec:\n  a.b/c:\n    x: 1\n  http:\n  - - deep\n  - name:\n      long\n").YNode()
	http := Items(root, "spec", "http")
	added := String("new")
	Set(http[1], "added", added)
	var l Locator
	type printed struct {
		path string
		line int
	}
	for target, want := range map[*Node]printed{
		root: {"", 1}, Key(root, "spec"): {"spec", 1}, Get(root, "spec", "a.b/c", "x"): {"spec[a.b/c].x", 3},
		http[0].Content[0]: {"spec.http[0][0]", 5}, Get(http[1], "name"): {"spec.http[1].name", 6}, added: {"spec.http[1].added", 6},
		String("elsewhere"): {},
	} {
		if got, found := l.Locate(root, target); (printed{got.Path.String(), got.Line}) != want || found != (want != printed{}) {
			t.Errorf("got %v, %v; want %v", got, found, want)
		}
	}
}

func routes(count int) (root, list *Node) {
	list = List()
	for range count {
		Append(list, Map(Entry("name", String("r")), Entry("match", Strings("a", "b"))))
	}
	return Map(Entry("http", list)), list
}

func TestLocateFollowsEditsOnceItHasAnIndex(t *testing.T) {
	root, list := routes(1000)
	random := rand.New(rand.NewPCG(1, 2))
	var l Locator
	for range 2000 {
		i := random.IntN(len(list.Content))
		moved := list.Content[i]
		list.Content = slices.Delete(list.Content, i, i+1)
		if _, found := l.Locate(root, Get(moved, "name")); found {
			t.Fatal("found a removed node")
		}
		i = random.IntN(len(list.Content))
		list.Content = slices.Insert(list.Content, i, moved)
		if i%2 == 0 {
			Set(moved, "name", String("new"))
		}
		if got, _ := l.Locate(root, Get(moved, "name")); got.Path.String() != fmt.Sprintf("http[%d].name", i) {
			t.Fatalf("item %d is at %s", i, got.Path)
		}
	}
	if l.parents == nil {
		t.Error("no index was built")
	}
}

func TestLocateVisitsFewNodesForEachTarget(t *testing.T) {
	const count = 4000
	for name, target := range map[string]func(items []*Node, i int) *Node{
		"in order":  func(items []*Node, i int) *Node { return Get(items[i], "name") },
		"backwards": func(items []*Node, i int) *Node { return Get(items[count-1-i], "name") },
		"scattered": func(items []*Node, i int) *Node { return Get(items[i*1777%count], "name") },
		"new":       func(items []*Node, i int) *Node { Set(items[i], "new", Null()); return Get(items[i], "new") },
	} {
		root, list := routes(count)
		var l Locator
		visited := 0
		for i := range count {
			before := l.searched
			if _, found := l.Locate(root, target(list.Content, i)); !found {
				t.Fatalf("%s: item %d was not found", name, i)
			}
			if l.searched < before {
				before = 0
			}
			visited += l.searched - before
		}
		if visited > 50*count {
			t.Errorf("%s: visited %d nodes for %d targets", name, visited, count)
		}
	}
}
