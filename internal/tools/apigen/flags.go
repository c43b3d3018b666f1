package main

import (
	"go/ast"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"meshpatch.dev/meshpatch/internal/facts/istio/settings"
	"meshpatch.dev/meshpatch/internal/facts/istio/table"
)

var programs = map[string]string{settings.ByIstiod: "pilot/cmd/pilot-discovery", settings.ByAgent: "pilot/cmd/pilot-agent"}

// recordFlags records the environment variables that each program's packages register or read.
// The first release that has a flag gives its type and default.
func recordFlags(t *table.Table, releases ...fs.FS) error {
	described := map[string]bool{}
	for _, tree := range releases {
		code := goTree{tree: tree, packages: map[string][]*ast.File{}, constants: map[string]ast.Expr{}}
		for _, program := range []string{settings.ByIstiod, settings.ByAgent} {
			linked := map[string]bool{}
			order, err := code.link(programs[program], linked)
			if err != nil {
				return err
			}
			for _, dir := range order {
				for _, flag := range code.flags(dir) {
					// The agent links istiod's list of features for a few that they share.
					if program == settings.ByAgent && dir == "pilot/pkg/features" && strings.HasPrefix(flag.name, "PILOT_") {
						continue
					}
					t.Add(settings.FlagsSubject, flag.name, program)
					if described[flag.name] || flag.kind == "" {
						continue
					}
					described[flag.name] = true
					t.Add(settings.FlagsSubject, flag.name, settings.TypePrefix+string(flag.kind))
					if flag.fixed {
						t.Add(settings.FlagsSubject, flag.name, settings.DefaultPrefix+flag.value)
					}
				}
			}
		}
	}
	return nil
}

// goTree holds the parsed packages of istio/istio, by directory.
type goTree struct {
	tree     fs.FS
	packages map[string][]*ast.File
	// constants holds the value of each constant, by the last part of its package's directory and its name.
	constants map[string]ast.Expr
}

// link parses a package and those of the same module that it imports, and lists the ones that were not linked yet.
func (g goTree) link(dir string, linked map[string]bool) ([]string, error) {
	if linked[dir] {
		return nil, nil
	}
	linked[dir] = true
	if err := g.parse(dir); err != nil {
		return nil, err
	}
	var order []string
	for _, file := range g.packages[dir] {
		for _, spec := range file.Imports {
			if imported, ok := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "istio.io/istio/"); ok {
				more, err := g.link(imported, linked)
				if err != nil {
					return nil, err
				}
				order = append(order, more...)
			}
		}
	}
	return append(order, dir), nil
}

func (g goTree) parse(dir string) error {
	if g.packages[dir] != nil {
		return nil
	}
	isBuilt := func(file string) bool {
		return path.Dir(file) == dir && strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go")
	}
	return goFiles(g.tree, dir, 0, isBuilt, func(file *ast.File) error {
		g.packages[dir] = append(g.packages[dir], file)
		for _, declaration := range file.Decls {
			general, ok := declaration.(*ast.GenDecl)
			if !ok || general.Tok != token.CONST && general.Tok != token.VAR {
				continue
			}
			for _, spec := range general.Specs {
				if value := spec.(*ast.ValueSpec); len(value.Values) == 1 {
					g.constants[path.Base(dir)+"."+value.Names[0].Name] = value.Values[0]
				}
			}
		}
		return nil
	})
}

// flagCall is one call that reads a variable. Its kind is "" if the call does not show it.
type flagCall struct {
	name string
	literal
}

// literal is the type of an expression and, if it is fixed, its value.
type literal struct {
	kind  settings.FlagType
	value string
	fixed bool
}

var (
	readsVariable = regexp.MustCompile(`^(?:env\.Register(?:(\w+)Var|\[.*)?|os\.Getenv|os\.LookupEnv|(registerAmbient))$`)
	variableName  = regexp.MustCompile(`^[A-Z][A-Z0-9_]+$`)
)

func (g goTree) flags(dir string) []flagCall {
	var found []flagCall
	for _, file := range g.packages[dir] {
		for n := range ast.Preorder(file) {
			call, ok := n.(*ast.CallExpr)
			if !ok || len(call.Args) == 0 {
				continue
			}
			parts := readsVariable.FindStringSubmatch(types.ExprString(call.Fun))
			if parts == nil {
				continue
			}
			flag := flagCall{name: g.evaluate(path.Base(dir), call.Args[0]).value}
			if len(call.Args) > 1 {
				flag.literal = g.evaluate(path.Base(dir), call.Args[1])
			}
			if typed := parts[1]; typed != "" {
				flag.kind = settings.FlagType(strings.ToLower(typed))
			}
			if flag.kind == settings.DurationFlag && flag.value == "0" {
				flag.value = "0s"
			}
			// registerAmbient takes one default for ambient mode, and one for a mesh without it.
			if parts[2] != "" && flag.literal != g.evaluate(path.Base(dir), call.Args[2]) {
				flag.fixed = false
			}
			if variableName.MatchString(flag.name) {
				found = append(found, flag)
			}
		}
	}
	return found
}

var timeUnits = map[string]time.Duration{
	"time.Millisecond": time.Millisecond, "time.Second": time.Second, "time.Minute": time.Minute, "time.Hour": time.Hour,
}

// evaluate gives the zero literal for what is more than literals, constants and their products.
func (g goTree) evaluate(pkg string, expression ast.Expr) literal {
	switch e := ast.Unparen(expression).(type) {
	case *ast.BasicLit:
		if text, err := strconv.Unquote(e.Value); err == nil {
			return literal{settings.StringFlag, text, !strings.ContainsAny(text, "\t\n")}
		} else if e.Kind == token.FLOAT {
			return literal{settings.FloatFlag, e.Value, true}
		}
		return literal{settings.IntFlag, strings.ReplaceAll(e.Value, "_", ""), true}
	case *ast.Ident:
		if e.Name == "true" || e.Name == "false" {
			return literal{settings.BoolFlag, e.Name, true}
		}
		return g.evaluate(pkg, g.constants[pkg+"."+e.Name])
	case *ast.SelectorExpr:
		if unit, ok := timeUnits[types.ExprString(e)]; ok {
			return literal{settings.DurationFlag, unit.String(), true}
		}
		return g.evaluate(types.ExprString(e.X), g.constants[types.ExprString(e)])
	case *ast.BinaryExpr:
		if e.Op == token.MUL {
			return product(g.evaluate(pkg, e.X), g.evaluate(pkg, e.Y))
		}
	}
	return literal{}
}

func product(a, b literal) literal {
	if b.kind != settings.IntFlag {
		a, b = b, a
	}
	factor, err := strconv.ParseInt(b.value, 10, 64)
	if err != nil {
		return literal{}
	}
	if duration, err := time.ParseDuration(a.value); err == nil && a.kind == settings.DurationFlag {
		return literal{a.kind, (duration * time.Duration(factor)).String(), true}
	}
	if number, err := strconv.ParseInt(a.value, 10, 64); err == nil {
		return literal{a.kind, strconv.FormatInt(number*factor, 10), true}
	}
	return literal{}
}
