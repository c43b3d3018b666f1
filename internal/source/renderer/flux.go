package renderer

import (
	"regexp"
)

var fluxVariable = regexp.MustCompile(`\$?\$\{(\w+)(?::?[=-][^}\n]*)?\}`)

// substitute puts in the variables that a Flux Kustomization gives itself. Those of a ConfigMap or Secret stay as they are written.
func substitute(stream []byte, variables map[string]string) []byte {
	if len(variables) == 0 {
		return stream
	}
	return fluxVariable.ReplaceAllFunc(stream, func(reference []byte) []byte {
		value, given := variables[string(fluxVariable.FindSubmatch(reference)[1])]
		if !given || reference[1] == '$' {
			return reference
		}
		return []byte(value)
	})
}
