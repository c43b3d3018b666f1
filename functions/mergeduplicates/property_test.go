package mergeduplicates

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// sample is a random stream, with its own account of what each copy says.
type sample struct {
	*rand.Rand
	stream string
	// said holds, by resource and field, the values that the copies give in order.
	said map[string][]string
}

var sampleKinds = []struct{ kind, list, key, group string }{
	{"Service", "ports", "port", ""},
	{"Pod", "containers", "name", ""},
	{"ClusterRole", "", "", "rbac.authorization.k8s.io/"},
	{"Thing", "", "", "example.com/"},
}

func newSample(seed uint64) *sample {
	s := &sample{Rand: rand.New(rand.NewPCG(seed, 0)), said: map[string][]string{}}
	// A third of the streams have no conflicts, so that onConflict=error gets to merge.
	values := []string{"on", "080", "two\nlines"}[:1+seed%3]
	for range 2 + s.IntN(10) {
		root := s.resource(values)
		for field, value := range flatten(root) {
			s.said[field] = append(s.said[field], value)
		}
		text := node.JSON(root)
		if s.IntN(5) == 0 {
			text = `{"apiVersion":"v1","kind":"List","items":[` + text + `]}`
		}
		if s.IntN(4) > 0 {
			block, _ := yaml.JSONToYAML([]byte(text))
			text = string(block)
		}
		s.stream += "---\n" + text + "\n"
	}
	return s
}

func (s *sample) resource(values []string) *node.Node {
	value := func() *node.Node { return node.String(values[s.IntN(len(values))]) }
	maybe := func(n *node.Node) *node.Node { return []*node.Node{n, nil}[s.IntN(2)] }
	some := func() *node.Node { return node.Map(node.Entry("a", maybe(value())), node.Entry("b", maybe(value()))) }
	k := sampleKinds[s.IntN(len(sampleKinds))]
	spec := node.Map(node.Entry("nested", maybe(some())), node.Entry("atomic", maybe(node.List(value(), node.String("end")))))
	if k.list != "" {
		items := node.List()
		for _, i := range s.Perm(4)[:s.IntN(4)] {
			item := some()
			node.Set(item, "name", node.String(fmt.Sprint("n", i)))
			if k.key == "port" {
				node.Set(item, "port", node.Int(80+i))
				if s.IntN(2) == 0 {
					node.Set(item, "protocol", node.String("TCP"))
				}
			}
			node.Append(items, item)
		}
		node.Set(spec, k.list, items)
	}
	version := "v1"
	if k.group != "" && s.IntN(2) == 0 {
		version = "v1beta1"
	}
	return node.Map(
		node.Entry("apiVersion", node.String(k.group+version)), node.Entry("kind", node.String(k.kind)),
		node.Entry("metadata", node.Map(
			node.Entry("name", node.String([]string{"one", "two"}[s.IntN(2)])),
			node.Entry("namespace", maybe(node.String([]string{"home", "home", "away"}[s.IntN(3)]))),
			node.Entry("labels", maybe(some())))),
		node.Entry("spec", spec))
}

func identity(root *node.Node) string {
	kind, namespace := node.Text(root, "kind"), node.Text(root, "metadata", "namespace")
	if namespace == "" || kind == "ClusterRole" {
		namespace = "home"
	}
	return kind + "/" + namespace + "/" + node.Text(root, "metadata", "name")
}

// flatten returns each value of a resource under a name that does not depend on list order.
func flatten(root *node.Node) map[string]string {
	fields := map[string]string{identity(root): "exists"}
	var walk func(path string, n *node.Node)
	walk = func(path string, n *node.Node) {
		switch {
		case node.IsMap(n):
			for key, value := range node.Fields(n) {
				walk(path+"."+key, value)
			}
		case node.IsList(n) && !strings.HasSuffix(path, "atomic"):
			for _, item := range n.Content {
				walk(path+"."+node.Text(item, "name"), item)
			}
		case n != nil:
			fields[path] = node.JSON(n)
		}
	}
	walk(identity(root)+".labels", node.Get(root, "metadata", "labels"))
	walk(identity(root)+".spec", node.Get(root, "spec"))
	return fields
}

// expected returns the fields that a policy should give, and whether any two copies disagree.
func (s *sample) expected(policy string) (fields map[string]string, conflict bool) {
	fields = map[string]string{}
	for field, values := range s.said {
		fields[field] = values[0]
		for _, value := range values {
			conflict = conflict || value != values[0]
			if policy == keepLast {
				fields[field] = value
			}
		}
	}
	return fields, conflict
}

func TestProperties(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(300) {
		s := newSample(seed)
		for _, policy := range []string{refuse, keepFirst, keepLast} {
			outcomes[s.verify(t, policy, fmt.Sprintf("seed %d, onConflict %s", seed, policy))]++
		}
	}
	if outcomes["refused"] < 20 || outcomes["merged"] < 200 {
		t.Errorf("the samples exercise too little: %v", outcomes)
	}
}

func (s *sample) verify(t *testing.T, policy, name string) (outcome string) {
	spec := "defaultNamespace: home\nonConflict: " + policy
	result := fntest.Run(t, Definition, spec, s.stream)
	want, conflict := s.expected(policy)
	if result.Err != nil || result.Failed() != (conflict && policy == refuse) {
		t.Fatalf("%s: conflict is %v, but got %v\n%s\n%s", name, conflict, result.Err, result.Text(), s.stream)
	}
	if result.Failed() {
		return "refused"
	}
	got := map[string]string{}
	for _, r := range fntest.Load(t, result.Output).All() {
		if got[identity(r.Root())] != "" {
			t.Fatalf("%s: %s is in the output twice", name, r)
		}
		maps.Copy(got, flatten(r.Root()))
	}
	if !maps.Equal(got, want) {
		t.Fatalf("%s: a field was lost, made up or taken from the wrong copy\ngot  %v\nwant %v\n%s", name, got, want, s.stream)
	}
	if again := fntest.Run(t, Definition, spec, result.Output); again.Output != result.Output || len(again.Findings) > 0 {
		t.Fatalf("%s: a second run did something:\n%s", name, again.Text())
	}
	if result.Output == s.stream {
		return "unchanged"
	}
	return "merged"
}
