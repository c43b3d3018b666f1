package build

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// stagedChart is a chart as helm gets it. It is a copy if it differs from what is on the disk.
type stagedChart struct {
	// scratch is the directory that the caller removes, even after an error, or "".
	dir, scratch string
	valuesFiles  []string
	// added holds the dependencies that are elsewhere than in charts/.
	added []release.Dependency
	// lacks names a dependency that was left out, or is "".
	lacks string
	// isEmpty is true if all that it would render was left out.
	isEmpty bool
}

func (r Renderer) prepareChart(dir string, settings Release) (stagedChart, error) {
	chart := stagedChart{dir: dir, valuesFiles: settings.ValuesFiles}
	own := r
	own.Edits = map[string][]byte{}
	maps.Copy(own.Edits, r.Edits)
	if defaults, err := r.Find(dir, "values.yaml"); err == nil && settings.WithoutDefaults {
		own.Edits[defaults] = nil
	}
	if r.Omit != nil {
		if err := own.settleDependencies(&chart); err != nil || chart.isEmpty {
			return chart, err
		}
	}
	if len(own.Edits)+len(chart.added) == 0 {
		return chart, nil
	}
	var err error
	if chart.scratch, err = os.MkdirTemp("", "meshpatch-chart-"); err != nil {
		return chart, err
	}
	chart.dir, chart.valuesFiles = filepath.Join(chart.scratch, "chart"), nil
	for i, file := range settings.ValuesFiles {
		if data, edited := r.Edits[file]; edited {
			file = filepath.Join(chart.scratch, fmt.Sprint(i, ".yaml"))
			err = cmp.Or(err, os.WriteFile(file, data, 0o600))
		}
		chart.valuesFiles = append(chart.valuesFiles, file)
	}
	return chart, cmp.Or(err, own.copyChart(dir, chart.dir, chart.added, nil))
}

// settleDependencies notes those that are at hand elsewhere, and takes those that are not out of the chart's list, by an edit.
func (r Renderer) settleDependencies(chart *stagedChart) error {
	dependencies := release.Reader{Files: r.Repository}.Dependencies(chart.dir)
	var absent []release.Dependency
	for _, d := range dependencies {
		switch {
		case d.InPlace:
		case d.Dir != "":
			chart.added = append(chart.added, d)
		default:
			absent, chart.lacks = append(absent, d), d.Chart
			r.Omit(MissingChart(&d.Release))
		}
	}
	if len(absent) == 0 {
		return nil
	}
	has := func(name string) bool {
		return len(r.Glob(chart.dir, name+"/*"))+len(r.Created(filepath.Join(chart.dir, name))) > 0
	}
	chart.isEmpty = len(absent) == len(dependencies) && !has("templates") && !has("crds")
	data, err := r.ReadFile(absent[0].File)
	if err != nil {
		return err
	}
	text, err := manifest.EditText(string(data), func(root *node.Node) error {
		node.Remove(node.Get(root, "dependencies"), func(entry *node.Node) bool {
			return slices.ContainsFunc(absent, func(d release.Dependency) bool { return node.Equal(d.Node, entry) })
		})
		return nil
	})
	r.Edits[absent[0].File] = []byte(text)
	return err
}

// copyChart also puts dependencies into charts/, as "helm dependency build" does.
func (r Renderer) copyChart(from, to string, dependencies []release.Dependency, above []string) error {
	if slices.Contains(above, from) {
		return fmt.Errorf("%s depends on itself", r.Name(from))
	}
	if err := r.copyEdited(from, to, nil); err != nil {
		return err
	}
	for _, d := range dependencies {
		if d.InPlace || d.Dir == "" {
			continue
		}
		inner := release.Reader{Files: r.Repository}.Dependencies(d.Dir)
		if err := r.copyChart(d.Dir, filepath.Join(to, "charts", filepath.Base(filepath.Join("/", d.Chart))), inner, append(above, from)); err != nil {
			return err
		}
	}
	return nil
}

// copyEdited copies a resolved directory with the repository's edits, and with files in the place of symlinks.
func (r Renderer) copyEdited(from, to string, above []string) error {
	entries, err := os.ReadDir(from)
	if err = cmp.Or(os.MkdirAll(to, 0o700), err); err != nil || slices.Contains(above, from) {
		return err
	}
	// A chart of nothing but dependencies has no templates until one is generated.
	for _, below := range []string{"", "templates"} {
		if err := r.copyCreated(filepath.Join(from, below), filepath.Join(to, below)); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		source, dangling := r.Resolve(filepath.Join(from, entry.Name()))
		info, _ := os.Stat(source)
		switch target := filepath.Join(to, entry.Name()); {
		case dangling != nil || info == nil || entry.Name() == ".git":
		case info.IsDir():
			err = r.copyEdited(source, target, append(above, from))
		case info.Mode().IsRegular():
			var data []byte
			if data, err = r.ReadFile(source); err == nil {
				err = os.WriteFile(target, data, 0o600)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r Renderer) copyCreated(from, to string) error {
	for _, name := range r.Created(from) {
		data := r.Edits[filepath.Join(from, name)]
		if err := cmp.Or(os.MkdirAll(to, 0o700), os.WriteFile(filepath.Join(to, name), data, 0o600)); err != nil {
			return err
		}
	}
	return nil
}
