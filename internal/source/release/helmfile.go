package release

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// https://helmfile.readthedocs.io/en/latest/#configuration

var helmfileName = lazy.NewRegexp(`/(helmfile|helmfile\.d/[^/]+)\.ya?ml(\.gotmpl)?$`)

// IsHelmfile reports whether helmfile reads a path by default.
func IsHelmfile(path string) bool { return helmfileName().MatchString("/" + filepath.ToSlash(path)) }

// DefaultEnvironment is the one that helmfile uses unless it is given another.
const DefaultEnvironment = "default"

// Installed is a release of a helmfile in one environment.
type Installed struct {
	*values.Release
	Environment, KubeContext string
	// Directory is set in place of Release.Dir if the chart is a kustomization or plain manifests.
	Directory string
}

// Helmfile returns the releases of each environment of a helmfile, as far as they need no program, and the files that it read.
func (rd Reader) Helmfile(file string) (all []Installed, read []string, err error) {
	first, err := rd.load(file, DefaultEnvironment)
	environments := slices.Sorted(maps.Keys(first.environments))
	// Beside others, a default without values is only there for helmfile to parse the file.
	if len(environments) == 0 || slices.Equal(environments, []string{DefaultEnvironment}) {
		return first.installed(), first.read, err
	}
	err = nil
	for _, environment := range environments {
		if environment != DefaultEnvironment || first.environments[environment] {
			s, failure := rd.load(file, environment)
			err = cmp.Or(err, failure)
			all, read = append(all, s.installed()...), append(read, s.read...)
		}
	}
	return all, read, err
}

// state is what helmfile has read so far.
type state struct {
	Reader
	environment string
	// environments tells of each whether it has values.
	environments map[string]bool
	// values are the environment's. If open is true, a file of them is unknown, and if hasSecrets is, some are encrypted.
	values           *node.Node
	open, hasSecrets bool

	repositories map[string]values.Setting
	templates    map[string]*node.Node
	defaults     *node.Node
	releases     []entry
	read         []string
}

// entry is an item of releases, and the directory at which its paths start.
type entry struct {
	values.Layer
	dir string
}

func (rd Reader) load(file, environment string) (*state, error) {
	s := &state{
		Reader: rd, environment: environment, environments: map[string]bool{}, values: node.Map(),
		repositories: map[string]values.Setting{}, templates: map[string]*node.Node{},
	}
	return s, s.loadFrom(filepath.Dir(file), file, nil)
}

// maxHelmfiles is how many files one helmfile may read.
const maxHelmfiles = 1000

// loadFrom reads each part of a file with the values of the parts before it. The paths of a base start at dir.
func (s *state) loadFrom(dir, file string, above []string) error {
	if s.read = append(s.read, file); slices.Contains(above, file) || len(s.read) > maxHelmfiles {
		return fmt.Errorf("%s includes itself, or more than %d files", s.Files.Name(file), maxHelmfiles)
	}
	above = append(slices.Clip(above), file)
	data, err := s.Files.ReadFile(file)
	if err != nil {
		return fmt.Errorf("%s: %w", s.Files.Name(file), err)
	}
	var failure error
	for _, part := range splitParts(string(data)) {
		layer, err := s.parsePart(dir, file, part)
		failure = cmp.Or(failure, err)
		for _, name := range node.Texts(layer.Root, "bases") {
			// A base that cannot be read may hold values, but seldom releases.
			if base, err := s.Files.Find(dir, name); err != nil || s.loadFrom(dir, base, above) != nil {
				s.open = true
			}
		}
		s.take(dir, layer)
		for _, nested := range node.Items(layer.Root, "helmfiles") {
			failure = cmp.Or(failure, s.loadNested(dir, nested, above))
		}
	}
	return failure
}

func (s *state) loadNested(dir string, nested *node.Node, above []string) error {
	name := cmp.Or(node.Text(nested), node.Text(nested, "path"))
	files := s.Files.Glob(dir, name)
	if len(files) == 0 {
		return errors.New("a helmfile that it includes is not in the repository")
	}
	s.addValues(dir, node.Items(nested, "values"))
	var failure error
	for _, file := range files {
		failure = cmp.Or(failure, s.loadFrom(filepath.Dir(file), file, above))
	}
	return failure
}

