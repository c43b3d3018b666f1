package deploy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"meshpatch.dev/meshpatch/internal/source/build"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// This file expands an ApplicationSet, as far as the repository tells what it generates.
// https://argo-cd.readthedocs.io/en/stable/operator-manual/applicationset/Generators/

func (d *declarer) fromApplicationSet(r *manifest.Resource, cluster string) []deployment {
	spec := r.Peek("spec")
	set := &applicationSet{declarer: d, isGo: node.IsTrue(spec, "goTemplate")}
	var deployments []deployment
	for _, generator := range node.Items(spec, "generators") {
		apps, err := set.applications(spec, generator)
		if err != nil && changesLocalSource(node.Get(spec, "template", "spec")) {
			d.Strays[r.Origin(r.Line(), "").Path] = manifest.Source{
				Unrendered: "holds the ApplicationSet " + r.Name() + ", whose values and patches were not applied: " + err.Error(),
				Remedy:     "list what it deploys in .meshpatch.yaml, and leave this file out with --exclude",
			}
		}
		for _, app := range apps {
			deployments = append(deployments, d.fromApplication(node.Text(app, "metadata", "name"), node.Get(app, "spec"), cluster)...)
		}
	}
	for i := range deployments {
		deployments[i].parameterFiles = set.read
	}
	return deployments
}

// changesLocalSource reports whether an Application makes of a directory something other than its inferred unit.
func changesLocalSource(spec *node.Node) bool {
	return slices.ContainsFunc(sourcesOf(spec), func(source *node.Node) bool {
		return node.Text(source, "path") != "" && cmp.Or(node.Get(source, "helm"), node.Get(source, "kustomize")) != nil
	})
}

type applicationSet struct {
	*declarer
	// isGo is true for Go templates, and false for plain {{name}}.
	isGo bool
	// read holds the resolved paths of the files that gave parameters.
	read []string
}

func (s *applicationSet) applications(spec, generator *node.Node) ([]*node.Node, error) {
	all, err := s.generate(generator)
	if err != nil {
		return nil, err
	}
	apps := make([]*node.Node, len(all))
	for i, parameters := range all {
		filled, err := s.fill(node.Map(node.Entry("app", cmp.Or(node.Get(spec, "template"), node.Map())), node.Entry("patch", node.String(node.Text(spec, "templatePatch")))), parameters)
		if err != nil {
			return nil, err
		}
		patches, err := manifest.ParseFile("templatePatch", []byte(node.Text(filled, "patch")))
		if err != nil {
			return nil, err
		}
		apps[i] = node.Get(filled, "app")
		for _, patch := range patches {
			build.MergePatch(apps[i], patch)
		}
	}
	return apps, nil
}

// generate returns the parameters of each Application, as a map.
func (s *applicationSet) generate(generator *node.Node) (all []*node.Node, err error) {
	for kind, settings := range node.Fields(generator) {
		switch {
		case node.Get(settings, "template") != nil || node.Get(settings, "elementsYaml") != nil:
			err = errors.New("meshpatch does not read a generator's template or elementsYaml")
		case kind == "list":
			all = node.Items(settings, "elements")
		case kind == "git":
			all, err = s.fromGit(settings)
		case kind == "matrix" && len(node.Items(settings, "generators")) == 2:
			all, err = s.fromMatrix(node.Items(settings, "generators"))
		default:
			err = fmt.Errorf("meshpatch expands list, git and matrix generators, and this has %q", kind)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// fromMatrix pairs the parameters of two generators. The second may use those of the first, which win.
func (s *applicationSet) fromMatrix(generators []*node.Node) ([]*node.Node, error) {
	firsts, err := s.generate(generators[0])
	if err != nil {
		return nil, err
	}
	var all []*node.Node
	for _, first := range firsts {
		generator, err := s.fill(generators[1], first)
		if err != nil {
			return nil, err
		}
		seconds, err := s.generate(generator)
		if err != nil {
			return nil, err
		}
		if len(all)+len(seconds) > maxDeclared {
			return nil, fmt.Errorf("it generates more than %d Applications", maxDeclared)
		}
		for _, second := range seconds {
			all = append(all, merged(second, first))
		}
	}
	return all, nil
}

func merged(weaker, stronger *node.Node) *node.Node {
	both := node.Map()
	build.MergePatch(both, weaker)
	build.MergePatch(both, stronger)
	return both
}

func (s *applicationSet) fromGit(git *node.Node) ([]*node.Node, error) {
	var all []*node.Node
	for _, key := range []string{"directories", "files"} {
		for _, found := range s.matches(node.Items(git, key), key == "directories") {
			contents, place := []*node.Node{node.Map()}, pathParameters(found.name, "")
			if key == "files" {
				s.read = append(s.read, found.real)
				data, err := s.Repository.ReadFile(found.real)
				if err == nil {
					contents, err = manifest.ParseFile(found.name, data)
				}
				if err != nil {
					return nil, err
				}
				if place = pathParameters(path.Dir(found.name), path.Base(found.name)); len(contents) == 1 && node.IsList(contents[0]) {
					contents = node.Items(contents[0])
				}
			}
			if prefix := node.Text(git, "pathParamPrefix"); prefix != "" {
				place = node.Map(node.Entry(prefix, place))
			}
			for _, content := range contents {
				parameters := merged(content, place)
				values, err := s.fill(cmp.Or(node.Get(git, "values"), node.Map()), parameters)
				if err != nil {
					return nil, err
				}
				all = append(all, merged(parameters, node.Map(node.Entry("values", values))))
			}
		}
	}
	return all, nil
}

// match is a path from the root of the repository, and what it resolves to.
type match struct{ name, real string }

// matches returns the directories or files that a git generator's entries include and none excludes. Like Argo CD, it skips hidden directories.
func (s *applicationSet) matches(entries []*node.Node, wantDirectories bool) []match {
	var all []match
	for _, root := range slices.Concat(s.Repository.Roots, s.Named) {
		for _, entry := range entries {
			// A pattern that is malformed or leaves the repository matches nothing.
			names, _ := doublestar.Glob(os.DirFS(root), path.Clean(node.Text(entry, "path")), doublestar.WithNoFollow())
			for _, name := range names {
				real, _ := s.Repository.Find(root, name)
				info, _ := os.Stat(real)
				excluded := slices.ContainsFunc(entries, func(other *node.Node) bool {
					return node.IsTrue(other, "exclude") && doublestar.MatchUnvalidated(node.Text(other, "path"), name)
				})
				hidden := wantDirectories && strings.Contains("/"+name, "/.")
				if isDirectory(info) == wantDirectories && info != nil && !excluded && !hidden && !slices.Contains(all, match{name, real}) {
					all = append(all, match{name, real})
				}
			}
		}
		if len(all) > 0 {
			break
		}
	}
	return all
}

func isDirectory(info fs.FileInfo) bool { return info != nil && info.IsDir() }

func pathParameters(dir, file string) *node.Node {
	parameters := node.StringMap(map[string]string{
		"path": dir, "basename": path.Base(dir), "basenameNormalized": normalize(path.Base(dir)), "filename": file, "filenameNormalized": normalize(file),
	})
	node.Set(parameters, "segments", node.Strings(strings.Split(dir, "/")...))
	return node.Map(node.Entry("path", parameters))
}
