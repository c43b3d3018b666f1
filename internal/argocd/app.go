// Package argocd renders an Argo CD Application the way Argo CD would without a plugin.
//
// An Application has one source type, so a plugin that patches has to run kustomize or Helm itself.
package argocd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// App is an Application, as Argo CD describes it to a plugin.
type App struct {
	Repository
	Parameters
	// Namespace is the destination namespace.
	Namespace string

	name, kubeVersion string
	apiVersions       []string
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
		name:        cmp.Or(name, filepath.Base(repository.dir)),
		kubeVersion: getenv("KUBE_VERSION"),
		apiVersions: strings.FieldsFunc(getenv("KUBE_API_VERSIONS"), func(r rune) bool { return r == ',' }),
	}, nil
}

// Options are the choices of whoever installs the plugin. An Application cannot change them.
type Options struct {
	// EnableHelm lets a kustomization inflate charts.
	EnableHelm bool
}

// Rendered is an Application's manifests before the patch.
type Rendered struct {
	// Plain is true if the directory's own files are the manifests. Otherwise Stream holds them.
	Plain  bool
	Stream []byte
	// Warnings is what the tool wrote to stderr.
	Warnings string
}

type sourceKind string

const (
	directory     sourceKind = "a plain directory"
	kustomization sourceKind = "a kustomization"
	chart         sourceKind = "a Helm chart"
)

// kindOf decides as Argo CD does: a kustomization wins over a chart.
func kindOf(dir string) sourceKind {
	switch {
	case kustomizationIn(dir) != "":
		return kustomization
	case isFile(filepath.Join(dir, "Chart.yaml")):
		return chart
	default:
		return directory
	}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Render finds out what the Application's directory holds, and renders it.
func (a *App) Render(ctx context.Context, options Options) (Rendered, error) {
	kind := kindOf(a.dir)
	if err := a.suit(kind); err != nil {
		return Rendered{}, err
	}
	switch kind {
	case kustomization:
		return a.kustomize(ctx, options)
	case chart:
		return a.helm(ctx)
	default:
		return Rendered{Plain: true}, a.checkPlain(a.dir, map[string]bool{})
	}
}

// run starts the tool directly, so that no argument meets a shell.
func (a *App) run(ctx context.Context, stdin, tool string, args []string) (Rendered, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = a.dir, strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return Rendered{}, fmt.Errorf("this Application needs %s, which is not on the sidecar's PATH; run the sidecar from Argo CD's image", tool)
	case err != nil:
		return Rendered{}, fmt.Errorf("%s: %w: %s", tool, err, withRemedy(strings.TrimSpace(stderr.String())))
	}
	return Rendered{Stream: out, Warnings: stderr.String()}, nil
}

// remedies are for the errors of kustomize and Helm whose own advice does not work in the sidecar.
var remedies = []struct{ symptom, remedy string }{
	{"external plugins disabled", "meshpatch applies its config after the build, so take it out of the kustomization"},
	{"must specify --enable-helm", "add that flag to the command in the plugin's plugin.yaml"},
	{"missing in charts/ directory", "meshpatch fetches nothing, so commit charts/"},
}

func withRemedy(message string) string {
	for _, known := range remedies {
		if strings.Contains(message, known.symptom) {
			return message + "; " + known.remedy
		}
	}
	return message
}

// clusterFlags describes the destination cluster to Helm, or to the Helm inside kustomize.
func (a *App) clusterFlags(prefix string) []string {
	var flags []string
	if a.kubeVersion != "" {
		flags = append(flags, prefix+"kube-version="+a.kubeVersion)
	}
	for _, version := range a.apiVersions {
		flags = append(flags, prefix+"api-versions="+version)
	}
	return flags
}
