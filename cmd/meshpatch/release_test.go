package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/kustomize/kyaml/fn/framework"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/functions/enableiap"
	"meshpatch.dev/meshpatch/functions/mergeduplicates"
	"meshpatch.dev/meshpatch/functions/retargetistiod"
	"meshpatch.dev/meshpatch/functions/rewriteauthredirects"
	"meshpatch.dev/meshpatch/functions/setresponseheaders"
	"meshpatch.dev/meshpatch/functions/targetistio"
	"meshpatch.dev/meshpatch/functions/yieldcontrollerfields"
	"meshpatch.dev/meshpatch/internal/engine/check"
	"meshpatch.dev/meshpatch/internal/fn"
)

// testdata/release has a folder for each release, written by that release and never regenerated.
// docs/contributing.md says how to add one.
const releases = "../../testdata/release/*"

// The released Go names. Removing one, or changing its type, stops this file from compiling.
var (
	_ func() framework.ResourceListProcessor = functions.Processor
	_                                        = []fn.Function{
		&enableiap.Config{Service: &enableiap.ServiceRef{}},
		&mergeduplicates.Config{},
		&retargetistiod.Config{Istiod: retargetistiod.Istiod{}},
		&rewriteauthredirects.Config{},
		&setresponseheaders.Config{},
		&targetistio.Config{},
		&yieldcontrollerfields.Config{Rules: []yieldcontrollerfields.Rule{}},
	}
	_ = append(functions.Definitions[:0:0], enableiap.Definition, mergeduplicates.Definition, retargetistiod.Definition,
		rewriteauthredirects.Definition, setresponseheaders.Definition, targetistio.Definition, yieldcontrollerfields.Definition)
)

// contract lists every command, flag, config field and finding code, a line each.
func contract() []string {
	root := newRootCommand(streams{})
	root.InitDefaultCompletionCmd()
	root.InitDefaultVersionFlag()
	lines := commandLines(root)
	lines = append(lines, fieldLines("Check", "", reflect.TypeFor[check.Config]())...)
	for _, definition := range functions.Definitions {
		lines = append(lines, "function "+definition.Kind+" "+definition.Name())
		lines = append(lines, fieldLines(definition.Kind, "", reflect.TypeOf(definition.New()))...)
	}
	for _, rule := range fn.AllRules(functions.All()) {
		lines = append(lines, "code "+rule.Code)
	}
	slices.Sort(lines)
	return lines
}

func commandLines(command *cobra.Command) []string {
	lines := []string{"command " + command.CommandPath()}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("flag %s --%s %s default=%q", command.CommandPath(), flag.Name, flag.Value.Type(), flag.DefValue))
		if flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("flag %s -%s is --%s", command.CommandPath(), flag.Shorthand, flag.Name))
		}
	})
	for _, child := range command.Commands() {
		lines = append(lines, commandLines(child)...)
	}
	return lines
}

func fieldLines(key, shape string, t reflect.Type) []string {
	switch t.Kind() {
	case reflect.Pointer:
		return fieldLines(key, shape+"*", t.Elem())
	case reflect.Slice:
		return fieldLines(key, shape+"[]", t.Elem())
	case reflect.Map:
		return fieldLines(key, shape+"map of ", t.Elem())
	}
	lines := []string{fmt.Sprintf("field %s %s%s", key, shape, t.Kind())}
	if t.Kind() != reflect.Struct {
		return lines
	}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" {
			continue
		}
		lines = append(lines, fieldLines(key+"."+name, field.Name+" ", field.Type)...)
		for value := range strings.FieldsFuncSeq(field.Tag.Get("enum"), func(r rune) bool { return r == ',' }) {
			lines = append(lines, fmt.Sprintf("value %s.%s %s", key, name, value))
		}
	}
	return lines
}

func inReleases(t *testing.T, pattern string, test func(t *testing.T, path string)) {
	paths, err := filepath.Glob(path.Join(releases, pattern))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no release holds %s: %v", pattern, err)
	}
	for _, path := range paths {
		t.Run(strings.TrimPrefix(filepath.ToSlash(path), strings.TrimSuffix(releases, "*")), func(t *testing.T) { test(t, path) })
	}
}

func TestReleasedNamesRemain(t *testing.T) {
	now := contract()
	if path := os.Getenv("WRITE_CONTRACT"); path != "" {
		must(t, os.WriteFile(path, []byte(strings.Join(now, "\n")+"\n"), 0o644))
	}
	inReleases(t, "contract.txt", func(t *testing.T, path string) {
		for line := range strings.Lines(read(t, path)) {
			if !slices.Contains(now, strings.TrimSpace(line)) {
				t.Errorf("released, and now gone: %s", line)
			}
		}
	})
}

func TestReleasedConfigsLoad(t *testing.T) {
	inReleases(t, "configs/*.yaml", func(t *testing.T, path string) {
		if got := meshpatch(gateway, "run -c", path); got.code == exitUsage {
			t.Error(got.err)
		}
	})
}

func TestSecondRunOverReleasedOutputChangesNothing(t *testing.T) {
	inReleases(t, "stored/*", func(t *testing.T, dir string) {
		t.Chdir(dir)
		flags, _ := os.ReadFile("flags") // Most cases have none.
		if got := meshpatch("", "run -c config.yaml -f output.yaml --check --diff "+string(flags)); got.code != exitDone {
			t.Errorf("exit %d\n%s%s", got.code, got.err, got.out)
		}
	})
}

// Each line of commands.tsv has an exit code, the arguments, and what stdout must hold, or with "!" must lack.
// An argument <FILE gives stdin.
func TestReleasedCommandsBehaveTheSame(t *testing.T) {
	inReleases(t, "commands.tsv", func(t *testing.T, path string) {
		table := read(t, path)
		t.Chdir(filepath.Dir(path))
		for line := range strings.Lines(table) {
			columns := strings.Split(strings.TrimSpace(line), "\t")
			args, stdin, piped := strings.Cut(columns[1], "<")
			if piped {
				stdin = read(t, stdin)
			}
			got := meshpatch(stdin, args)
			if strconv.Itoa(got.code) != columns[0] {
				t.Errorf("%s: exit %d, released with %s\n%s", args, got.code, columns[0], got.err)
			}
			for _, text := range columns[2:] {
				if text, absent := strings.CutPrefix(text, "!"); strings.Contains(got.out, text) == absent {
					t.Errorf("%s: stdout holding %q is %t\n%s", args, text, absent, got.out)
				}
			}
		}
	})
}

func TestReleasedResultsKeepTheirShape(t *testing.T) {
	got := meshpatch(route("shop"), setHeader+" --check --results json --results-file -")
	var results []struct {
		Message, Severity string
		ResourceRef       struct{ APIVersion, Kind, Name, Namespace string }
		Field, File       struct{ Path string }
		Tags              struct{ Code, Line string }
	}
	must(t, json.Unmarshal([]byte(got.out), &results))
	if len(results) == 0 {
		t.Fatalf("%+v", got)
	}
	first := results[0]
	if first.Message == "" || first.Severity != "info" || first.ResourceRef.Name != "shop" || first.ResourceRef.Kind != "VirtualService" ||
		first.File.Path == "" || first.Tags.Code == "" || first.Tags.Line == "" {
		t.Errorf("%+v", first)
	}
}
