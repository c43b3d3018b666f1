// Package argocd renders an Argo CD Application the way Argo CD would without a plugin.
//
// An Application has one source type, so a plugin that patches has to render it itself.
package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/source/driver"
	releases "meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// App is an Application, as Argo CD describes it to a plugin.
type App struct {
	Repository
	Parameters
	// Namespace is the destination namespace.
	Namespace string

	// instance is the name with the namespace, if Argo CD gives one.
	name, instance, kubeVersion string
	apiVersions                 []string
	getenv                      func(string) string
}

// Open reads the Application in dir from the environment that Argo CD sets.
func Open(dir string, getenv func(string) string) (*App, error) {
	parameters, err := parseParameters(getenv("ARGOCD_APP_PARAMETERS"))
	if err != nil {
		return nil, err
	}
	repository, err := openRepository(dir, getenv("ARGOCD_APP_SOURCE_PATH"))
	if err != nil {
		return nil, err
	}
	// An Application outside Argo CD's own namespace is called NAMESPACE_NAME.
	name := getenv("ARGOCD_APP_NAME")
	name = name[strings.Index(name, "_")+1:]
	return &App{
		Repository: repository, Parameters: parameters, Namespace: getenv("ARGOCD_APP_NAMESPACE"),
		name:     cmp.Or(name, filepath.Base(repository.dir)),
		instance: getenv("ARGOCD_APP_NAME"),
		getenv: func(name string) string {
			if !strings.HasPrefix(name, "ARGOCD_APP_") {
				return ""
			}
			return getenv(name)
		},
		kubeVersion: getenv("KUBE_VERSION"),
		apiVersions: strings.FieldsFunc(getenv("KUBE_API_VERSIONS"), func(r rune) bool { return r == ',' }),
	}, nil
}

// Rendered is an Application's manifests before the patch.
type Rendered struct {
	// Plain is true if the directory's own files are the manifests. Otherwise Stream holds them.
	Plain  bool
	Stream []byte
	// Warnings is what Helm or kustomize wrote to stderr.
	Warnings string
}

type sourceKind string

const (
	directory     sourceKind = "a plain directory"
	kustomization sourceKind = "a kustomization"
	chart         sourceKind = "a Helm chart"
)

// kindOf decides as Argo CD does: a kustomization wins over a chart.
func (r Repository) kindOf(dir string) sourceKind {
	switch k, isChart := r.layout.At(dir); {
	case k != nil:
		return kustomization
	case isChart:
		return chart
	}
	return directory
}

// Render finds out what the Application's directory holds, and renders it.
// enableHelm lets a kustomization inflate charts. That is the choice of whoever installs the plugin, which an Application cannot change.
func (a *App) Render(ctx context.Context, enableHelm bool) (Rendered, error) {
	kind := a.kindOf(a.dir)
	if err := a.suit(kind); err != nil {
		return Rendered{}, err
	}
	if kind == directory {
		return Rendered{Plain: true}, a.checkPlain(a.dir, map[string]bool{})
	}
	var rendered Rendered
	renderer := a.renderer()
	renderer.Warn = func(text string) { rendered.Warnings += text }
	spec, err := a.spec(renderer, kind)
	if err != nil {
		return Rendered{}, err
	}
	rendered.Stream, err = renderer.Render(ctx, spec)
	refused := errors.Is(err, build.ErrPlugin) || errors.Is(err, build.ErrLimit) || errors.Is(err, build.ErrNoInflate) && !enableHelm
	if err != nil && kind == kustomization && !refused {
		rendered, err = a.kustomize(ctx, spec.Overrides, enableHelm, err)
	}
	return rendered, withRemedy(err)
}

func (a *App) renderer() build.Renderer {
	return build.Renderer{Repository: a.files, KubeVersion: a.kubeVersion, APIVersions: a.apiVersions, RootOnly: true, ToDeploy: true}
}

// setEscaper keeps --set from reading a value as a list or as further keys.
var setEscaper = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `{`, `\{`)

// spec has the plugin's parameters, and over them the .argocd-source files.
func (a *App) spec(renderer build.Renderer, kind sourceKind) (build.Spec, error) {
	release := build.Release{Name: cmp.Or(a.releaseName, a.name), Namespace: a.Namespace, Values: a.values}
	for _, name := range a.valuesFiles {
		file, err := a.Resolve(name)
		if err != nil {
			return build.Spec{}, fmt.Errorf("plugin parameter \"values-files\": %w", err)
		}
		release.ValuesFiles = append(release.ValuesFiles, file)
	}
	for _, key := range slices.Sorted(maps.Keys(a.set)) {
		release.Set = append(release.Set, values.Parameter{Name: key, Value: setEscaper.Replace(a.set[key])})
	}
	reader := releases.Reader{Files: a.files}
	source := reader.WithOverrides(releases.Source{Dir: a.dir, Root: a.root, Getenv: a.getenv}, a.instance)
	if kind != chart {
		spec, err := renderer.ArgoKustomization(source)
		return spec, cmp.Or(source.Err, err)
	}
	overrides := reader.ChartOf(source)
	if len(overrides.Missing) > 0 && overrides.Broken == nil {
		return build.Spec{}, fmt.Errorf("its .argocd-source files need %s, which is not in the repository", overrides.Missing[0])
	}
	return build.Spec{Dir: a.dir, IsChart: true, Release: release.With(overrides)}, overrides.Broken
}

// remedies are for the causes whose usual remedy does not work in the sidecar.
var remedies = map[error]string{
	build.ErrNoHelm:     "run the sidecar from Argo CD's image",
	build.ErrPlugin:     "meshpatch applies its config after the build, so take it out of the kustomization",
	build.ErrNoInflate:  "add that flag to the command in the plugin's plugin.yaml",
	build.ErrDependency: "commit charts/",
}

func withRemedy(err error) error {
	for cause, remedy := range remedies {
		if errors.Is(err, cause) {
			return fmt.Errorf("%w; %s", err, remedy)
		}
	}
	return err
}

// Repository is the copy of a repository that Argo CD hands to a plugin.
type Repository struct {
	// root and dir, the Application's directory, are absolute and free of symlinks.
	root, dir string
	files     render.Repository
	layout    *render.Layout
}

// openRepository climbs from dir along sourcePath. With the manifest-generate-paths annotation
// Argo CD sends only part of a repository, so it stops where the names no longer agree.
func openRepository(dir, sourcePath string) (Repository, error) {
	dir, err := render.Disk{}.Resolve(dir)
	if err != nil {
		return Repository{}, err
	}
	r := Repository{root: dir, dir: dir}
	for rest := path.Clean("/" + sourcePath); rest != "/" && path.Base(rest) == filepath.Base(r.root); rest = path.Dir(rest) {
		r.root = filepath.Dir(r.root)
	}
	r.files = render.Repository{Disk: render.Disk{MaxBytes: driver.DefaultMaxBytes}, Roots: []string{r.root}, Base: dir}
	r.layout = render.NewLayout(r.files)
	// Argo CD too looks at the whole repository.
	return r, r.files.CheckSymlinks(r.root)
}

// Resolve returns the real path of name, which is relative to the Application's directory.
// It fails unless that exists and is in the repository.
func (r Repository) Resolve(name string) (string, error) { return r.files.Find(r.dir, name) }
