package config

import (
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
)

type target struct {
	Name   string   `json:"name,omitempty"`
	Routes []string `json:"routes,omitempty"`
}

// sample has a field of every shape that a config may use.
type sample struct {
	Version string            `json:"version,omitempty"`
	Mode    string            `json:"mode,omitempty" enum:"first,last"`
	Status  int               `json:"status,omitempty"`
	Neg     *bool             `json:"neg,omitempty"`
	Ports   []string          `json:"ports,omitempty"`
	Set     map[string]string `json:"set,omitempty"`
	Service target            `json:"service"`
	Targets []target          `json:"targets,omitempty"`
}

func (s *sample) Validate() error {
	if len(s.Ports) > 2 {
		return fn.Invalid("ports[2]", "is one too many")
	}
	return nil
}

func (*sample) Run(*fn.Pass) {}

var (
	catalog    = fn.Catalog{Functions: []*fn.Definition{{Kind: "DoSample", New: func() fn.Function { return &sample{} }, Rules: &fn.Rules{}}}}
	everything = &sample{
		Version: "1.20", Mode: "last", Status: 403, Neg: new(bool), Ports: []string{"http2", "80"},
		Set:     map[string]string{"x.a": "true", "b": "0123", "c": `it's a=b, $c "d"`},
		Service: target{Name: "no"}, Targets: []target{{Name: "a"}, {Routes: []string{"r", "s"}}},
	}
)

const (
	head  = "apiVersion: meshpatch.dev/v1alpha1\nkind: DoSample\nmetadata: {name: c}\nspec:\n"
	steps = "apiVersion: meshpatch.dev/v1alpha1\nkind: Pipeline\nmetadata: {name: p}\nspec:\n  steps:\n"
	pairs = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n"
)

func load(text string) (*Job, error) { return Load("c.yaml", []byte(text), catalog) }

func holdsEverything(t *testing.T, job *Job, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	if got := job.Steps[0].Config; !reflect.DeepEqual(got, everything) {
		t.Errorf("got %+v", got)
	}
}

func TestEveryFormOfConfigReadsScalarsAsTyped(t *testing.T) {
	typed := head + `  version: 1.20
  mode: last
  status: 403
  neg: no
  ports: [http2, 80]
  set: {x.a: true, b: 0123, c: "it's a=b, $c \"d\""}
  service: {name: no}
  targets: [{name: a}, {routes: [r, s]}]
`
	configMap := pairs + `  function: do-sample
  version: 1.20
  mode: last
  status: "403"
  neg: "false"
  ports: http2, 80
  set.x.a: true
  set.b: 0123
  set.c: it's a=b, $c "d"
  service.name: no
  targets[1].routes: r,s
  targets.name: a
`
	for _, text := range []string{typed, configMap, "\uFEFF" + strings.ReplaceAll("---\n"+typed+"---\n", "\n", "\r\n")} {
		job, err := load(text)
		holdsEverything(t, job, err)
	}
}

func TestASuggestedPipelineReadsBack(t *testing.T) {
	text, err := Pipeline("fixes", []fn.Step{{Definition: catalog.Functions[0], Config: everything}})
	if err != nil {
		t.Fatal(err)
	}
	job, err := load(string(text))
	holdsEverything(t, job, err)
}

func TestASuggestedCommandReadsBackThroughAShell(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	out, err := exec.Command("sh", "-c", `printf '%s\n' `+Command(fn.Step{Definition: catalog.Functions[0], Config: everything})).Output()
	if err != nil {
		t.Fatal(err)
	}
	words := strings.Split(strings.TrimSpace(string(out)), "\n")
	job, err := FromPairs(words[2], words[3:], catalog)
	holdsEverything(t, job, err)
}

func TestStepsOfOneKindGetNamesOfTheirOwn(t *testing.T) {
	job, err := load(steps + "  - kind: DoSample\n  - {kind: do-sample, name: own}\n  - kind: DoSample\n")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, step := range job.Steps {
		names = append(names, step.Pipeline+"/"+step.Name)
	}
	if got := strings.Join(names, " "); got != "p/p p/own p/p-2" {
		t.Error(got)
	}
}

