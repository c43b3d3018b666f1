package krm_test

import (
	"bytes"
	"reflect"
	"strings"
	"testing"

	sdk "github.com/kptdev/krm-functions-sdk/go/fn"
	"sigs.k8s.io/kustomize/kyaml/fn/framework"
	"sigs.k8s.io/kustomize/kyaml/yaml"
	kubeyaml "sigs.k8s.io/yaml"

	"meshpatch.dev/meshpatch/functions"
	"meshpatch.dev/meshpatch/internal/host/krm"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
)

const (
	head  = "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\n"
	items = `items:
- apiVersion: v1
  kind: Service
  metadata:
    name: istio-ingressgateway # stays
    namespace: istio-system
    annotations:
      internal.config.kubernetes.io/path: gateway.yaml
      internal.config.kubernetes.io/index: '2'
  spec:
    type: NodePort
    selector: {istio: ingressgateway}
    ports:
    - {name: http2, port: 80, targetPort: 8080}
- apiVersion: networking.istio.io/v1beta1
  kind: VirtualService
  metadata: {name: web, namespace: web}
  spec:
    hosts: [web.example.com]
    http:
    - route: [{destination: {host: web}}]
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: untouched}
  data:
    word: "on"
    script: |
      items:
      - kind: Service
`
	guard = "- apiVersion: v1\n  kind: ConfigMap\n  metadata:\n    name: guard\n    annotations:\n      meshpatch.dev/guard: 'true'\n"
)

var processor = krm.Processor{Catalog: functions.All()}

func withPairs(pairs string) string {
	return "functionConfig: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {" + pairs + "}}\n"
}

func execute(input string) (string, error) {
	pieces, err := processor.Execute([]byte(input))
	return string(bytes.Join(pieces, nil)), err
}

func values(t *testing.T, text string) map[string]any {
	t.Helper()
	var value map[string]any
	if err := kubeyaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in\n%s", err, text)
	}
	return value
}

// bothWays holds the split path to the framework's, which takes over when the same list comes as JSON.
func bothWays(t *testing.T, input string) (string, error) {
	t.Helper()
	asJSON, err := yaml.MustParse(input).MarshalJSON()
	if err != nil || manifest.SplitResourceList("", []byte(input)) == nil || manifest.SplitResourceList("", asJSON) != nil {
		t.Fatalf("the two inputs do not take the two paths: %v", err)
	}
	split, splitErr := execute(input)
	parsed, parsedErr := execute(string(asJSON))
	if (splitErr == nil) != (parsedErr == nil) || !reflect.DeepEqual(values(t, split), values(t, parsed)) {
		t.Errorf("split: %v\n%.3000s\nparsed: %v\n%.3000s", splitErr, split, parsedErr, parsed)
	}
	return split, splitErr
}

func TestBothPathsGiveTheSameValues(t *testing.T) {
	for pairs, fails := range map[string]bool{
		"function: enable-iap, ports: http2":                                                 false,
		"function: enable-iap, generate: 'true', neg: 'true'":                                true,
		"function: enable-iap, audience: /projects/1/global/backendServices/2, ports: http2": false,
		"function: set-response-headers, set.a: 'on', set.b: '0123', set.c: '1e3'":           false,
		"function: rewrite-auth-redirects":                                                   false,
		"function: merge-duplicates":                                                         false,
		"function: check":                                                                    false,
		"function: enable-iap, ports: grpc":                                                  true,
		"function: unknown":                                                                  true,
	} {
		input := head + items + withPairs(pairs)
		output, err := bothWays(t, input)
		if (err != nil) != fails {
			t.Errorf("%s: %v", pairs, err)
		}
		if fails && (!reflect.DeepEqual(values(t, output)["items"], values(t, input)["items"]) || values(t, output)["results"] == nil) {
			t.Errorf("%s: a failure must give the items unchanged, and results:\n%s", pairs, output)
		}
	}
}

