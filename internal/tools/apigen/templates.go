package main

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template/parse"

	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
)

// chartKeys gives the fact about each path of a chart's values.
type chartKeys map[string]string

func (k chartKeys) mention(path string) {
	if k[path] == "" {
		k[path] = settings.Exists
	}
}

// record leaves out what follows from a longer path.
func (k chartKeys) record(t *table.Table, subject string) {
	paths := slices.Sorted(maps.Keys(k))
	for i, path := range paths {
		hasFields := i+1 < len(paths) && strings.HasPrefix(paths[i+1], path+settings.Separator)
		switch {
		case k[path] == settings.Lifted, k[path] == settings.Whole && hasFields:
			t.Add(subject, path, k[path])
		case !hasFields:
			t.Add(subject, path, settings.Exists)
		}
	}
}

// readTemplates finds the values that a chart's templates read, and the templates that it gives istiod for injection.
func readTemplates(tree fs.FS, dir string) (chartKeys, error) {
	keys := chartKeys{}
	err := fs.WalkDir(tree, dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || !slices.Contains([]string{".yaml", ".tpl"}, path.Ext(file)) || path.Dir(file) == dir {
			return err
		}
		text, err := fs.ReadFile(tree, file)
		if err != nil || !strings.Contains(string(text), ".Values") || path.Base(file) == "gen-istio.yaml" {
			return err
		}
		templates := map[string]*parse.Tree{}
		parser := parse.New(file)
		parser.Mode = parse.SkipFuncCheck
		if _, err := parser.Parse(string(text), "", "", templates); err != nil {
			return err
		}
		for _, template := range templates {
			r := templateReader{keys: keys, variables: map[string]origins{"$": top}, merges: strings.HasPrefix(path.Base(file), "zz")}
			r.node(template.Root, top)
		}
		return nil
	})
	return keys, err
}

// origins holds the paths from the top of a template's data that an expression can stand for.
type origins [][]string

var top = origins{nil}

func (o origins) below(keys ...string) origins {
	var found origins
	for _, path := range o {
		found = append(found, slices.Concat(path, keys))
	}
	return found
}

// templateReader follows values through fields, variables and the functions that pick a part of them.
type templateReader struct {
	keys      chartKeys
	variables map[string]origins
	// merges is true in the templates that only lay profiles and old prefixes over the values.
	merges bool
}

func (r templateReader) note(o origins, fact string) {
	for _, path := range o {
		if len(path) < 2 || path[0] != "Values" {
			continue
		}
		key := strings.Join(path[1:], settings.Separator)
		r.keys.mention(key)
		if fact == settings.Lifted || fact == settings.Whole && !r.merges && r.keys[key] != settings.Lifted {
			r.keys[key] = fact
		}
	}
}

func (r templateReader) node(n parse.Node, dot origins) {
	switch n := n.(type) {
	case *parse.ListNode:
		if n != nil {
			for _, child := range n.Nodes {
				r.node(child, dot)
			}
		}
	case *parse.ActionNode:
		if value := r.pipe(n.Pipe, dot); len(n.Pipe.Decl) == 0 {
			r.note(value, settings.Whole)
		}
	case *parse.TemplateNode:
		r.note(r.pipe(n.Pipe, dot), settings.Whole)
	case *parse.IfNode:
		r.pipe(n.Pipe, dot)
		r.node(n.List, dot)
		r.node(n.ElseList, dot)
	case *parse.WithNode:
		r.node(n.List, r.pipe(n.Pipe, dot))
		r.node(n.ElseList, dot)
	case *parse.RangeNode:
		r.note(r.pipe(n.Pipe, dot), settings.Whole)
		for _, variable := range n.Pipe.Decl {
			delete(r.variables, variable.Ident[0])
		}
		r.node(n.List, nil)
		r.node(n.ElseList, dot)
	}
}

func (r templateReader) pipe(pipe *parse.PipeNode, dot origins) origins {
	if pipe == nil {
		return nil
	}
	var value origins
	for i, command := range pipe.Cmds {
		var arguments []origins
		for _, argument := range command.Args[1:] {
			arguments = append(arguments, r.operand(argument, dot))
		}
		if i > 0 {
			arguments = append(arguments, value)
		}
		if function, ok := command.Args[0].(*parse.IdentifierNode); ok {
			value = r.call(function.Ident, command.Args[1:], arguments)
		} else {
			value = r.operand(command.Args[0], dot)
		}
		r.note(value, settings.Exists)
	}
	for _, variable := range pipe.Decl {
		if pipe.IsAssign {
			value = slices.Concat(value, r.variables[variable.Ident[0]])
		}
		r.variables[variable.Ident[0]] = value
	}
	return value
}

func (r templateReader) operand(n parse.Node, dot origins) (value origins) {
	switch n := n.(type) {
	case *parse.DotNode:
		value = dot
	case *parse.FieldNode:
		value = dot.below(n.Ident...)
	case *parse.VariableNode:
		value = r.variables[n.Ident[0]].below(n.Ident[1:]...)
	case *parse.ChainNode:
		value = r.operand(n.Node, dot).below(n.Field...)
	case *parse.PipeNode:
		value = r.pipe(n, dot)
	}
	r.note(value, settings.Exists)
	return value
}

// call gives what a function's result stands for. One that it does not know takes its arguments whole.
func (r templateReader) call(function string, written []parse.Node, arguments []origins) origins {
	var literals []string
	for _, argument := range written {
		if text, ok := argument.(*parse.StringNode); ok {
			literals = append(literals, text.Text)
		}
	}
	all, literalKeys := slices.Concat(arguments...), len(literals) == len(arguments)-1
	switch {
	case (function == "index" || function == "get") && literalKeys:
		return all.below(literals...)
	case function == "hasKey" && literalKeys:
		r.note(all.below(literals...), settings.Exists)
	case function == "dig":
		return all.below(literals[:min(len(literals), len(arguments)-2)]...)
	case function == "pick":
		// istiod gets these parts of the values for its own templates, which are read too.
		for _, key := range literals {
			r.note(all.below(key), settings.Exists)
		}
	case slices.Contains([]string{"default", "coalesce", "or", "and", "valueOrDefault", "ternary", "required", "deepCopy"}, function):
		return all
	case slices.Contains([]string{"not", "eq", "ne", "empty", "kindIs", "len"}, function):
	case function == "mustMergeOverwrite" && r.merges && written[0].String() == "$.Values":
		r.note(all, settings.Lifted)
	default:
		r.note(all, settings.Whole)
	}
	return nil
}
