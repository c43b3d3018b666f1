package install

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

// Helm gives the global values of an umbrella chart to its own templates and to all of its dependencies.
// Who reads one is told from the templates and not from a render, which shows only the branches that today's values take.

// SharedGlobal says which chart that is not Istio's reads a value too, or is nil. The keys are those in the whole of one of c's layers.
func (c *Chart) SharedGlobal(layer values.Layer, keys []string) error {
	at := slices.Index(keys, "global")
	if at < 0 {
		return nil
	}
	// The keys before it lead to a release's values, and from there down through the aliases of its dependencies.
	umbrella, aliases := c.Release, []string(nil)
	for umbrella.Parent != nil && !slices.Contains(keys[:at], umbrella.Alias) {
		umbrella, aliases = umbrella.Parent, slices.Insert(aliases, 0, umbrella.Alias)
	}
	if umbrella == c.Release {
		return nil
	}
	below := keys[at+1:]
	isUmbrella := func(r *values.Release) bool {
		return r == umbrella || r.Dir == umbrella.Dir && layer.File == filepath.Join(r.Dir, "values.yaml")
	}
	name := strings.Join(keys[at:], ".")
	// The other global values that an upgrade changes have names that only Istio uses.
	isCommonName := slices.Equal(below, []string{"tag"}) || slices.Equal(below, []string{"hub"})
	way := fmt.Sprintf("give Istio's charts their own, as in %s.%s, and take it out of global", strings.Join(aliases, "."), name)
	for _, r := range c.all {
		if _, isIstios := ChartOf(r, c.all); isIstios || r.Templates == nil || !isWithin(r, isUmbrella) {
			continue
		}
		switch text, err := r.Templates(); {
		case err != nil && isCommonName:
			return fmt.Errorf(`the chart %s gets %s too and may read it (%w); run "helm dependency build", or %s`, r.Chart, name, err, way)
		case readsGlobal(text+textsOf(r.Layers), below):
			return fmt.Errorf("the chart %s, which is no part of Istio, reads %s too; %s", r.Chart, name, way)
		}
	}
	return nil
}

func isWithin(r *values.Release, isUmbrella func(*values.Release) bool) bool {
	return r != nil && (isUmbrella(r) || isWithin(r.Parent, isUmbrella))
}

// textsOf returns the strings of some values, which a chart may pass to tpl.
func textsOf(layers []values.Layer) string {
	var text strings.Builder
	for _, layer := range layers {
		node.Walk(layer.Root, func(n *node.Node) { text.WriteString("\n" + n.Value) })
	}
	return text.String()
}

var (
	templateAction = lazy.NewRegexp(`(?s)\{\{.*?\}\}`)
	// followsIstio matches a line that is meant to change with Istio: one of its images, or a label that only tells of the version.
	followsIstio = lazy.NewRegexp(`[/"](?:proxyv2|pilot|install-cni|ztunnel|istioctl)[:"]|\.proxy\.image\b|app\.kubernetes\.io/version`)
	// keySpelling turns (.Values.global).tag and index .Values "global" "tag" into the plain form.
	keySpelling  = strings.NewReplacer(`" "`, ".", `global "`, "global.", `).`, ".")
	globalValue  = lazy.NewRegexp(`[."]global\b((?:\.\w+)*)`)
	allValues    = lazy.NewRegexp(`\.Values(?:\.AsMap)?\s*(?:\||\)|-?\}\})`)
	printsValues = lazy.NewRegexp(`\b(?:range|(?:to|mustTo)\w*(?:Yaml|Json|Toml)\w*)\b`)
)

// readsGlobal reports whether some templates may read the value at the keys below global.
func readsGlobal(text string, keys []string) bool {
	var actions []string
	for _, at := range templateAction().FindAllStringIndex(text, -1) {
		action := text[at[0]:at[1]]
		rest, _, _ := strings.Cut(text[at[1]:], "\n")
		line := text[strings.LastIndex(text[:at[0]], "\n")+1:at[1]] + rest
		isComment := strings.HasPrefix(strings.TrimLeft(action, "{- "), "/*") || strings.HasPrefix(strings.TrimSpace(line), "#")
		if !isComment && !followsIstio().MatchString(line) && !strings.Contains(action, "sha256sum") {
			actions = append(actions, action)
		}
	}
	for _, action := range actions {
		prints := printsValues().MatchString(action)
		if prints && allValues().MatchString(action) {
			return true
		}
		for _, found := range globalValue().FindAllStringSubmatch(keySpelling.Replace(action), -1) {
			read := strings.Split(found[1], ".")[1:]
			common := min(len(read), len(keys))
			if !slices.Equal(read[:common], keys[:common]) {
				continue
			}
			if common == len(keys) || prints {
				return true
			}
			// The map is handed on, by with, a variable or include, so any action that starts at the key may read it.
			atKey := regexp.MustCompile(`(?:(?:[\s({)]|\$\w+)\.|")` + regexp.QuoteMeta(keys[common]) + `\b`)
			if slices.ContainsFunc(actions, atKey.MatchString) {
				return true
			}
		}
	}
	return false
}