func TestTheKptSDKReadsItemsAndResults(t *testing.T) {
	output, err := execute(head + withPairs("function: enable-iap, ports: http2") + items)
	if err != nil {
		t.Fatal(err)
	}
	list, err := sdk.ParseResourceList([]byte(output))
	if err != nil || len(list.Items) != 3 || len(list.Results) == 0 {
		t.Fatalf("%v in\n%s", err, output)
	}
	if got := list.Items[0].GetAnnotation("cloud.google.com/backend-config"); !strings.Contains(got, `"http2":"iap-backendconfig"`) {
		t.Errorf("the annotation is %q", got)
	}
	result := list.Results[0]
	if result.Tags["code"] != "iap-annotation-set" || result.Severity != sdk.Info || result.ResourceRef.Name != "istio-ingressgateway" ||
		result.File.Path != "gateway.yaml" || result.File.Index != 2 || !strings.HasPrefix(result.Field.Path, "metadata.annotations") {
		t.Errorf("the result is %+v", result)
	}
	var before, after strings.Builder
	for _, item := range list.Items {
		after.WriteString("---\n" + item.String())
	}
	fntest.DecodesStrictly(t, before.String(), after.String())
}

func TestUnusualListsStillWork(t *testing.T) {
	config := withPairs("function: set-response-headers, set.a: b")
	for name, input := range map[string]string{
		"CRLF":             strings.ReplaceAll(head+items+config, "\n", "\r\n"),
		"no final newline": strings.TrimSuffix(head+config+items, "\n"),
		"earlier results":  head + items + config + "results: [{message: earlier}]\n",
		"shared anchors":   head + strings.Replace(strings.Replace(items, "[web.example.com]", "[*h]", 1), "name: http2", "name: &h web", 1) + config,
	} {
		output, err := execute(input)
		if got, _ := kubeyaml.YAMLToJSON([]byte(output)); err != nil || !bytes.Contains(got, []byte(`"headers":{"response":{"set":{"a":"b"}}}`)) {
			t.Errorf("%s: %v\n%s", name, err, output)
		}
	}
	if output, err := execute(head + "items: []\n" + withPairs("function: merge-duplicates")); err != nil || values(t, output)["kind"] != "ResourceList" {
		t.Errorf("no items: %v\n%s", err, output)
	}
}

// kpt deletes a package when a function prints nothing and succeeds.
func TestWhatIsNoResourceListFails(t *testing.T) {
	for input, want := range map[string]string{
		"":                                "stdin holds no ResourceList",
		"apiVersion: v1\nkind: Service\n": `use "meshpatch run"`,
		head + items:                      "has no functionConfig",
		head + "items: [\n":               "ResourceList:",
		head + "items:\n- apiVersion: v1\n  kind: Service\n  spec:\n    a: 1\n    a: 2\n" + withPairs("function: check"): `Service: the key "a" is repeated`,
	} {
		if _, err := execute(input); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gave %v, want %s", input, err, want)
		}
	}
}

func TestOnlyKustomizeLosesItsGuard(t *testing.T) {
	for extra, kept := range map[string]bool{"": true, "      kustomize.config.k8s.io/id: x\n": false} {
		output, err := bothWays(t, head+items+guard+extra+withPairs("function: merge-duplicates"))
		if err != nil || strings.Contains(output, "name: guard") != kept {
			t.Errorf("%q: %v\n%s", extra, err, output)
		}
	}
}

func TestAFailedPipelineLeavesALibraryUsersItemsAlone(t *testing.T) {
	list := &framework.ResourceList{FunctionConfig: yaml.MustParse(`
apiVersion: meshpatch.dev/v1alpha1
kind: Pipeline
spec:
  steps: [{kind: SetResponseHeaders, spec: {set: {a: b}}}, {kind: EnableIAP, spec: {ports: [grpc]}}]
`)}
	list.Items, _ = yaml.MustParse(items).Field("items").Value.Elements()
	before := list.Items[1].MustString()
	if err := functions.Processor().Process(list); err == nil || list.Items[1].MustString() != before || list.Results.ExitCode() != 1 {
		t.Errorf("%v\n%s", err, list.Items[1].MustString())
	}
}

func TestResultsStayInsideAListWithAnEndMarker(t *testing.T) {
	output, err := execute(head + withPairs("function: enable-iap, ports: http2") + items + "...\n")
	if err != nil || values(t, output)["results"] == nil {
		t.Errorf("%v in\n%s", err, output)
	}
}
