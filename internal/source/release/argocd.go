package release

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// https://github.com/argoproj/argo-cd/blob/master/reposerver/repository/repository.go

// Application is one of Argo CD's, which an ApplicationSet may have generated.
type Application struct {
	// Resource is the Application or the ApplicationSet.
	Resource *manifest.Resource
	Name     string
	Spec     *node.Node
	// Unknown says why parts of its sources are not known, or is "".
	Unknown string
	// Inputs holds the resolved paths of the files that it was generated from.
	Inputs []string
	// parameters holds those of the generator that stand in Spec as their own nodes.
	parameters []values.Setting
}

// Applications returns those that a resource is or generates. After an error there may be more.
func (rd Reader) Applications(r *manifest.Resource) ([]Application, error) {
	switch {
	case r.Is("argoproj.io", "Application"):
		return []Application{{Resource: r, Name: r.Name(), Spec: node.Get(r.Root(), "spec")}}, nil
	case r.Is("argoproj.io", "ApplicationSet"):
		return rd.expand(r)
	}
	return nil, nil
}

// Source is one source of an Application.
type Source struct {
	App Application
	// Node has the directory's override files merged in. Declared is as the Application has it.
	Node, Declared *node.Node
	// Dir is the resolved directory and Root that of its repository. Both are "" if it is not in this one.
	Dir, Root string
	// At most one is true. Neither is for plain manifests.
	IsChart, IsKustomization bool
	// Getenv gives the variables of Argo CD's build environment.
	Getenv func(name string) string
	// Inputs holds the paths of the override files, which need not exist.
	Inputs []string
	Err    error
}

// Sources returns those that give manifests.
func (rd Reader) Sources(app Application) []Source {
	var sources []Source
	for _, declared := range values.ArgoSources(app.Spec) {
		dir, chart, url := node.Text(declared, "path"), node.Text(declared, "chart"), node.Text(declared, "repoURL")
		isImage := strings.HasPrefix(url, "oci://") && path.Clean(dir) == "."
		if dir == "" && chart == "" && !isImage {
			continue
		}
		source := Source{App: app, Node: declared, Declared: declared, Getenv: buildEnvironment(app, declared)}
		if chart == "" && !isImage {
			source.Dir, source.Root = rd.Directory(dir)
		}
		if source.Dir != "" {
			source = rd.WithOverrides(source, app.Name)
		}
		has := func(tool string) bool { return node.IsMap(node.Get(source.Node, tool)) }
		switch {
		case source.Dir == "":
			source.IsChart = chart != "" || isImage || has("helm") || strings.Contains(dir, "charts/")
		case has("helm") && rd.isChart(source.Dir):
			source.IsChart = true
		case !onlyDefaults(node.Get(source.Node, "directory")):
		default:
			source.IsKustomization = rd.isKustomization(source.Dir)
			source.IsChart = !source.IsKustomization && rd.isChart(source.Dir)
		}
		sources = append(sources, source)
	}
	return sources
}

// onlyDefaults reports whether Argo CD drops a source's directory field, which then does not decide its type.
func onlyDefaults(directory *node.Node) bool {
	return !node.IsTrue(directory, "recurse") && node.Text(directory, "include")+node.Text(directory, "exclude") == ""
}

// anyRevision stands for the commit, which charts use as an image's tag.
const anyRevision = "0123456789abcdef0123456789abcdef01234567"

func buildEnvironment(app Application, source *node.Node) func(string) string {
	variables := map[string]string{
		"ARGOCD_APP_NAME":                   app.Name,
		"ARGOCD_APP_NAMESPACE":              node.Text(app.Spec, "destination", "namespace"),
		"ARGOCD_APP_PROJECT_NAME":           node.Text(app.Spec, "project"),
		"ARGOCD_APP_REVISION":               anyRevision,
		"ARGOCD_APP_REVISION_SHORT":         anyRevision[:7],
		"ARGOCD_APP_REVISION_SHORT_8":       anyRevision[:8],
		"ARGOCD_APP_SOURCE_PATH":            node.Text(source, "path"),
		"ARGOCD_APP_SOURCE_REPO_URL":        node.Text(source, "repoURL"),
		"ARGOCD_APP_SOURCE_TARGET_REVISION": node.Text(source, "targetRevision"),
	}
	return func(name string) string { return variables[name] }
}

