package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/render"
)

func (a *App) kustomize(ctx context.Context, options Options) (Rendered, error) {
	if err := a.checkKustomization(a.dir, map[string]bool{}); err != nil {
		return Rendered{}, err
	}
	args := []string{"build"}
	if options.EnableHelm {
		args = append(append(args, "--enable-helm"), a.clusterFlags("--helm-")...)
	}
	return a.run(ctx, "", "kustomize", args)
}

// kustomizationIn returns the kustomization file of dir, or "".
func kustomizationIn(dir string) string {
	for _, name := range render.KustomizationNames {
		if file := filepath.Join(dir, name); isFile(file) {
			return file
		}
	}
	return ""
}

// directoryFields are the fields of a kustomization that may name a directory.
// kustomize confines the files that it reads, but not these.
type directoryFields struct {
	Resources, Bases, Components         []string
	Generators, Transformers, Validators []string
	HelmGlobals                          struct{ ChartHome, ConfigHome string }
	HelmCharts                           []struct{ Name string }
}

func (f directoryFields) paths() []string {
	paths := slices.Concat(f.Resources, f.Bases, f.Components, f.Generators, f.Transformers, f.Validators)
	paths = append(paths, f.HelmGlobals.ChartHome, f.HelmGlobals.ConfigHome)
	for _, chart := range f.HelmCharts {
		paths = append(paths, filepath.Join(cmp.Or(f.HelmGlobals.ChartHome, "charts"), chart.Name))
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// fileURL matches a remote base that is a Git repository on the sidecar's own disk.
var fileURL = regexp.MustCompile(`(?i)^(git::)?file://`)

// checkKustomization follows the kustomization in dir, and refuses a path that leaves the repository.
func (r Repository) checkKustomization(dir string, seen map[string]bool) error {
	file := kustomizationIn(dir)
	if file == "" || seen[dir] {
		return nil
	}
	seen[dir] = true
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var fields directoryFields
	if err := yaml.Unmarshal(text, &fields); err != nil {
		return fmt.Errorf("%s: %w", r.display(file), err)
	}
	for _, path := range fields.paths() {
		target, err := r.resolveFrom(dir, path)
		if errors.Is(err, errOutside) || fileURL.MatchString(path) {
			return fmt.Errorf("%s: %q %w", r.display(file), path, errOutside)
		}
		// What is not on the disk is remote, inline or missing, and is kustomize's to deal with.
		if err == nil {
			if err := r.checkKustomization(target, seen); err != nil {
				return err
			}
		}
	}
	return nil
}
