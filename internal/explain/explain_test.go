package explain

import (
	"errors"
	"regexp"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/fntest"
)

var manual = Manual{functions.Definitions}

func TestThePageOfCodesIsCurrent(t *testing.T) {
	fntest.Compare(t, "../../docs/findings.md", manual.Markdown())
}

func TestEveryFunctionAndCodeIsExplained(t *testing.T) {
	titles := map[string]string{"pipeline": "# Configs", "Check": "# check"}
	for _, definition := range functions.Definitions {
		titles[definition.Name()], titles[definition.Kind] = "# "+definition.Kind, "# "+definition.Kind
	}
	index := manual.Index()
	for _, rule := range fn.AllRules(functions.Definitions) {
		titles[rule.Code], titles["["+rule.Code+"]"] = rule.Code+" (", rule.Code+" ("
		if !strings.Contains(index, rule.Code) {
			t.Errorf("the index lacks %s", rule.Code)
		}
	}
	for question, title := range titles {
		if answer, err := manual.Answer(question); !strings.HasPrefix(answer, title) {
			t.Errorf("%s: %.60q, %v", question, answer, err)
		}
	}
}

func TestPastedErrorsNameTheirCodeFirst(t *testing.T) {
	firstCode := regexp.MustCompile(`(?m)^([a-z0-9-]+) \(`)
	for pasted, want := range map[string]string{
		`KNV1029: Namespaced configs of the same Kind MUST have unique names if they are in the same Namespace. Found 2 configs of GroupKind "Service"`:                                              "merge-duplicate",
		"Error: accumulating resources: may not add resource with an already\n   registered id: Service.v1.[noGrp]/istio-ingressgateway":                                                             "merge-duplicate",
		`Internal error occurred: failed calling webhook "validation.istio.io": failed to call webhook: Post "https://istiod.kubeflow-dev.svc:443/validate?timeout=10s": service "istiod" not found`: "istiod-webhook-stale",
		`Apply failed with 1 conflict: conflict with "webhook" using admissionregistration.k8s.io/v1: .webhooks[name="a.example.com"].clientConfig.caBundle`:                                         "yield-field-declared",
		`a.yaml:3: error: Service web: spec.type: differs [merge-conflict]`:                                                                                                                          "merge-conflict",
	} {
		answer, err := manual.Answer(pasted)
		if got := firstCode.FindStringSubmatch(answer); got == nil || got[1] != want {
			t.Errorf("%q gave %v, %v; want %s", pasted, got, err, want)
		}
	}
}

func TestUnknownQuestions(t *testing.T) {
	if _, err := manual.Answer("the disk is full"); !errors.Is(err, ErrNoMatch) {
		t.Error(err)
	}
	if _, err := manual.Answer("merge-conflcit"); err == nil || !strings.Contains(err.Error(), `did you mean "merge-conflict"`) {
		t.Error(err)
	}
}
