package main

import (
	"reflect"

	"github.com/spf13/cobra"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/engine/config"
)

// completeRun offers the functions, and after one its keys.
func completeRun(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return completeFunctions(), cobra.ShellCompDirectiveNoFileComp
	}
	var keys []cobra.Completion
	for _, definition := range functions.Definitions {
		if definition.Name() == args[0] {
			keys = config.PairStarts(reflect.TypeOf(definition.New()))
		}
	}
	return keys, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func completeFunctions() []cobra.Completion {
	var names []cobra.Completion
	for _, definition := range functions.Definitions {
		names = append(names, cobra.CompletionWithDesc(definition.Name(), definition.Summary))
	}
	return names
}
