package fn

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/mesh/install"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Step is a function with its config.
type Step struct {
	Definition *Definition
	Config     Function
	// Name is the name of the config, or "" if the user gave none.
	Name string
	// Pipeline is the name of the Pipeline that holds the step, if one does.
	Pipeline string
}

func (s Step) configName() string {
	return cmp.Or(s.Name, "default")
}

// owner is the value of the generated-by annotation.
func (s Step) owner() string { return s.Definition.Kind + "/" + s.configName() }

// Input is what steps run on.
type Input struct {
	Set *manifest.Set
	// Context holds the other units that are deployed with Set, or is nil. Functions see it only through the mesh.
	Context *manifest.Set
	// Live is the cluster snapshot, or nil.
	Live *manifest.Set
	// Charts holds the releases of Istio's charts that Set and Context declare. It is nil until they have been read.
	Charts []*install.Chart
	// Releases holds those that Set declares, of any chart.
	Releases []*values.Release
	// Coverage tells whether Set and Context are all of a cluster.
	Coverage mesh.Coverage
	Gaps     *mesh.Gaps
	// Version is the Istio version or range of the cluster, for steps whose configs name none, or "".
	Version string
	// Rivals names two installs of the repository whose versions differ, or is "".
	Rivals string
	// Definitions lists every function, since a resource may come from one that no step runs any more.
	Definitions []*Definition
}

// Err returns the first document that turned out to be unreadable.
// Findings made without that document mean nothing.
func (in Input) Err() error {
	if err := in.Set.Err(); err != nil || in.Live == nil {
		return err
	}
	return in.Live.Err()
}

// Mesh returns a new view of the input, its context and the snapshot.
func (in Input) Mesh(given mesh.Given) *mesh.Mesh {
	given.Version = cmp.Or(given.Version, in.Version)
	return mesh.New(mesh.Sources{
		Input: in.Set, Context: in.Context, Live: in.Live, Charts: in.Charts, Releases: in.Releases,
		Coverage: in.Coverage, Gaps: in.Gaps, Given: given,
	})
}

func (in Input) pass(step Step, given mesh.Given) *Pass {
	return &Pass{
		Set: in.Set, Live: in.Live, Mesh: in.Mesh(given),
		in: in, step: step, generated: map[*manifest.Resource]bool{}, withdrawn: withdrawals{},
	}
}

// Run runs the steps in order, and stops after the first that reports an error.
func Run(steps []Step, in Input) (Findings, error) {
	findings := Unrendered.AtUnrendered(in.Set)
	types, withdrawn := in.checkTypesOnRead(), withdrawals{}
	for i, step := range steps {
		pass := in.pass(step, givenTo(steps, i))
		pass.withdrawn = withdrawn
		if i == 0 && step.Pipeline != "" {
			pass.removeOrphans(steps)
		}
		step.Config.Run(pass)
		pass.findings = types.addTo(pass.findings)
		if !pass.Failed() {
			pass.removeStale()
		}
		if err := in.Err(); err != nil {
			return nil, err
		}
		for _, finding := range pass.findings {
			finding.Fix = nil
		}
		findings = append(findings, in.hideSecrets(pass.findings)...)
		if pass.Failed() {
			return findings, nil
		}
	}
	return types.addTo(append(findings, in.withdraw(withdrawn, steps)...)), in.Err()
}

// hideSecrets hides what a message quotes of the values that Secrets give to the install. A report hides the rest, which it can see.
func (in Input) hideSecrets(findings Findings) Findings {
	for _, value := range install.SecretValues(in.Charts) {
		for _, f := range findings {
			f.Message = strings.ReplaceAll(f.Message, strconv.Quote(value), secret.Hidden)
		}
	}
	return findings
}

// Guesser is a Function whose config, when check suggests it, may rest on something that the input does not show.
type Guesser interface {
	// Guess completes the sentence "It assumes that", and says what to do otherwise. It is "" if nothing is assumed.
	Guess() string
}

// Guess returns what a suggested step assumes, or "". Such a step is shown with --diff, never with -w.
func (s Step) Guess() string {
	if guesser, ok := s.Config.(Guesser); ok {
		return guesser.Guess()
	}
	return ""
}

// MeshDescriber is a Function whose config says something about the mesh, such as its Istio version.
// That holds for the other steps of its Pipeline too.
type MeshDescriber interface {
	Given() mesh.Given
}

// givenTo returns what holds for one step: what its own config says, or else the next step that says it, or else the last one before.
func givenTo(steps []Step, at int) mesh.Given {
	earlier := slices.Clone(steps[:at])
	slices.Reverse(earlier)
	var given mesh.Given
	for _, step := range slices.Concat(steps[at:], earlier) {
		if describer, ok := step.Config.(MeshDescriber); ok {
			said := describer.Given()
			given.Version, given.RootNamespace = cmp.Or(given.Version, said.Version), cmp.Or(given.RootNamespace, said.RootNamespace)
		}
	}
	return given
}
