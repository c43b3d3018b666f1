// Package settings finds what an install sets in vain: keys that nothing reads, and values that Istio cannot decode.
package settings

import (
	"cmp"
	"slices"
	"strings"

	"meshpatch.dev/meshpatch/internal/facts/istio"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/node"
	"meshpatch.dev/meshpatch/internal/yaml/values"
)

var rules fn.Rules

// Check is the entry in checks.All.
var Check = &fn.Check{
	Title:   "Settings",
	Summary: "Find values, mesh config and flags that Istio does not read, or cannot decode",
	Page:    "installs.md",
	Topic:   fn.Install,
	Rules:   &rules,
	Run:     check,
}

var unread = rules.Add(fn.Rule{
	Code: "setting-unread", Severity: fn.Warning,
	Summary: "A setting of the install has no effect, because nothing reads its key.",
	Effect:  "Helm and istiod pass over an unknown key without a word, so the default applies.",
	Advice:  "Correct the name, move the key to the place that the message gives, or remove it.",
})

var meshSettingLost = unread.As(fn.Error, "for a misspelt or misplaced part of the mesh config")

var invalid = rules.Add(fn.Rule{
	Code: "setting-invalid", Severity: fn.Error,
	Summary: "A setting of the install has a value that Istio cannot use.",
	Effect: "One wrong type in the mesh config makes istiod start on the default one, without its providers and its traffic policy. " +
		"Elsewhere the chart fails to render, or the setting is lost.",
	Advice: "Give the value the type or one of the names that the message asks for. Quote each value in `proxyMetadata`.",
	Symptoms: []string{
		`failed to convert to proto`, `could not parse (proxy config|configuration values)`, `failed to read mesh config`,
		`unknown (profile|compatibility version|platform) `, `Setting with \.default prefix found`, `Invalid environment variable value`,
		`values don't meet the specifications of the schema`,
	},
})

func check(pass *fn.Pass, _ fn.CheckOptions) {
	for _, chart := range pass.Mesh.Charts() {
		checkChart(pass, chart)
	}
	for _, operator := range pass.Mesh.Operators() {
		checkOperator(pass, operator)
	}
	checkConfigMaps(pass)
	checkIstiodFlags(pass)
	checkProxyAnnotations(pass)
	checkGatewayParameters(pass)
}

// Lost returns the misspelt and misplaced parts of the mesh config, and reports nothing.
func Lost(pass *fn.Pass) fn.Findings {
	return slices.DeleteFunc(pass.Ask(Check), func(f *fn.Finding) bool { return f.Rule != meshSettingLost })
}

// stated is settings that one program reads, on the minors that it may have.
type stated struct {
	pass   *fn.Pass
	values *values.Values
	minors istio.Set
}

// statedIn takes the mesh's minors where the settings do not say their own.
func statedIn(pass *fn.Pass, v *values.Values, minors istio.Set) stated {
	ofMesh, _ := pass.Mesh.Minors()
	return stated{pass, v, cmp.Or(minors, ofMesh)}
}

// planned adds the minors of an upgrade that is being checked, for which a setting may be made ahead.
func (s stated) planned() istio.Set {
	if ofMesh, known := s.pass.Mesh.Minors(); known {
		return s.minors | ofMesh&istio.From(s.minors.First())
	}
	return s.minors
}

func minorsOf(version string) istio.Set {
	if minor := istio.MinorIn(version); minor != 0 {
		return istio.Only(minor).Set()
	}
	return 0
}

// report passes over defaults, what the cluster's snapshot sets, and text that a later step fills in.
func (s stated) report(rule *fn.Rule, at *node.Node, format string, args ...any) {
	value := s.valueOf(at)
	setting := s.values.SettingOf(value)
	unfilled := strings.Contains(value.Value, "${") || strings.Contains(value.Value, "{{") || strings.Contains(value.Value, "$(")
	if setting.Stated() && !s.pass.Live.Holds(setting.Resource) && (!unfilled || rule != invalid) {
		s.pass.Report(rule, fn.AtSetting(setting), format, args...)
	}
}

// valueOf goes from a key of the merged values, which has no place of its own, to its value.
func (s stated) valueOf(n *node.Node) *node.Node {
	if s.values.SettingOf(n).Node != nil {
		return n
	}
	holder := node.Find(s.values.Get(), func(m *node.Node) bool { return node.Key(m, n.Value) == n })
	return cmp.Or(node.Get(holder, n.Value), n)
}

// setsNothing is true for a null, and for an empty string, list or map.
func setsNothing(value *node.Node) bool {
	return node.IsNull(value) || value.Value == "" && len(value.Content) == 0
}