// Expand fills in the variables of the build environment.
func (s Source) Expand(text string) string {
	return os.Expand(text, func(name string) string {
		if name == "$" {
			return name
		}
		return s.Getenv(name)
	})
}

// WithOverrides applies the .argocd-source files in a source's directory.
func (rd Reader) WithOverrides(source Source, app string) Source {
	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + app + ".yaml"} {
		file := filepath.Join(source.Dir, name)
		source.Inputs = append(source.Inputs, file)
		patches, err := rd.open(file)
		if !errors.Is(err, fs.ErrNotExist) {
			source.Err = cmp.Or(source.Err, err)
		}
		for _, patch := range patches {
			if node.IsMap(patch.Root) {
				source.Node = Overlay(source.Node, patch.Root)
			}
		}
	}
	return source
}

// ChartOf reads a source that is a chart.
func (rd Reader) ChartOf(source Source) *values.Release {
	r, helm := source.App.Resource, node.Get(source.Node, "helm")
	release := &values.Release{
		Deployer: values.ArgoCD, Resource: r, Node: source.Declared, ValuesKeys: []string{"helm", "valuesObject"}, Broken: source.Err,
		Name:      cmp.Or(node.Text(helm, "releaseName"), source.App.Name),
		Namespace: cmp.Or(node.Text(helm, "namespace"), node.Text(source.App.Spec, "destination", "namespace")),
		Options:   OptionsOf(helm),
		Inputs:    slices.Clone(source.App.Inputs),
	}
	if source.Dir != "" {
		rd.useDirectory(release, source.Dir)
	} else {
		rd.useRemoteSource(release, source.Declared)
		source.Dir, source.Root = release.Dir, release.Dir
	}
	if source.App.Unknown != "" {
		lack(release, "%s", source.App.Unknown)
	}
	rd.addValueFiles(release, source)
	switch object, text := node.Get(helm, "valuesObject"), node.Get(helm, "values"); {
	case node.IsNull(object) && node.IsScalar(text):
		release.ValuesKeys = []string{"helm", "values"}
		addText(release, r, text, text.Value)
	case object == node.Get(source.Declared, "helm", "valuesObject"):
		addInline(release)
	default:
		addMap(release, r, object)
	}
	// Helm applies --set-string after --set.
	for _, isString := range []bool{false, true} {
		for _, parameter := range node.Items(helm, "parameters") {
			// Argo CD Image Updater writes the key in lower case.
			if (node.IsTrue(parameter, "forceString") || node.IsTrue(parameter, "forcestring")) == isString {
				value := escapeCommas(source.Expand(node.Text(parameter, "value")))
				addParameter(release, r, node.Get(parameter, "value"), values.Parameter{Name: node.Text(parameter, "name"), Value: value, IsString: isString})
			}
		}
	}
	for _, parameter := range node.Items(helm, "fileParameters") {
		file, _ := rd.Files.Find(rd.locate(source, node.Text(parameter, "path"))) // ReadFile fails too.
		if data, err := rd.Files.ReadFile(file); err != nil {
			lack(release, "the file %s", node.Text(parameter, "path"))
		} else {
			release.Inputs = append(release.Inputs, file)
			addAt(release, values.Layer{Resource: r}, node.Text(parameter, "name"), node.String(string(data)))
		}
	}
	useParameters(release, source.App.parameters)
	return release
}

