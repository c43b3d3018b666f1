package functions

import (
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/engine/config"
	"meshpatch.dev/meshpatch/internal/fn"
)

func TestEveryPackageIsListed(t *testing.T) {
	var listed, packages []string
	for _, definition := range Definitions {
		listed = append(listed, strings.ToLower(definition.Kind))
	}
	entries, _ := os.ReadDir(".")
	for _, entry := range entries {
		if entry.IsDir() {
			packages = append(packages, entry.Name())
		}
	}
	if slices.Sort(listed); !slices.Equal(listed, packages) {
		t.Errorf("the list has %v, and the directory %v", listed, packages)
	}
}

func TestEveryFunctionHasAConfigFixturesAndAPageWithItsFields(t *testing.T) {
	for _, definition := range Definitions {
		name := definition.Name()
		for _, path := range []string{"../fnconfigs/" + name + ".yaml", "../testdata/" + name} {
			if _, err := os.Stat(path); err != nil {
				t.Error(err)
			}
		}
		page, err := os.ReadFile("../docs/functions/" + name + ".md")
		if err != nil {
			t.Fatal(err)
		}
		for _, field := range config.Fields(reflect.TypeOf(definition.New()).Elem()) {
			if field.Doc == "" || !strings.Contains(string(page), "`"+field.Key) {
				t.Errorf("%s: the field %s lacks a doc tag, or its page does not name it", name, field.Key)
			}
		}
	}
}

func TestEveryShippedConfigLoads(t *testing.T) {
	paths, _ := filepath.Glob("../fnconfigs/*.yaml")
	if len(paths) < len(Definitions) {
		t.Fatalf("found only %v", paths)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err == nil {
			_, err = config.Load(path, data, All())
		}
		if err != nil {
			t.Error(err)
		}
	}
}

func TestRulesAreUniqueAndSayWhatToDo(t *testing.T) {
	seen := map[string]bool{}
	for _, rule := range All().Rules() {
		if seen[rule.Code] || !regexp.MustCompile(`^[a-z][a-z0-9]*(-[a-z0-9]+)+$`).MatchString(rule.Code) {
			t.Errorf("the code %q is repeated, or is not in kebab case", rule.Code)
		}
		seen[rule.Code] = true
		if !strings.HasSuffix(rule.Summary, ".") || !slices.Contains([]fn.Severity{fn.Error, fn.Warning, fn.Info}, rule.Severity) {
			t.Errorf("%s needs a severity, and a sentence as its summary", rule.Code)
		}
		if rule.Severity == fn.Error && rule.Advice == "" || rule.Unfixed != "" && rule.Effect == "" {
			t.Errorf("%s: an error needs advice, and a fault that is fixed needs its effect", rule.Code)
		}
		for _, symptom := range rule.Symptoms {
			if _, err := regexp.Compile(symptom); err != nil {
				t.Errorf("%s: %v", rule.Code, err)
			}
		}
	}
}
