package setresponseheaders

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/edit/setheaders"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

var ownerReferences = regexp.MustCompile(`(?s)  ownerReferences:.*?controller: true\n`)

func TestCheckFindsAnEditAndItsFixIsClean(t *testing.T) {
	manifests, routes := edgetest.Example(t)
	copied := ownerReferences.ReplaceAllString(routes, "")
	reverted := strings.ReplaceAll(routes, "      response:\n        set:\n          request-type: model-inference\n", "")
	for name, c := range map[string]struct{ input, live string }{
		"in the snapshot":             {manifests, routes},
		"in the input":                {edgetest.Stream(manifests, routes), ""},
		"in both":                     {edgetest.Stream(manifests, routes), routes},
		"with no gateway":             {routes, ""},
		"gateway in the snapshot":     {routes, manifests},
		"a namesake of the service":   {edgetest.Stream(manifests, copied), ""},
		"a copy of an owned resource": {copied, reverted},
	} {
		result := fntest.Check(t, Definition, c.input, fn.CheckOptions{}, fntest.Live(c.live))
		if !slices.Equal(result.Codes(), []string{"headers-edit-undone"}) || result.Findings[0].Fix == nil {
			t.Errorf("%s: got\n%s", name, result.Text())
			continue
		}
		fix := *result.Findings[0].Fix
		if hosts := fix.Config.(*setheaders.Config).Hosts; !slices.Equal(hosts, []string{"example.com/serving/models/iris", "iris.models.example.com"}) {
			t.Errorf("%s: the fix is for %v", name, hosts)
		}
		fixed := fntest.RunSteps(t, []fn.Step{fix}, c.input)
		if again := fntest.Check(t, Definition, fixed.Output, fn.CheckOptions{}, fntest.Live(c.live)); fixed.Failed() || again.Text() != "" {
			t.Errorf("%s: after the fix:\n%s%s", name, fixed.Text(), again.Text())
		}
	}
}

func TestCheckAcceptsOnlyAFilterThatDoesTheSame(t *testing.T) {
	manifests, routes := edgetest.Example(t)
	const header = "set: {Request-Type: model-inference}\n"
	for spec, clean := range map[string]bool{
		header + "targets: [{name: iris}]":           true,
		header + "hosts: ['*']":                      true,
		header + "targets: [{name: iris-2}]":         false,
		header + "hosts: [iris.models.example.com]":  false,
		"set: {request-type: other}\nhosts: ['*']\n": false,
	} {
		result := fntest.Check(t, Definition, edgetest.Output(t, Definition, spec, manifests), fn.CheckOptions{}, fntest.Live(routes))
		if result.Failed() == clean {
			t.Errorf("%q: got\n%s", spec, result.Text())
		}
	}
}

func TestCheckLeavesOtherRoutesAlone(t *testing.T) {
	manifests, routes := edgetest.Example(t)
	copied := ownerReferences.ReplaceAllString(routes, "")
	for name, input := range map[string]string{
		"another controller":     strings.Replace(routes, "serving.kserve.io/v1beta1\n    kind: InferenceService", "flagger.app/v1beta1\n    kind: Canary", 1),
		"no owner":               copied,
		"a namesake in raw mode": edgetest.Stream(strings.Replace(manifests, "Serverless", "RawDeployment", 1), copied),
	} {
		if got := fntest.Check(t, Definition, input, fn.CheckOptions{}).Text(); got != "" {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestCheckSuggestsNothingForAValueWithAVariable(t *testing.T) {
	_, routes := edgetest.Example(t)
	result := fntest.Check(t, Definition, strings.ReplaceAll(routes, "model-inference", "'%HOSTNAME%'"), fn.CheckOptions{})
	if len(result.Findings) != 1 || result.Findings[0].Fix != nil {
		t.Errorf("got\n%s", result.Text())
	}
}
