package argocd

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func (a *App) helm(ctx context.Context) (Rendered, error) {
	args, err := a.helmArgs()
	if err != nil {
		return Rendered{}, err
	}
	return a.run(ctx, a.values, "helm", args)
}

// setEscaper keeps --set from reading a value as a list or as further keys.
var setEscaper = strings.NewReplacer(`\`, `\\`, `,`, `\,`, `{`, `\{`)

// helmArgs joins each value to its flag, so that none can be read as a flag of its own.
func (a *App) helmArgs() ([]string, error) {
	args := append([]string{"template", "--include-crds"}, a.clusterFlags("--")...)
	if a.Namespace != "" {
		args = append(args, "--namespace="+a.Namespace)
	}
	for _, name := range a.valuesFiles {
		file, err := a.Resolve(name)
		if err != nil {
			return nil, fmt.Errorf("plugin parameter \"values-files\": %w", err)
		}
		// Helm reads the flag as a CSV record, and would split a bare name at its commas.
		args = append(args, `--values="`+strings.ReplaceAll(file, `"`, `""`)+`"`)
	}
	if a.values != "" {
		args = append(args, "--values=-")
	}
	for _, key := range slices.Sorted(maps.Keys(a.set)) {
		if key == "" || strings.ContainsAny(key, ",=") {
			return nil, fmt.Errorf("plugin parameter \"set\": %q is not a key such as gateway.replicas", key)
		}
		args = append(args, "--set="+key+"="+setEscaper.Replace(a.set[key]))
	}
	return append(args, "--", cmp.Or(a.releaseName, a.name), "."), nil
}
