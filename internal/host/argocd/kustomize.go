package argocd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// kustomize hands a kustomization to the sidecar's program, as Argo CD would. That fetches remote bases and inflates charts,
// and may be of a version that takes what the library rejects. cause is why the library could not render it.
func (a *App) kustomize(ctx context.Context, overrides types.Kustomization, enableHelm bool, cause error) (Rendered, error) {
	k, _ := a.layout.At(a.dir)
	build.Override(&k.Kustomization, overrides)
	if err := a.confine(k, map[string]bool{}); err != nil {
		return Rendered{}, err
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "kustomize", a.kustomizeArgs(enableHelm)...)
	cmd.Dir, cmd.Stderr = a.dir, &stderr
	if cmd.Err != nil {
		return Rendered{}, fmt.Errorf("%v; Argo CD's kustomize may render it, but is not on PATH; run the sidecar from Argo CD's image", cause) //nolint:errorlint // The cause's own remedy does not apply.
	}
	if !reflect.ValueOf(overrides).IsZero() {
		scratch, err := os.MkdirTemp("", "meshpatch-app-")
		if err != nil {
			return Rendered{}, err
		}
		defer os.RemoveAll(scratch)
		if cmd.Dir, err = a.copyWith(k, scratch); err != nil {
			return Rendered{}, err
		}
	}
	stream, err := cmd.Output()
	if err != nil {
		return Rendered{}, a.renderer().KustomizeError(fmt.Errorf("%w: %s", err, stderr.String()), build.Spec{Dir: a.dir, Overrides: overrides})
	}
	return Rendered{Stream: stream, Warnings: secret.HideInput(stderr.String())}, nil
}

func (a *App) kustomizeArgs(enableHelm bool) []string {
	if !enableHelm {
		return []string{"build"}
	}
	args := []string{"build", "--enable-helm"}
	if a.kubeVersion != "" {
		args = append(args, "--helm-kube-version="+a.kubeVersion)
	}
	for _, version := range a.apiVersions {
		args = append(args, "--helm-api-versions="+version)
	}
	return args
}

// copyWith copies the repository with the Application's kustomization replaced, and returns the directory of that.
func (r Repository) copyWith(k *render.Kustomization, scratch string) (string, error) {
	text, err := yaml.Marshal(k.Kustomization)
	if err != nil {
		return "", err
	}
	file := filepath.Join(scratch, strings.TrimPrefix(k.File, r.root))
	// The file may be a symlink, which must not be written through.
	if err := errors.Join(os.CopyFS(scratch, os.DirFS(r.root)), os.Remove(file)); err != nil {
		return "", err
	}
	return filepath.Dir(file), os.WriteFile(file, text, 0o600)
}

// fileURL matches a remote base that is a Git repository on the sidecar's own disk.
var fileURL = lazy.NewRegexp(`(?i)^(git::)?file://`)

// confine follows a kustomization, and refuses a directory outside the repository. kustomize confines only the files that it reads.
func (r Repository) confine(k *render.Kustomization, seen map[string]bool) error {
	if k == nil || seen[k.File] {
		return nil
	}
	if seen[k.File] = true; k.Err != nil {
		return fmt.Errorf("%s: %w", k.Name, k.Err)
	}
	paths := slices.Concat(k.Resources, k.Components, k.Generators, k.Transformers, k.Validators)
	if k.HelmGlobals != nil {
		paths = append(paths, k.HelmGlobals.ChartHome, k.HelmGlobals.ConfigHome)
	}
	for _, path := range append(paths, k.ChartPaths()...) {
		dir, err := r.files.Find(k.Dir(), path)
		if errors.Is(err, render.ErrOutside) || fileURL().MatchString(path) {
			return fmt.Errorf("%s: %q %w", k.Name, path, render.ErrOutside)
		}
		// What is not on the disk is remote, inline or missing, and is kustomize's to deal with.
		if err == nil {
			next, _ := r.layout.At(dir)
			if err := r.confine(next, seen); err != nil {
				return err
			}
		}
	}
	return nil
}
