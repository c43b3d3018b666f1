package tree

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh"
	"meshpatch.dev/meshpatch/internal/source/render"
)

// changedPaths lists the files that have changed since the ref, if there is one.
func (t *Tree) changedPaths() ([]string, error) {
	if t.Since == "" {
		return nil, nil
	}
	var paths []string
	for _, root := range t.repository.Roots {
		names, err := t.changedIn(root)
		if err != nil {
			return nil, fmt.Errorf("--since %s: %w", t.Since, err)
		}
		for _, name := range names {
			paths = append(paths, filepath.Join(root, name))
		}
	}
	return paths, nil
}

// selectChanged marks the units that read none of the paths.
func (t *Tree) selectChanged(paths []string) {
	changed := map[string]bool{}
	var deleted []string
	for _, path := range paths {
		// A symlink or a submodule may stand for a whole directory.
		if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
			deleted = append(deleted, path)
		}
		changed[path] = true
	}
	if t.Since == "" || changed[filepath.Join(t.home, config.RepositoryFile)] {
		return
	}
	for _, u := range t.units {
		u.unchanged = u.elsewhere || !slices.ContainsFunc(u.inputs, func(path string) bool { return changed[path] || path == "" }) &&
			!slices.ContainsFunc(deleted, u.mayHaveRead)
	}
	t.onLooseFiles = slices.DeleteFunc(t.onLooseFiles, func(f *fn.Finding) bool {
		resolved, _ := t.repository.Disk.Resolve(f.Origin().Path)
		return !changed[resolved]
	})
	for path := range t.strays {
		if resolved, _ := t.repository.Disk.Resolve(path); !changed[resolved] {
			delete(t.strays, path)
		}
	}
}

// mayHaveRead reports whether a path that is no longer a file may be one that the unit needs.
func (u *unit) mayHaveRead(path string) bool {
	if slices.ContainsFunc(u.inputs, func(input string) bool { return render.Within(path, input) }) {
		return true
	}
	if u.kustomization == nil {
		return u.needsRender() && render.Within(u.spec.Dir, path)
	}
	return slices.ContainsFunc(u.kustomization.Closure(), func(k *render.Kustomization) bool {
		return render.Within(k.Dir(), path) || slices.ContainsFunc(k.Missing, func(entry string) bool { return render.Within(filepath.Join(k.Dir(), entry), path) })
	})
}

// changedIn lists what differs between the work tree and the commit at which it left the ref, new files included.
func (t *Tree) changedIn(root string) ([]string, error) {
	base, err := t.git(root, "merge-base", "--end-of-options", t.Since, "HEAD")
	if err != nil && render.GitRoot(root) == "" {
		return nil, fmt.Errorf("%s is in no Git repository; leave out --since to take all of it", t.repository.Name(root))
	} else if err != nil {
		return nil, fmt.Errorf("%w; in a shallow clone, fetch that ref and the history since", err)
	}
	tracked, err := t.git(root, "diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", strings.TrimSpace(base), "--")
	if err != nil {
		return nil, err
	}
	untracked, err := t.git(root, "ls-files", "--others", "--exclude-standard", "-z")
	return strings.FieldsFunc(tracked+untracked, func(c rune) bool { return c == 0 }), err
}

func (t *Tree) git(root string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.ctx, "git", append([]string{"-C", root, "-c", "core.fsmonitor=false"}, args...)...)
	// A partial clone would download what it lacks.
	cmd.Env = append(os.Environ(), "GIT_NO_LAZY_FETCH=1", "GIT_OPTIONAL_LOCKS=0")
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		cause, _, _ := strings.Cut(string(exit.Stderr), "\n")
		return "", fmt.Errorf("git %s: %s", args[0], strings.TrimPrefix(cause+" ("+exit.String()+")", " "))
	}
	return string(out), err
}

// controlPlaneWords are in the files of a unit that installs istiod, which gives the version and the mesh config.
var controlPlaneWords = []string{"app: istiod", "/pilot:", "install.istio.io/v1alpha1", "name: istiod\n"}

// searchUnchanged reads ahead for contextFor, which most often asks for the control plane.
func (t *Tree) searchUnchanged() error {
	for _, u := range t.units {
		if u.unchanged && !t.ToEdit {
			t.mentions(u, controlPlaneWords...)
		}
	}
	return nil
}

// contextFor returns the unchanged units that may bear on the changed ones. Rendering all would take as long as checking all.
func (t *Tree) contextFor(changed []*unit) []*unit {
	var words []string
	clusters := map[string]bool{}
	// A function may ask for any gateway or route, where a check of routes and policies needs only the control plane.
	if t.ToEdit {
		return slices.DeleteFunc(slices.Clone(t.units), func(u *unit) bool { return !u.unchanged || u.apart })
	}
	for _, u := range changed {
		for _, r := range u.set.All() {
			switch group := r.Identity().Group(); {
			case mesh.KindOf(r) == mesh.EnvoyFilter || r.Kind() == "Gateway" || r.Mentions(fn.GeneratedBy) && r.Annotation(fn.GeneratedBy) != "":
				words, clusters[u.cluster] = []string{"istio", "gateway.networking.k8s.io", "kind: Service\n"}, true
			case strings.HasSuffix(group, ".istio.io") || group == mesh.KubernetesGateway.Group || r.Kind() == "Service" && r.Mentions("gateway"):
				if clusters[u.cluster] = true; words == nil {
					words = controlPlaneWords
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(t.units), func(u *unit) bool {
		return !u.unchanged || u.apart || !clusters[u.cluster] || !t.mentions(u, words...)
	})
}