func (s *state) take(dir string, part values.Layer) {
	for name, environment := range node.Fields(part.Root, "environments") {
		s.environments[name] = s.environments[name] || len(node.Items(environment, "values")) > 0
	}
	own := node.Get(part.Root, "environments", s.environment)
	s.addValues(dir, slices.Concat(node.Items(part.Root, "values"), node.Items(own, "values")))
	s.hasSecrets = s.hasSecrets || len(node.Items(own, "secrets")) > 0
	context := node.Map(node.Entry("kubeContext", node.Get(own, "kubeContext")))
	s.defaults = Overlay(Overlay(s.defaults, node.Get(part.Root, "helmDefaults")), context)
	for _, repository := range node.Items(part.Root, "repositories") {
		s.repositories[node.Text(repository, "name")] = in(part, repository, "url")
	}
	maps.Insert(s.templates, node.Fields(part.Root, "templates"))
	for _, release := range node.Items(part.Root, "releases") {
		s.releases = append(s.releases, entry{values.Layer{Resource: part.Resource, Root: release, File: part.File}, dir})
	}
}

// addValues adds to the values of the environment.
func (s *state) addValues(dir string, items []*node.Node) {
	var given values.Release
	for _, item := range items {
		s.addItem(&given, dir, item, nil, false)
		for _, layer := range given.Layers {
			if node.IsMap(layer.Root) {
				s.values = Overlay(s.values, layer.Root)
			}
		}
		given.Layers = nil
	}
	s.open = s.open || len(given.Missing) > 0
}

// addItem adds an item of a list of values: a map, or the name of a file.
func (s *state) addItem(release *values.Release, dir string, item, scope *node.Node, optional bool) {
	name := node.Text(item)
	file, err := s.Files.Find(dir, name)
	if err == nil && name != "" {
		s.read = append(s.read, file)
	}
	switch {
	case node.IsMap(item):
		if isUnknown(node.JSON(item)) {
			lack(release, "values that helmfile fills in")
		}
		release.Layers = append(release.Layers, values.Layer{Resource: release.Resource, Root: withoutUnknown(item), File: release.File})
	case isUnknown(name):
		lack(release, "a values file whose name helmfile fills in")
	case err != nil && !optional:
		// A hook may write it, or Git may ignore it.
		lack(release, "the values file %s", name)
	case err != nil || !strings.HasSuffix(name, ".gotmpl"):
		s.addNamed(release, dir, name, optional)
	default:
		data, _ := s.Files.ReadFile(file) // Then it gives no values.
		layer, whole, err := s.parseTemplate(dir, file, part{text: string(data)}, scope)
		if !whole || err != nil {
			lack(release, "what helmfile fills into %s", s.Files.Name(file))
		}
		addMap(release, layer.Resource, withoutUnknown(layer.Root))
	}
}

func (s *state) installed() []Installed {
	var all []Installed
	for _, e := range s.releases {
		own := e.Root
		e.Root = s.inherited(own, nil)
		scope := node.Map(node.Entry("Release", node.Map(
			node.Entry("Name", node.Get(e.Root, "name")), node.Entry("Namespace", node.Get(e.Root, "namespace")),
			node.Entry("Labels", node.Get(e.Root, "labels")),
		)))
		e.Root, _ = s.lenient(e.dir, scope).fill(e.Root) // It marks what it cannot fill.
		condition := node.Get(s.values, strings.Split(node.Text(e.Root, "condition"), ".")...)
		if node.Text(e.Root, "installed") != "false" && node.Text(condition) != "false" && !isUnknown(node.Text(e.Root, "chart")) {
			installed := s.release(e, scope)
			if node.Get(own, "inherit") != nil {
				// New values go into the release's own list, and not into a template's.
				installed.Node = own
			}
			all = append(all, installed)
		}
	}
	return all
}

