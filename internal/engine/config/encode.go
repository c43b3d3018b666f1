package config

import (
	"fmt"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/splice"
)

// Pipeline returns the config file that runs the steps.
func Pipeline(name string, steps []fn.Step, annotations ...node.Pair) ([]byte, error) {
	list := node.List()
	for _, step := range steps {
		node.Append(list, node.Map(node.Entry("kind", node.String(step.Definition.Kind)), node.Entry("spec", specOf(step))))
	}
	root := node.Resource(APIVersion, PipelineKind, "", name, node.Entry("spec", node.Map(node.Entry("steps", list))))
	annotations = slices.Insert(annotations, 0, node.Entry("config.kubernetes.io/local-config", node.String("true")))
	node.Set(node.Get(root, "metadata"), "annotations", node.Map(annotations...))
	text, err := splice.Write(root, splice.Form{Newline: "\n"})
	if err != nil {
		return nil, fmt.Errorf("cannot write the Pipeline: %w", err)
	}
	return text, nil
}

// specOf returns the fields that a step sets, or nil if it sets none.
func specOf(step fn.Step) *node.Node {
	return differences(node.From(step.Config), node.From(step.Definition.New()))
}

// differences leaves out the fields that are as in an empty config.
func differences(n, empty *node.Node) *node.Node {
	if node.Equal(n, empty) {
		return nil
	}
	for key, value := range node.Fields(n) {
		if blank := node.Get(empty, key); blank != nil && differences(value, blank) == nil {
			node.Delete(n, key)
		}
	}
	return n
}

// Command returns the command line that runs a step, without its input.
func Command(step fn.Step) string {
	return ShellWords(appendPairs([]string{"meshpatch", "run", step.Definition.Name()}, "", specOf(step)))
}

func appendPairs(pairs []string, path string, n *node.Node) []string {
	switch items := node.Items(n); {
	case node.IsScalar(n):
		return append(pairs, path+"="+n.Value)
	case len(items) > 0 && !slices.ContainsFunc(items, node.IsMap):
		return append(pairs, path+"="+strings.Join(node.Texts(n), ","))
	}
	for i, item := range node.Items(n) {
		pairs = appendPairs(pairs, fmt.Sprint(path, ".", i), item)
	}
	for key, value := range node.Fields(n) {
		pairs = appendPairs(pairs, strings.TrimPrefix(path+"."+key, "."), value)
	}
	return pairs
}

var shellSafe = lazy.NewRegexp(`^[\w./:=,@%+-]+$`)

// ShellWords joins words so that a POSIX shell reads each back as it is.
func ShellWords(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; !shellSafe().MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