// OptionsOf reads the options of a source's helm or kustomize field, or of an entry of helmCharts.
func OptionsOf(settings *node.Node) values.Options {
	return values.Options{
		KubeVersion: node.Text(settings, "kubeVersion"), APIVersions: node.Texts(settings, "apiVersions"),
		WithoutCRDs: node.IsTrue(settings, "skipCrds"), WithoutHooks: node.IsTrue(settings, "skipHooks"),
		WithoutTests: node.IsTrue(settings, "skipTests"), WithoutSchema: node.IsTrue(settings, "skipSchemaValidation"),
	}
}

func (rd Reader) useRemoteSource(release *values.Release, source *node.Node) {
	setRepository(release, at(release.Resource, source, "repoURL"))
	setVersion(release, at(release.Resource, source, "targetRevision"))
	switch chart, dir := node.Text(source, "chart"), path.Clean(node.Text(source, "path")); {
	case chart != "":
		// A Helm repository without a scheme is a registry.
		if release.Repository != "" && !strings.Contains(release.Repository, "://") {
			release.Repository = "oci://" + release.Repository
		}
		release.Repository, release.Chart = splitAddress(strings.TrimSuffix(release.Repository, "/") + "/" + chart)
	case dir == ".":
		release.Repository, release.Chart = splitAddress(release.Repository)
	default:
		// It is in another Git repository.
		release.Chart = path.Base(dir)
		return
	}
	rd.useCached(release)
}

var bareComma = lazy.NewRegexp(`\\?,`)

// escapeCommas is Argo CD's cleanSetParameters.
func escapeCommas(value string) string {
	if strings.HasPrefix(value, "{") && strings.HasSuffix(value, "}") {
		return value
	}
	return bareComma().ReplaceAllString(value, `\,`)
}

// locate returns the directory at which the name of a file starts, or "" if that is not in this repository, and the rest of the name.
func (rd Reader) locate(source Source, name string) (dir, rest string) {
	first, rest, _ := strings.Cut(name, "/")
	isRef := func(other *node.Node) bool {
		return node.Text(other, "ref") != "" && "$"+node.Text(other, "ref") == first
	}
	ref := lists.First(values.ArgoSources(source.App.Spec), isRef)
	if ref == nil {
		if name = source.Expand(name); strings.HasPrefix(name, "/") {
			return source.Root, name[1:]
		}
		return source.Dir, name
	}
	rest = source.Expand(rest)
	if source.Root != "" && node.Text(ref, "repoURL") == node.Text(source.Declared, "repoURL") {
		return source.Root, rest
	}
	// The repository is taken for this one if the file's first directory is here.
	for _, root := range rd.roots() {
		if top, _, _ := strings.Cut(path.Clean(rest), "/"); rd.Files.Has(root, top) {
			return root, rest
		}
	}
	return "", rest
}

func (rd Reader) addValueFiles(release *values.Release, source Source) {
	helm := node.Get(source.Node, "helm")
	names, optional := node.Texts(helm, "valueFiles"), node.IsTrue(helm, "ignoreMissingValueFiles") || source.App.Unknown != ""
	// A glob leaves out a file that is named by itself, and one that an earlier glob has.
	taken := map[string]bool{}
	for _, name := range names {
		file, _ := rd.Files.Find(rd.locate(source, name)) // It is reported below.
		taken[file] = true
	}
	for _, name := range names {
		dir, rest := rd.locate(source, name)
		switch isGlob := strings.ContainsAny(rest, "*?[") && !strings.Contains(rest, "://"); {
		case dir == "" && name == "values.yaml":
			// These are the remote chart's defaults.
		case strings.HasPrefix(name, "$") && dir != source.Root && !isGlob && !rd.Files.Has(dir, rest) && !optional:
			lack(release, "the values file %s", name)
		case dir == "" || !isGlob:
			rd.addNamed(release, dir, rest, optional)
		default:
			files := rd.Files.Glob(dir, rest)
			if len(files) == 0 && !optional {
				fail(release, fmt.Errorf("no values file matches %q", name))
			}
			for _, file := range files {
				if !taken[file] {
					taken[file] = true
					rd.addFile(release, file)
				}
			}
		}
	}
}