// inherited lays a release or a template over those that it inherits. helmfile joins their lists, such as values.
func (s *state) inherited(own *node.Node, above []string) *node.Node {
	var merged *node.Node
	for _, inherit := range node.Items(own, "inherit") {
		if name := node.Text(inherit, "template"); !slices.Contains(above, name) && len(above) < maxInherited {
			template := node.Clone(s.inherited(s.templates[name], append(slices.Clip(above), name)))
			for _, key := range node.Texts(inherit, "except") {
				node.Delete(template, key)
			}
			merged = joined(merged, template)
		}
	}
	return joined(merged, own)
}

// maxInherited is how deep templates may inherit from one another.
const maxInherited = 5

func joined(weaker, stronger *node.Node) *node.Node {
	both := Overlay(weaker, stronger)
	for key, earlier := range node.Fields(weaker) {
		if later := node.Get(stronger, key); node.IsList(earlier) && node.IsList(later) {
			node.Set(both, key, node.List(slices.Concat(earlier.Content, later.Content)...))
		}
	}
	return both
}

func (s *state) release(e entry, scope *node.Node) Installed {
	known := withoutUnknown(e.Root)
	release := &values.Release{
		Deployer: values.Helmfile, Resource: e.Resource, File: e.File, Node: e.Root, ValuesKeys: []string{"values"},
		Name: cmp.Or(node.Text(known, "name"), "release-name"), Namespace: node.Text(known, "namespace"), Options: OptionsOf(known),
	}
	installed := Installed{Release: release, Environment: s.environment}
	installed.KubeContext = cmp.Or(node.Text(known, "kubeContext"), node.Text(withoutUnknown(s.defaults), "kubeContext"))
	chart := node.Text(known, "chart")
	switch dir, err := s.Files.Find(e.dir, chart); {
	case err == nil && s.isChart(dir):
		s.useDirectory(release, dir)
	case err == nil && chart != "" && s.Files.IsDir(dir):
		installed.Directory = dir
	default:
		s.useRepository(release, chart)
		setVersion(release, in(e.Layer, known, "version"))
		s.useCached(release)
	}
	if isUnknown(node.Text(e.Root, "installed")) {
		lack(release, "the value that tells whether helmfile installs it")
	}
	optional := !slices.Contains([]string{"", "Error"}, node.Text(known, "missingFileHandler"))
	for _, item := range slices.Concat(node.Items(e.Root, "valuesTemplate"), node.Items(e.Root, "values")) {
		s.addItem(release, e.dir, item, scope, optional)
	}
	for _, key := range []string{"setTemplate", "set", "setString"} {
		for _, item := range node.Items(e.Root, key) {
			addSet(release, item, key == "setString")
		}
	}
	for _, key := range []string{"secrets", "dependencies", "jsonPatches", "strategicMergePatches", "transformers", "postRenderer", "forceNamespace"} {
		if !node.IsNull(node.Get(e.Root, key)) {
			lack(release, "the %s of the helmfile's release %s", key, release.Name)
		}
	}
	return installed
}

func (s *state) useRepository(release *values.Release, chart string) {
	name, rest, _ := strings.Cut(chart, "/")
	if repository, listed := s.repositories[name]; listed {
		release.RepositoryAt, chart = repository, strings.TrimSuffix(node.Text(repository.Node), "/")+"/"+rest
		if node.IsTrue(repository.Root, "oci") {
			chart = "oci://" + strings.TrimPrefix(chart, "oci://")
		}
	}
	release.Repository, release.Chart = splitAddress(chart)
	if !strings.Contains(name, ":") {
		release.RepositoryName = name
	}
	if !strings.Contains(release.Repository, "://") || isUnknown(release.Repository) {
		release.Repository = ""
	}
}

func addSet(release *values.Release, item *node.Node, isString bool) {
	name, value := node.Text(item, "name"), escapeCommas(node.Text(item, "value"))
	if list := node.Texts(item, "values"); len(list) > 0 {
		value = "{" + strings.Join(list, ",") + "}"
	}
	if isUnknown(name+value) || node.Get(item, "file") != nil {
		lack(release, "the value that helmfile sets for %s", name)
		return
	}
	addParameter(release, release.Resource, node.Get(item, "value"), values.Parameter{Name: name, Value: value, IsString: isString})
}
