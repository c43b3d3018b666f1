package unit

import (
	"bytes"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/driver"
	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/render"
)

// SettingsFile settles what cannot be inferred about a source tree.
const SettingsFile = ".meshpatch.yaml"

// Catalog makes the units of one repository.
type Catalog struct {
	Repository render.Repository
	Layout     *render.Layout
	// Namespace is that of the resources that name none.
	Namespace string
	Exclude   driver.Exclusions
	// mentioned remembers the answers of Mentions for each file, since overlays share their bases.
	mentioned sync.Map
}

// New returns the unit for a resolved directory that holds a kustomization or a chart. As in Argo CD, the kustomization wins.
func (c *Catalog) New(dir string) *Unit {
	k, _ := c.Layout.At(dir)
	if k == nil {
		return c.NewChart(dir)
	}
	return &Unit{Name: c.Repository.Name(dir), Namespace: c.Namespace, Spec: build.Spec{Dir: dir}, Kustomization: k, Inputs: c.KustomizationInputs(k)}
}

// NewChart returns the unit for a chart with its default values.
func (c *Catalog) NewChart(dir string) *Unit {
	spec := build.Spec{Dir: dir, IsChart: true, Release: build.Release{Name: releaseName(dir), Namespace: c.Namespace}}
	return &Unit{Name: c.Repository.Name(dir), Namespace: c.Namespace, Spec: spec, Inputs: c.ChartInputs(dir)}
}

// KustomizationInputs returns the resolved path of each file that a kustomization is built from.
func (c *Catalog) KustomizationInputs(root *render.Kustomization) []string {
	var inputs []string
	for _, k := range root.Closure() {
		inputs = append(inputs, k.File)
		if target, err := c.Repository.Resolve(k.File); err == nil && target != k.File {
			inputs = append(inputs, target)
		}
		for _, read := range k.Reads {
			inputs = append(inputs, read.Path)
		}
		inputs = append(inputs, lists.FlatMap(k.Charts, c.ChartInputs)...)
	}
	return inputs
}

// chartParts are the names in a chart's directory that Helm gives a meaning. files is where charts keep what .Files reads.
var chartParts = []string{render.ChartFile, "Chart.lock", "requirements.yaml", "values.yaml", "templates", "crds", "charts", "files"}

// ChartInputs returns the resolved path of each file of a chart.
func (c *Catalog) ChartInputs(dir string) []string {
	var inputs []string
	seen := map[string]bool{}
	var add func(path string)
	add = func(path string) {
		resolved, err := c.Repository.Resolve(path)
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
	var addChart func(dir string)
	addChart = func(dir string) {
		for _, part := range chartParts {
			add(filepath.Join(dir, part))
		}
		for _, other := range c.localDependencies(dir) {
			if !seen[filepath.Join(other, render.ChartFile)] {
				addChart(other)
			}
		}
	}
	addChart(dir)
	return inputs
}

// localDependencies returns the resolved directories of the charts that a chart takes from file://.
func (c *Catalog) localDependencies(dir string) []string {
	if text, _ := c.Repository.ReadFile(filepath.Join(dir, render.ChartFile)); !bytes.Contains(text, []byte("file://")) {
		return nil
	}
	var dirs []string
	for _, d := range (release.Reader{Files: c.Repository}).Dependencies(dir) {
		if d.Dir != "" && d.Dir != dir && strings.HasPrefix(d.Repository, "file://") && !d.InPlace {
			dirs = append(dirs, d.Dir)
		}
	}
	return dirs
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

// Mentions reports whether any of the unit's files holds one of the words.
func (c *Catalog) Mentions(u *Unit, words ...string) bool {
	question := strings.Join(words, "\x00")
	return slices.ContainsFunc(u.Inputs, func(path string) bool {
		key := [2]string{path, question}
		if answer, asked := c.mentioned.Load(key); asked {
			return answer.(bool)
		}
		data, _ := c.Repository.ReadFile(path)
		answer := slices.ContainsFunc(words, func(word string) bool { return bytes.Contains(data, []byte(word)) })
		c.mentioned.Store(key, answer)
		return answer
	})
}
