package build

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/yaml"

	"meshpatch.dev/meshpatch/internal/source/release"
	"meshpatch.dev/meshpatch/internal/source/render"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/secret"
)

// givenValues holds each value that went into a failed render, so that its error can say where the value is and not what it is.
type givenValues struct {
	// places holds the file and line of each value, or "".
	places map[string]string
	// nameFields are the fields whose values name something, and may be shown.
	nameFields []string
	names      map[string]bool
}

// kustomizeNames are the fields by which kustomize finds files, resources and fields.
var kustomizeNames = []string{
	"apiVersion", "kind", "group", "version", "name", "namespace", "op", "path", "from", "fieldPath", "fieldPaths", "behavior", "type",
	"resources", "components", "bases", "files", "envs", "env", "crds", "configurations", "app", "labelSelector",
	"patchesStrategicMerge", "generators", "transformers", "paths", "valuesFile",
}

func newGivenValues(nameFields ...string) givenValues {
	return givenValues{places: map[string]string{}, nameFields: nameFields, names: map[string]bool{}}
}

func (r Renderer) kustomizationValues(spec Spec, streams [][]byte) givenValues {
	given := newGivenValues(kustomizeNames...)
	if root, _ := render.NewLayout(r.Repository).At(spec.Dir); root != nil {
		for _, k := range root.Closure() {
			given.addFile(r.Repository, k.File)
			for _, read := range k.Reads {
				given.addFile(r.Repository, read.Path)
				if relative, err := filepath.Rel(k.Dir(), read.Path); err == nil {
					given.names[relative] = true
				}
			}
		}
	}
	given.addTree(node.From(spec.Overrides), "", nowhere, 0)
	for _, stream := range streams {
		given.addText(stream, nowhere, 0)
	}
	return given
}

func (r Renderer) chartValues(dir string, settings Release) givenValues {
	given := newGivenValues()
	for _, setting := range settings.Set {
		given.add(setting.Value, "")
		given.add(release.Unescape(setting.Value), "")
	}
	given.addText([]byte(settings.Values), nowhere, 0)
	for _, file := range slices.Backward(settings.ValuesFiles) {
		given.addFile(r.Repository, file)
	}
	// helm has reported what cannot be listed.
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == "values.yaml" {
			given.addFile(r.Repository, path)
		}
		return nil
	})
	return given
}

// nowhere is the place of a value that is in no file.
func nowhere(int) string { return "" }

func (g givenValues) add(value, place string) {
	value = strings.TrimSpace(value)
	if _, known := g.places[value]; !known && value != "true" && value != "false" && value != "null" {
		g.places[value] = place
	}
}

func (g givenValues) addFile(files render.Repository, path string) {
	data, _ := files.ReadFile(path) // What cannot be read is in no error.
	g.addText(new(withheld).withhold(data), func(line int) string { return fmt.Sprintf("%s:%d", files.Name(path), line) }, 0)
}

// addText takes YAML, or else lines such as those of an env file.
func (g givenValues) addText(text []byte, place func(line int) string, embedding int) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	documents := 0
	for {
		var document node.Node
		if decoder.Decode(&document) != nil || len(document.Content) == 0 || node.IsScalar(document.Content[0]) {
			break
		}
		g.addTree(document.Content[0], "", place, embedding)
		documents++
	}
	if documents > 0 {
		return
	}
	for i, line := range strings.Split(string(text), "\n") {
		g.add(line, place(i+1))
		if at := strings.IndexAny(line, "=:"); at >= 0 {
			g.add(strings.Trim(line[at+1:], `"' `+"\r"), place(i+1))
		}
	}
}

func (g givenValues) addTree(n *node.Node, field string, place func(line int) string, embedding int) {
	for key, value := range node.Fields(n) {
		g.addTree(value, key, place, embedding)
	}
	for _, item := range node.Items(n) {
		g.addTree(item, field, place, embedding)
	}
	switch {
	case !node.IsScalar(n):
	case slices.Contains(g.nameFields, field) && !strings.ContainsAny(n.Value, "\n{"):
		g.names[n.Value] = true
	default:
		g.add(n.Value, place(n.Line))
		if embedding < maxEmbedding && strings.ContainsAny(n.Value, "\n={") {
			g.addText([]byte(n.Value), func(int) string { return place(n.Line) }, embedding+1)
		}
	}
}

// standIn returns what to show for a value.
func (g givenValues) standIn(value string) string {
	if place := g.places[strings.TrimSpace(value)]; place != "" {
		return "(the value at " + place + ")"
	}
	return secret.Hidden
}

// ownWords matches what a message already shows for a value, and the path of a manifest that is absent.
var ownWords = regexp.MustCompile(`\(the value at [^)]*\)|\(hidden\)|[\w./-]+\.ya?ml: file does not exist`)

// hideIn returns a message without the values, but for those within a match of a pattern to keep.
func (g givenValues) hideIn(message string, keep ...*regexp.Regexp) string {
	var kept [][]int
	for _, pattern := range append(keep, ownWords) {
		kept = append(kept, pattern.FindAllStringIndex(message, -1)...)
	}
	// A file's name stays whole, though a part of it is some value too.
	for name := range g.names {
		if filepath.Ext(name) != "" && !strings.ContainsAny(name, ":?@") {
			for _, span := range secret.Occurrences(message, name, "") {
				kept = append(kept, []int{span.Start, span.End})
			}
		}
	}
	var spans []secret.Span
	for value := range g.places {
		if !g.names[value] {
			spans = append(spans, secret.Occurrences(message, value, g.standIn(value))...)
			spans = append(spans, secret.Occurrences(message, base64.StdEncoding.EncodeToString([]byte(value)), g.standIn(value))...)
		}
	}
	spans = slices.DeleteFunc(spans, func(span secret.Span) bool {
		return slices.ContainsFunc(kept, func(part []int) bool { return part[0] <= span.Start && span.End <= part[1] })
	})
	slices.SortFunc(spans, func(a, b secret.Span) int { return strings.Compare(a.Shown, b.Shown) })
	return secret.HideInput(secret.Replace(message, spans))
}
