package released

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// Commands returns a line of the contract for the command, for each one below it, and for each of their flags.
func Commands(command *cobra.Command) []string {
	if !command.HasParent() {
		command.InitDefaultCompletionCmd()
		command.InitDefaultVersionFlag()
	}
	path := command.CommandPath()
	lines := []string{"command " + path}
	add := func(flag *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("flag %s --%s %s default=%q", path, flag.Name, flag.Value.Type(), flag.DefValue))
		if flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("flag %s -%s is --%s", path, flag.Shorthand, flag.Name))
		}
	}
	command.LocalFlags().VisitAll(add)
	command.InheritedFlags().VisitAll(add)
	for _, child := range command.Commands() {
		lines = append(lines, Commands(child)...)
	}
	return lines
}

// Fields returns a line of the contract for each field of a document, with its type in YAML or JSON. Go's names are no part of it.
func Fields(kind string, t reflect.Type) []string { return fields(kind, "", t, nil) }

func fields(key, shape string, t reflect.Type, above []reflect.Type) []string {
	line := func(name string) []string { return []string{"field " + key + " " + shape + name} }
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[yaml.Node](), t == reflect.TypeFor[json.RawMessage]():
		return line("any")
	case pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()), t.Kind() == reflect.String:
		return line("string")
	case t.Kind() == reflect.Pointer:
		return fields(key, shape, t.Elem(), above)
	case t.Kind() == reflect.Slice:
		return fields(key, shape+"list of ", t.Elem(), above)
	case t.Kind() == reflect.Map:
		return fields(key, shape+"map of ", t.Elem(), above)
	case t.Kind() == reflect.Bool:
		return line("boolean")
	case t.ConvertibleTo(reflect.TypeFor[float64]()):
		return line("number")
	case t.Kind() != reflect.Struct:
		return line("any")
	case slices.Contains(above, t):
		return line("object")
	}
	lines := line("object")
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		lines = append(lines, fields(key+"."+name, "", field.Type, append(above, t))...)
		for value := range strings.FieldsFuncSeq(field.Tag.Get("enum"), func(r rune) bool { return r == ',' }) {
			lines = append(lines, fmt.Sprintf("value %s.%s %s", key, name, value))
		}
	}
	return lines
}
