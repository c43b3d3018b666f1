package release

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// This file holds the generators of an ApplicationSet that read the repository.

// SecretType is the label that marks Argo CD's Secrets.
const SecretType = "argocd.argoproj.io/secret-type"

// fromClusters reads the repository's cluster Secrets. If none is selected, the clusters are registered in another way.
func (s *applicationSet) fromClusters(settings *node.Node) ([]*node.Node, error) {
	var secrets []*manifest.Resource
	if s.Clusters != nil {
		secrets = s.Clusters()
	}
	cluster := func(name, server string, metadata *node.Node) *node.Node {
		parameters := node.StringMap(map[string]string{"name": name, "nameNormalized": normalize(name), "server": server})
		labels, annotations := node.StringMap(node.TextMap(metadata, "labels")), node.StringMap(node.TextMap(metadata, "annotations"))
		node.Set(parameters, "metadata", node.Map(node.Entry("labels", labels), node.Entry("annotations", annotations)))
		return parameters
	}
	var all []*node.Node
	for _, secret := range secrets {
		if data := Data(secret); selects(node.Get(settings, "selector"), secret.Labels()) && !data["name"].Encrypted {
			all = append(all, cluster(data["name"].Text, data["server"].Text, secret.Peek("metadata")))
		}
	}
	if len(all) == 0 {
		s.asksServer, all = "clusters", []*node.Node{cluster(unknown, unknown, nil)}
	}
	return s.withValues(all, settings)
}

func (s *applicationSet) fromGit(git *node.Node) ([]*node.Node, error) {
	if len(s.roots()) == 0 {
		s.asksServer = "git"
		return []*node.Node{node.Map()}, nil
	}
	var all []*node.Node
	add := func(content *node.Node, dir, file string) {
		place := pathParameters(dir, file)
		if prefix := node.Text(git, "pathParamPrefix"); prefix != "" {
			place = node.Map(node.Entry(prefix, place))
		}
		all = append(all, Overlay(content, place))
	}
	for _, found := range s.matches(node.Items(git, "directories"), true) {
		add(node.Map(), found.name, "")
	}
	for _, found := range s.matches(node.Items(git, "files"), false) {
		s.read = append(s.read, found.real)
		documents, err := s.parametersIn(found.real)
		if err != nil {
			return nil, err
		}
		for _, content := range documents {
			add(content, path.Dir(found.name), path.Base(found.name))
		}
	}
	return s.withValues(all, git)
}

// parametersIn returns the map that a file holds, or each of a list of them.
func (s *applicationSet) parametersIn(file string) ([]*node.Node, error) {
	layers, err := s.open(file)
	if err != nil {
		return nil, err
	}
	for _, layer := range layers {
		s.noteStrings(layer, layer.Root)
		if node.IsList(layer.Root) {
			return node.Items(layer.Root), nil
		}
		if node.IsMap(layer.Root) {
			return []*node.Node{layer.Root}, nil
		}
	}
	return []*node.Node{node.Map()}, nil
}

// match is a path from the root of the repository, and what it resolves to.
type match struct{ name, real string }

// matches returns the directories or files that a git generator's entries include and none excludes.
// Like Argo CD, it skips hidden directories.
func (s *applicationSet) matches(entries []*node.Node, wantDirectories bool) []match {
	var all []match
	for _, root := range s.roots() {
		for _, entry := range entries {
			pattern := path.Clean(node.Text(entry, "path"))
			search := pattern
			if wildcard := strings.IndexAny(pattern, "*?["); wildcard >= 0 && !wantDirectories {
				search = path.Join(path.Dir(pattern[:wildcard]+"x"), "**")
			}
			for _, real := range s.Files.Glob(root, search) {
				name, _ := filepath.Rel(root, real) // Both are absolute.
				found := match{filepath.ToSlash(name), real}
				fits := func(entry *node.Node) bool { return matchesPath(node.Text(entry, "path"), found.name, wantDirectories) }
				excludes := func(entry *node.Node) bool { return node.IsTrue(entry, "exclude") && fits(entry) }
				if fits(entry) && s.Files.IsDir(real) == wantDirectories && !slices.ContainsFunc(entries, excludes) && !slices.Contains(all, found) {
					all = append(all, found)
				}
			}
		}
		if len(all) > 0 {
			break
		}
	}
	return all
}

// matchesPath uses path.Match for a directory. Files are listed by "git ls-files", whose * crosses a slash.
func matchesPath(pattern, name string, isDirectory bool) bool {
	if isDirectory {
		matches, _ := path.Match(path.Clean(pattern), name) // A malformed pattern matches nothing.
		return matches && !strings.Contains("/"+name, "/.")
	}
	return MatchesAcross(path.Clean(pattern), name)
}

var globParts = lazy.NewRegexp(`\*+|\?|\[[^\]]+\]|\{[^{}]*\}|[^*?\[{]+|.`)

// MatchesAcross matches a glob whose * and ? also match a slash, as Argo CD's do.
func MatchesAcross(glob, name string) bool {
	pattern, err := regexp.Compile("^" + globPattern(glob) + "$")
	return err == nil && pattern.MatchString(name)
}

func globPattern(glob string) string {
	return globParts().ReplaceAllStringFunc(glob, func(part string) string {
		switch {
		case part[0] == '*':
			return ".*"
		case part == "?":
			return "."
		case part[0] == '[' && len(part) > 1:
			return strings.Replace(part, "[!", "[^", 1)
		case part[0] == '{' && len(part) > 1:
			choices := lists.Map(strings.Split(part[1:len(part)-1], ","), globPattern)
			return "(" + strings.Join(choices, "|") + ")"
		}
		return regexp.QuoteMeta(part)
	})
}

func pathParameters(dir, file string) *node.Node {
	parameters := node.StringMap(map[string]string{
		"path": dir, "basename": path.Base(dir), "basenameNormalized": normalize(path.Base(dir)),
		"filename": file, "filenameNormalized": normalize(file),
	})
	node.Set(parameters, "segments", node.Strings(strings.Split(dir, "/")...))
	return node.Map(node.Entry("path", parameters))
}
