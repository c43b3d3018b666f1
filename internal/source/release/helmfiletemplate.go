package release

import (
	"errors"
	"slices"
	"strings"
	"text/template"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// A helmfile's templates may run programs and read the environment. What needs either is marked as unknown, and the rest is read.

// isUnknown also takes a reference to a secret store, which helmfile resolves.
func isUnknown(text string) bool {
	return strings.Contains(text, unknown) || strings.Contains(text, "ref+")
}

// withoutUnknown returns a tree without the fields whose values are unknown. It shares the rest.
func withoutUnknown(n *node.Node) *node.Node {
	if n == nil || !isUnknown(node.JSON(n)) {
		return n
	}
	if !node.IsMap(n) {
		return nil
	}
	var fields []node.Pair
	for key, value := range node.Fields(n) {
		if !isUnknown(key) {
			fields = append(fields, node.Entry(key, withoutUnknown(value)))
		}
	}
	return node.Map(fields...)
}

// part is one document of a helmfile.
type part struct {
	text        string
	linesBefore int
}

func splitParts(text string) []part {
	parts := []part{{}}
	for i, line := range slices.Collect(strings.Lines(text)) {
		if strings.TrimSpace(line) == "---" && line[0] == '-' {
			parts = append(parts, part{linesBefore: i + 1})
		} else {
			parts[len(parts)-1].text += line
		}
	}
	return parts
}

// installedByValue matches the line of a release that the environment's values switch on or off.
var installedByValue = lazy.NewRegexp(`(?m)^([ -]*installed: *)\{\{[^{}\n]*(Values|\$)[^{}\n]*\}\}`)

func (s *state) parsePart(dir, file string, p part) (values.Layer, error) {
	if s.open {
		// The values that are not in sight may override a default that says no.
		p.text = installedByValue().ReplaceAllString(p.text, `${1}{{ "`+unknown+`" }}`)
	}
	layer, _, err := s.parseTemplate(dir, file, p, nil)
	return layer, err
}

// parseTemplate fills in a part and parses it. whole is false if something in it is unknown.
func (s *state) parseTemplate(dir, file string, p part, scope *node.Node) (layer values.Layer, whole bool, err error) {
	text, whole := p.text, true
	if strings.Contains(text, "{{") {
		if text, err = s.strict(dir, scope)(p.text); err != nil {
			text, whole = s.fillLines(dir, p.text, scope), false
		}
	}
	name := s.Files.Name(file)
	layers, err := parse(name, []byte(strings.Repeat("\n", p.linesBefore)+text))
	if err != nil {
		return values.Layer{}, false, err
	}
	layer = layers[len(layers)-1]
	layer.File = file
	if text != p.text {
		layer.Resource.TraceBy(filledLines{name, p, strings.Split(text, "\n")})
	}
	return layer, whole && !isUnknown(text), nil
}

// strict fails for all that is not known.
func (s *state) strict(dir string, scope *node.Node) filler {
	environment := node.Map(node.Entry("Name", node.String(s.environment)), node.Entry("Values", s.values))
	data := node.Map(node.Entry("Values", s.values), node.Entry("StateValues", s.values), node.Entry("Environment", environment))
	return goTemplate(Overlay(data, scope), template.FuncMap{
		"readFile": func(name string) (string, error) { return s.readFile(dir, name) },
		"required": func(_ string, value any) any { return value },
		"get":      s.get,
	}, "missingkey=error")
}

func (s *state) readFile(dir, name string) (string, error) {
	file, err := s.Files.Find(dir, name)
	if err != nil {
		return "", err
	}
	s.read = append(s.read, file)
	data, err := s.Files.ReadFile(file)
	return string(data), err
}

// get is helmfile's: a dotted path, perhaps a default, and a map.
func (s *state) get(path string, args ...any) (any, error) {
	var value any
	if len(args) > 0 {
		value = args[len(args)-1]
	}
	for key := range strings.SplitSeq(path, ".") {
		m, _ := value.(map[string]any)
		var found bool
		if value, found = m[key]; !found && len(args) == 2 && !s.open && !s.hasSecrets {
			return args[0], nil
		} else if !found {
			return nil, errors.New("the value is not known")
		}
	}
	return value, nil
}

var (
	action      = lazy.NewRegexp(`(?s)\{\{.*?\}\}`)
	opensBlock  = lazy.NewRegexp(`\{\{-?\s*(if|range|with|define)\s`)
	closesBlock = lazy.NewRegexp(`\{\{-?\s*end\s*-?\}\}`)
	includeLine = lazy.NewRegexp(`^\{\{-?\s*readFile "([^"]+)"\s*-?\}\}\s*$`)
)

// lenient fills each action by itself, and marks one that fails.
func (s *state) lenient(dir string, scope *node.Node) filler {
	strict := s.strict(dir, scope)
	return func(text string) (string, error) {
		if filled, err := strict(text); err == nil {
			return filled, nil
		}
		if opensBlock().MatchString(text) {
			return unknown, nil
		}
		return action().ReplaceAllStringFunc(text, func(one string) string {
			filled, err := strict(one)
			switch {
			case err == nil && !strings.Contains(filled, "\n"):
				return filled
			case scope == nil && strings.Contains(one, ".Release."):
				// It is filled in later, for each release.
				return one
			}
			return unknown
		}), nil
	}
}

// fillLines keeps the lines of a template that are there whatever its values are.
func (s *state) fillLines(dir, text string, scope *node.Node) string {
	fill := s.lenient(dir, scope)
	text = action().ReplaceAllStringFunc(text, func(one string) string { return strings.ReplaceAll(one, "\n", " ") })
	var out strings.Builder
	depth := 0
	for line := range strings.Lines(text) {
		inBlock := depth > 0
		depth += len(opensBlock().FindAllString(line, -1)) - len(closesBlock().FindAllString(line, -1))
		include := includeLine().FindStringSubmatch(line)
		switch {
		case include != nil && !inBlock:
			included, _ := s.readFile(dir, include[1]) // What it would define is then missing.
			line = included + "\n"
		case inBlock || depth > 0 || strings.TrimSpace(action().ReplaceAllString(line, "")) == "":
			line = "\n"
		default:
			line, _ = fill(strings.TrimSuffix(line, "\n")) // It marks what it cannot fill.
			line += "\n"
		}
		out.WriteString(line)
	}
	return out.String()
}

// filledLines leads from a line of a filled template to the same line in the template, if that has it.
type filledLines struct {
	path   string
	source part
	lines  []string
}

// Trace implements manifest.Tracer.
func (f filledLines) Trace(line int, _ node.Path) manifest.Origin {
	origin, at := manifest.Origin{Path: f.path}, line-f.source.linesBefore-1
	if at < 0 || at >= len(f.lines) {
		return origin
	}
	// Of equal lines, it is the one with as many before it.
	earlier := len(lists.Filter(f.lines[:at], func(other string) bool { return other == f.lines[at] }))
	for i, written := range strings.Split(f.source.text, "\n") {
		if written != f.lines[at] {
			continue
		}
		if earlier--; earlier < 0 {
			origin.Line = f.source.linesBefore + i + 1
			break
		}
	}
	return origin
}

// Beside implements manifest.Tracer.
func (f filledLines) Beside(int) string { return f.path }
