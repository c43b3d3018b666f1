package tree

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/source/trace"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

// unit is what one render gives, or some manifests that need none.
type unit struct {
	name string
	// cluster is "" if nothing says where the unit goes.
	cluster   string
	namespace string
	// spec has no Dir if the unit is plain manifests.
	spec          build.Spec
	kustomization *render.Kustomization
	// variables are what Flux substitutes after the build.
	variables map[string]string
	// inputs holds the resolved path of each file that decides what the unit is.
	inputs []string
	// deployer is the Application or Flux object that deploys the unit, or nil. It is context wherever it runs itself.
	deployer *manifest.Resource
	// gap says what a GitOps tool adds to the unit and meshpatch does not, or is "".
	gap string
	// apart is true if it is not known to be deployed as meshpatch sees it, so that it is no context for others.
	apart bool
	// unchanged is true if it is only context: --since leaves it out, or it is elsewhere than the paths that the user named.
	unchanged, elsewhere bool

	// err says why the unit cannot be rendered. files then holds those of its files that are manifests as they stand.
	err   error
	files []file
	// set holds the files. It is the context of other units, and is never edited.
	set *manifest.Set
}

// file is a plain manifest, or the stream that a unit rendered to.
type file struct {
	// path is the name for messages and real the resolved path, which is "" for a stream.
	path, real string
	data       []byte
	source     manifest.Source
	// input is set for a file of the tree's Input.
	input *manifest.File
}

func (u *unit) needsRender() bool { return u.spec.Dir != "" }

func (u *unit) isRendered() bool { return u.needsRender() && u.err == nil }

// definition returns the resolved path of the kustomization or of Chart.yaml.
func (u *unit) definition() string {
	if u.kustomization != nil {
		return u.kustomization.File
	}
	return filepath.Join(u.spec.Dir, render.ChartFile)
}

// output leads from the stream of a rendered unit to its sources.
func (u *unit) output(sources *trace.Sources, stream []byte) trace.Output {
	if u.spec.IsChart {
		return sources.Charted(u.spec.Dir, u.spec.Release.ValuesFiles, stream)
	}
	return sources.Kustomized(u.kustomization, stream)
}

// manifests returns the files that hold the unit's resources before any patch.
func (u *unit) manifests() []string {
	if u.kustomization == nil {
		return slices.DeleteFunc(slices.Clone(u.inputs), func(path string) bool {
			return !render.Within(filepath.Join(u.spec.Dir, "templates"), path) && !render.Within(filepath.Join(u.spec.Dir, "crds"), path)
		})
	}
	var paths []string
	for _, k := range u.kustomization.Closure() {
		for _, read := range k.Reads {
			if read.Role == render.Resource {
				paths = append(paths, read.Path)
			}
		}
	}
	return paths
}

// newUnit returns the unit for a resolved directory that holds a kustomization or a chart. As in Argo CD, the kustomization wins.
func (t *Tree) newUnit(dir string) *unit {
	k, _ := t.layout.At(dir)
	if k == nil {
		return t.newChartUnit(dir)
	}
	return &unit{name: t.repository.Name(dir), namespace: t.Input.Set.DefaultNamespace, spec: build.Spec{Dir: dir}, kustomization: k, inputs: t.kustomizationInputs(k)}
}

func (t *Tree) newChartUnit(dir string) *unit {
	namespace := t.Input.Set.DefaultNamespace
	release := build.Release{Name: releaseName(dir), Namespace: namespace}
	return &unit{name: t.repository.Name(dir), namespace: namespace, spec: build.Spec{Dir: dir, IsChart: true, Release: release}, inputs: t.chartInputs(dir)}
}

func (t *Tree) kustomizationInputs(root *render.Kustomization) []string {
	var inputs []string
	for _, k := range root.Closure() {
		inputs = append(inputs, k.File)
		if target, err := t.repository.Resolve(k.File); err == nil && target != k.File {
			inputs = append(inputs, target)
		}
		for _, read := range k.Reads {
			inputs = append(inputs, read.Path)
		}
		for _, chart := range k.Charts {
			inputs = append(inputs, t.chartInputs(chart)...)
		}
	}
	return inputs
}

// chartParts are the names in a chart's directory that Helm gives a meaning. files is where charts keep what .Files reads.
var chartParts = []string{render.ChartFile, "Chart.lock", "requirements.yaml", "values.yaml", "templates", "crds", "charts", "files"}

func (t *Tree) chartInputs(dir string) []string {
	var inputs []string
	seen := map[string]bool{}
	var add func(path string)
	add = func(path string) {
		resolved, err := t.repository.Resolve(path)
		if err != nil || seen[resolved] {
			return
		}
		seen[resolved] = true
		// helm reports what cannot be listed.
		_ = filepath.WalkDir(resolved, func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.Type()&fs.ModeSymlink != 0 {
				add(path)
			} else if entry != nil && !entry.IsDir() {
				inputs = append(inputs, path)
			}
			return nil
		})
	}
	for _, part := range chartParts {
		add(filepath.Join(dir, part))
	}
	return inputs
}

// releaseName makes a name that Helm accepts from that of the chart's directory.
func releaseName(dir string) string {
	const maxLength = 53
	words := strings.FieldsFunc(strings.ToLower(filepath.Base(dir)), func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') })
	if name := strings.Join(words, "-"); name != "" && len(name) <= maxLength {
		return name
	}
	return "release-name"
}

// mentions reports whether any of the unit's files holds one of the words.
func (t *Tree) mentions(u *unit, words ...string) bool {
	question := strings.Join(words, "\x00")
	return slices.ContainsFunc(u.inputs, func(path string) bool {
		key := [2]string{path, question}
		if answer, asked := t.mentioned.Load(key); asked {
			return answer.(bool)
		}
		data, _ := t.repository.ReadFile(path)
		answer := slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(data, []byte(word)) })
		t.mentioned.Store(key, answer)
		return answer
	})
}
