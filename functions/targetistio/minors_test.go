package targetistio

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/testing/proxymodel"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// eachMinor gives compare the findings on a range beside those of a check of each of its minors alone.
func eachMinor(t *testing.T, data []byte, compare func(in *manifest.Set, minor istio.Minor, whole, alone fn.Findings)) {
	in := fn.Input{Set: &manifest.Set{}}
	if in.Set.Load("input.yaml", data) != nil || in.Set.ParseAll() != nil {
		return
	}
	checked := map[istio.Range]fn.Findings{}
	check := func(minors istio.Range) fn.Findings {
		if _, known := checked[minors]; !known {
			findings, err := fn.Catalog{Functions: []*fn.Definition{Definition}}.Check(in, fn.CheckOptions{Istio: minors.String()})
			if err != nil {
				t.Fatal(err)
			}
			// Only a range shows that a patch stops applying.
			checked[minors] = slices.DeleteFunc(findings, func(f *fn.Finding) bool { return f.Rule.Code == "patch-stops-applying" })
		}
		return checked[minors]
	}
	for _, minors := range []istio.Range{istio.Supported, {First: 14, Last: 22}, {First: 16, Last: 24}, {First: 20, Last: istio.Newest}} {
		for _, minor := range minors.Minors() {
			compare(in.Set, minor, check(minors), check(istio.Only(minor)))
		}
	}
}

// fold gives the verdict on a resource, or with nil on all.
func fold(findings fn.Findings, r *manifest.Resource, minor istio.Minor) (verdict fn.Verdict) {
	for _, f := range findings {
		if r == nil || f.Resource == r {
			verdict = max(verdict, f.VerdictOn(minor))
		}
	}
	return verdict
}

// onlyOnARange holds the verdicts that a range gives, and a minor alone does not.
var onlyOnARange = map[string]fn.Verdict{
	// The dispatcher that older minors need takes the place of an entry that newer ones reject.
	"EnvoyFilter web/switches": fn.Fixable,
}

func compareFiles(t *testing.T, pattern string) {
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		eachMinor(t, data, func(in *manifest.Set, minor istio.Minor, whole, alone fn.Findings) {
			for _, r := range in.All() {
				got, want := fold(whole, r, minor), fold(alone, r, minor)
				if allowed, listed := onlyOnARange[r.String()]; got != want && (!listed || got != allowed) {
					t.Errorf("%s: %s on %s: a range gives %q, and the minor alone %q", path, r, minor, got, want)
				}
			}
		})
	}
}

func TestARangeGivesWhatEachMinorDoes(t *testing.T) {
	compareFiles(t, "../../testdata/target-istio/*/input.yaml")
}

// A refusal names one of the EnvoyFilters that share a route, and for a range it may be another, so this compares whole inputs.
func TestARangeFailsWhereEachMinorDoes(t *testing.T) {
	seeds, _ := strconv.Atoi(os.Getenv("RANGE_SEEDS"))
	for seed := range uint64(max(seeds, 20)) {
		var differing istio.Set
		eachMinor(t, []byte(proxymodel.Generate(seed).Stream), func(_ *manifest.Set, minor istio.Minor, whole, alone fn.Findings) {
			if (fold(whole, nil, minor) >= fn.Fixable) != (fold(alone, nil, minor) >= fn.Fixable) {
				differing |= istio.Only(minor).Set()
			}
		})
		if differing != 0 {
			t.Errorf("seed %d: a range and the minor alone differ on %s", seed, differing)
		}
	}
}

// neverWorksWhereItFails holds each EnvoyFilter that has an error on one minor alone to some verdict there on a range.
func neverWorksWhereItFails(t *testing.T, name, input string) {
	eachMinor(t, []byte(input), func(_ *manifest.Set, minor istio.Minor, whole, alone fn.Findings) {
		for _, f := range alone {
			if f.Severity == fn.Error && fold(whole, f.Resource, minor) == fn.Works {
				t.Errorf("%s: %s works on %s, despite %s: %s", name, f.Resource, minor, f.Rule.Code, f.Message)
			}
		}
	})
}

func TestARefusalOrARepairHidesNoFaultOnOtherMinors(t *testing.T) {
	after := func(anchor, code string) string {
		return anchored("", anchor, "INSERT_AFTER", "name: lua, typed_config: "+script(code))
	}
	for name, input := range map[string]string{
		"an entry for a plugin": loginPlugin + withPatches(strings.Replace(switchOffOn("{}", name121), luaURL+"PerRoute",
			"type.googleapis.com/envoy.config.route.v3.FilterConfig", 1)),
		"a variant": loginPlugin + withPatches(after(name120, "x = 1")) + envoyFilter("g", "{configPatches: ["+after(name121, "x = 2")+"]}"),
		"a pinned v2 type": withPatches(insert(`proxy: {proxyVersion: '^1\.1[0-4]\.'}`, "a",
			`{"@type": type.googleapis.com/envoy.config.filter.http.lua.v2.Lua, inline_code: x = 1}`)),
		"an entry of another EnvoyFilter": withPatches(insert("", "a", script("_G.x = 1")), insert("", "b", script("x = 1"))) +
			envoyFilter("g", "{configPatches: ["+switchOffOn("{}", "a")+"]}"),
	} {
		neverWorksWhereItFails(t, name, input)
	}
}

func TestNoMixOfPatchesWorksOnARangeWhereItFailsAlone(t *testing.T) {
	var patches []*node.Node
	for _, name := range cases(t) {
		for _, r := range fntest.Load(t, fixture(t, name, "input.yaml")).All() {
			patches = append(patches, slices.DeleteFunc(slices.Clone(node.Items(r.Root(), "spec", "configPatches")), func(n *node.Node) bool { return !node.IsMap(n) })...)
		}
	}
	seeds, _ := strconv.Atoi(os.Getenv("RANGE_SEEDS"))
	for seed := range uint64(max(seeds, 20)) {
		random, input := rand.New(rand.NewPCG(seed, 0)), loginPlugin
		for _, name := range []string{"f", "g", "h"} {
			patch := node.Detach(patches[random.IntN(len(patches))])
			if proxy, err := node.EnsureMap(patch, "match", "proxy"); err == nil {
				node.Set(proxy, "proxyVersion", node.String([]string{"", "", `^1\.1[0-9]\.`, `^1\.2[0-5]\.`}[random.IntN(4)]))
			}
			input += envoyFilter(name, "{configPatches: ["+node.JSON(patch)+"]}")
		}
		neverWorksWhereItFails(t, "seed "+strconv.FormatUint(seed, 10), input)
	}
}