func TestBadConfigsNameLineAndCause(t *testing.T) {
	check := strings.Replace(head, "DoSample", "Check", 1)
	for text, want := range map[string]string{
		"# nothing\n":                                                   "c.yaml: the config file is empty",
		"apiVersion: v1\nkind: Service\n":                               "c.yaml:1: this is no meshpatch config",
		strings.Replace(head, "DoSample", "DoSampel", 1):                `c.yaml:2: kind: unknown kind "DoSampel"; did you mean "DoSample"?`,
		head + "version: 1\n":                                           "c.yaml:5: version: unknown key",
		head + "  mode: last\n  prots: [a]\n":                           `c.yaml:6: spec.prots: unknown key; did you mean "ports"?`,
		head + "  targets:\n  - {}\n  - namee: a\n":                     `c.yaml:7: spec.targets[1].namee: unknown key; did you mean "name"?`,
		head + "  mode: newest\n":                                       `c.yaml:5: spec.mode: "newest" is not allowed; use one of first, last`,
		head + "  status: 4xx\n":                                        "c.yaml:5: spec.status: must be a whole number",
		head + "  neg: maybe\n":                                         "c.yaml:5: spec.neg: must be true or false",
		head + "  set: {a: null}\n":                                     "c.yaml:5: spec.set.a: null means no value",
		steps + "  - kind: DoSample\n    ports: a\n":                    "put the function's fields under spec",
		"apiVersion: " + APIVersion + "\nkind: DoSample\nmetadata: c\n": "c.yaml:3: metadata: must be a map",
		"apiVersion: " + APIVersion + "\nkind: DoSample\nmetadata:\n  name: c\n  spec: {}\n": "c.yaml:5: metadata.spec: unknown key; check its indentation",
		head + "  set: [a]\n":                           "c.yaml:5: spec.set: must be a map, not a list",
		head + "  set:\n    a: {b}\n":                   "c.yaml:6: spec.set.a: must be a single value",
		head + "  ports:\n  - a\n  - b\n  - c\n":        "c.yaml:8: spec.ports[2]: is one too many",
		head + "  mode: last\n  mode: first\n":          `c.yaml:6: the key "mode" is repeated`,
		head + "---\n" + head:                           `c.yaml:8: metadata.name: two DoSample steps have the name "c"`,
		strings.Replace(head, "name: c", "name: C_", 1): `c.yaml:3: metadata.name: "C_" must be a Kubernetes name`,
		steps: "c.yaml:5: spec.steps: a Pipeline needs at least one step",
		steps + "  - kind: DoSample\n    spec: {x: 1}\n": "c.yaml:7: spec.steps[0].spec.x: unknown key",
		steps + "  - kind: DoSample\n  - kind: Check\n":  "a Check runs alone",
		check + "  ignore: [target-mising]\n":            `c.yaml:5: spec.ignore[0]: no finding has the code "target-mising"; did you mean "target-missing"?`,
		check + "  istio: newest\n":                      `c.yaml:5: spec.istio: "newest" is not an Istio version`,
		pairs + "  ports: a\n":                           `c.yaml:1: the ConfigMap needs the key "function"`,
		pairs + "  function: do-sample\n  prots: a\n":    "c.yaml:6: prots: unknown key",
	} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave\n%v, want\n%s", text, err, want)
		}
	}
}

func TestBadPairs(t *testing.T) {
	for args, want := range map[string]string{
		"do-sampel":                  `unknown function "do-sampel"; did you mean "do-sample"?`,
		"do-sample file.yaml":        "input files go after -f",
		"do-sample ports=a ports=b":  "ports: is given twice",
		"do-sample version=":         "version: has no value",
		"do-sample service=a":        "write service.KEY=VALUE",
		"do-sample version.major=1":  `version: has no key "major"`,
		"do-sample targets.1.name=a": "targets[0]: must be a map",
	} {
		words := strings.Fields(args)
		if _, err := FromPairs(words[0], words[1:], catalog); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", args, err, want)
		}
	}
}
