package functions

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// TestNoWrongTypePassesUnseen gives each field in the fixtures of every function each type that it does not have.
// If the result is no longer the same, the function read the field, and an error must point at its resource.
func TestNoWrongTypePassesUnseen(t *testing.T) {
	for _, definition := range Definitions {
		t.Run(definition.Name(), func(t *testing.T) {
			t.Parallel()
			configs, _ := filepath.Glob(filepath.Join("..", "testdata", definition.Name(), "*", "config.yaml"))
			tried := map[string]bool{}
			for _, path := range configs {
				if f, valid := loadFixture(t, definition, filepath.Dir(path)); valid {
					f.mutateEachField(t, tried)
				}
			}
			if len(tried) == 0 {
				t.Fatal("no field was changed")
			}
			t.Logf("%d fields", len(tried))
		})
	}
}

type fixture struct {
	dir         string
	input, live *manifest.Set
	jobs        map[string]func(fn.Input) (fn.Findings, error)
}

// loadFixture returns false for a case about a bad config.
func loadFixture(t *testing.T, definition *fn.Definition, dir string) (fixture, bool) {
	read := func(name string) string {
		data, _ := os.ReadFile(filepath.Join(dir, name)) // Only config.yaml and input.yaml are always there.
		return string(data)
	}
	job, err := config.Load("config.yaml", []byte(read("config.yaml")), All())
	if err != nil {
		return fixture{}, false
	}
	f := fixture{dir: dir, input: fntest.Load(t, read("input.yaml"))}
	f.input.DefaultNamespace = strings.TrimSpace(read("namespace"))
	if live := read("live.yaml"); live != "" {
		f.live = fntest.Load(t, live)
	}
	f.jobs = map[string]func(fn.Input) (fn.Findings, error){
		"run": job.Run,
		"check": func(in fn.Input) (fn.Findings, error) {
			return fn.Catalog{Functions: []*fn.Definition{definition}}.Check(in, fn.CheckOptions{Istio: "1.22"})
		},
	}
	return f, true
}

// result is what a job reported on a copy of the fixture.
type result struct {
	findings fn.Findings
	err      error
}

func (f fixture) run(t *testing.T, job, what string) result {
	defer func() {
		if cause := recover(); cause != nil {
			t.Errorf("%s: %s panics when %s: %v", f.dir, job, what, cause)
		}
	}()
	in := fn.Input{Set: f.input.Copy()}
	if f.live != nil {
		in.Live = f.live.Copy()
	}
	findings, err := f.jobs[job](in)
	return result{findings, err}
}

func (r result) codes() string {
	var codes []string
	for _, finding := range r.findings {
		// Check's advice is no verdict on the resource.
		if finding.Rule.Unfixed != fn.Info {
			codes = append(codes, finding.Rule.Code)
		}
	}
	return strings.Join(codes, " ")
}

// faults reports whether an error gives a file and line in the resource, or in another copy of it.
func (r result) faults(resource *manifest.Resource) bool {
	return r.err != nil || slices.ContainsFunc(r.findings, func(f *fn.Finding) bool {
		return f.Severity == fn.Error && f.Line > 0 && f.Resource.Path() != "" &&
			(f.Resource.Line() == resource.Line() || f.Subject == resource.Identity())
	})
}

// untyped matches the fields without which a document is no resource, and those that MergeDuplicates
// compares whatever their type: a CRD's schema, and the spec of the fixtures' own custom kind.
// A function finds what it needs below a CRD's spec by a line scan, which does not see the type of the spec itself.
// A Wasm plugin's configuration may be a string or a map. The types inside a release's values depend on its chart, and checks/settings has them.
var untyped = regexp.MustCompile(
	`^\w+ (apiVersion|kind)$|\.openAPIV3Schema\.|^Pool spec|^CustomResourceDefinition spec$|\.configuration$|^HelmRelease spec\.values\.`)

var index = regexp.MustCompile(`\[\d+\]`)

// mutateEachField skips the fields in tried, by kind and path, to keep the test quick.
func (f fixture) mutateEachField(t *testing.T, tried map[string]bool) {
	resources := f.input.All()
	if f.live != nil {
		resources = append(resources, f.live.All()...)
	}
	before := map[string]string{}
	for job := range f.jobs {
		before[job] = f.run(t, job, "nothing is changed").codes()
	}
	for _, r := range resources {
		eachValue(r.Root(), "", func(path string, value *node.Node, isItem bool) {
			field := r.Kind() + " " + index.ReplaceAllString(path, "[]")
			if tried[field] || node.IsNull(value) || untyped.MatchString(field) {
				return
			}
			tried[field] = true
			original := *value
			defer func() { *value = original }()
			for _, wrong := range wrongTypes(&original) {
				wrong.Line = original.Line
				*value = *wrong
				what := fmt.Sprintf("%s is %s", field, node.Describe(wrong))
				for job := range f.jobs {
					after := f.run(t, job, what)
					// To Kubernetes a null field is an absent one, which may rightly give another result.
					if isAbsent := node.IsNull(wrong) && !isItem; !isAbsent && after.codes() != before[job] && !after.faults(r) {
						t.Errorf("%s: %s does not report that %s; list the field in internal/yaml/fieldtype/types.yaml\nbefore: %s\nafter:  %s",
							f.dir, job, what, before[job], after.codes())
					}
				}
			}
		})
	}
}

func eachValue(n *node.Node, path string, visit func(path string, value *node.Node, isItem bool)) {
	for key, value := range node.Fields(n) {
		visit(node.JoinPath(path, key), value, false)
		eachValue(value, node.JoinPath(path, key), visit)
	}
	for i, item := range node.Items(n) {
		itemPath := fmt.Sprintf("%s[%d]", path, i)
		visit(itemPath, item, true)
		eachValue(item, itemPath, visit)
	}
}

// wrongTypes keeps the value inside the new list or map, as a slip in indentation does.
func wrongTypes(value *node.Node) []*node.Node {
	all := []*node.Node{node.Null(), node.String("text"), node.List(node.Clone(value)), node.Map(node.Entry("key", node.Clone(value)))}
	return slices.DeleteFunc(all, func(wrong *node.Node) bool { return wrong.Kind == value.Kind && !node.IsNull(wrong) })
}
