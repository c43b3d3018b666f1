package routing

import (
	"fmt"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/route"
	"meshpatch.dev/meshpatch/internal/testing/edgetest"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

func configMap(name, data string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {%s}", name, data)
}

func kserve(mode, ingress string) string {
	return configMap("inferenceservice-config", fmt.Sprintf(`deploy: '{"defaultDeploymentMode": %q}', ingress: '{%s}'`, mode, ingress))
}

func resource(apiVersion, kind, metadata, spec string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: iris, namespace: a, %s}\nspec: {%s}", apiVersion, kind, metadata, spec)
}

func model(metadata, spec string) string {
	return resource("serving.kserve.io/v1beta1", route.InferenceService, metadata, spec)
}

func knativeService(metadata, spec string) string {
	return resource("serving.knative.dev/v1", route.KnativeService, metadata, spec)
}

// resolve returns the scopes of everything in the input, then the findings.
func resolve(t *testing.T, pathPrefix string, documents ...string) string {
	t.Helper()
	var scopes []route.Scope
	definition := &fn.Definition{Check: func(pass *fn.Pass, _ fn.CheckOptions) {
		scopes = Aim{Matches: Find(pass, []Target{{}}, false), PathPrefix: pathPrefix}.Resolve(pass).Scopes
	}}
	findings, err := fn.Catalog{Functions: []*fn.Definition{definition}}.Check(fn.Input{Set: fntest.Load(t, edgetest.Stream(documents...))}, fn.CheckOptions{})
	return strings.Join(route.ScopeTexts(scopes), " ") + fntest.Result{Findings: findings, Err: err}.Text()
}

var (
	domain    = configMap("config-domain", "x.io: '', _example: 'not: [yaml'")
	knative   = kserve("Knative", "")
	plain     = model("", "predictor: {}")
	withPaths = `"ingressDomain": "y.io", "pathTemplate": "/m/{{.Namespace}}/{{.Name}}/", "additionalIngressDomains": ["z.io"]`
	local     = "labels: {networking.knative.dev/visibility: cluster-local}"
)

func TestServiceAddresses(t *testing.T) {
	selectors := configMap("config-domain", `x.io: '', b.io: 'selector: {team: b}', c.io: 'selector: {team: b, tier: c}'`)
	for _, c := range []struct {
		name, want string
		input      []string
	}{
		{"knative mode", "iris-predictor.a.x.io iris.a.x.io", []string{domain, knative, plain}},
		{
			"components and tags", "iris-explainer.a.x.io iris-predictor.a.x.io iris-transformer.a.x.io iris.a.x.io prev-iris-predictor.a.x.io",
			[]string{domain, knative, model("", "predictor: {canaryTrafficPercent: 0}, transformer: {}, explainer: {}")},
		},
		{
			"tag routing", "iris-predictor.a.x.io iris.a.x.io latest-iris-predictor.a.x.io",
			[]string{domain, knative, model("annotations: {serving.kserve.io/enable-tag-routing: 'true'}", "")},
		},
		{"path and more domains", "iris-predictor.a.x.io iris.a.x.io iris.a.z.io y.io/m/a/iris", []string{domain, kserve("Serverless", withPaths), plain}},
		{"path alone", "y.io/m/a/iris", []string{configMap("config-domain", ""), kserve("Knative", withPaths), plain}},
		{"no virtual host", "iris-predictor.a.x.io", []string{domain, kserve("Knative", withPaths+`, "disableIstioVirtualHost": true`), plain}},
		{"old KServe", "iris-predictor-default.a.x.io iris.a.x.io", []string{domain, knative, plain, "apiVersion: apps/v1\nkind: Deployment\n" +
			"metadata: {name: kserve-controller-manager}\nspec: {template: {spec: {containers: [{image: 'kserve/kserve-controller:v0.10.2'}]}}}"}},
		{"raw mode", "iris-a.y.io iris-predictor-a.y.io", []string{kserve("Standard", withPaths), plain}},
		{
			"raw mode by annotation", "iris-a.example.com iris-predictor-a.example.com",
			[]string{knative, model("annotations: {serving.kserve.io/deploymentMode: RawDeployment}", "")},
		},
		{
			"gateway API", "iris-a.y.io iris-a.z.io iris-predictor-a.y.io y.io/m/a/iris",
			[]string{kserve("Standard", withPaths+`, "enableGatewayApi": true`), plain},
		},
		{"traffic tags", "iris.a.x.io next-iris.a.x.io", []string{domain, knativeService("", "traffic: [{percent: 100}, {tag: next}]")}},
		{"domain by label", "iris.a.b.io", []string{selectors, knativeService("labels: {team: b}", "")}},
		{"longest selector", "iris.a.c.io", []string{selectors, knativeService("labels: {team: b, tier: c}", "")}},
		{"templates", "iris--next.eu.x.io iris.eu.x.io", []string{
			domain, knativeService("annotations: {zone: eu}", "traffic: [{tag: next}]"),
			configMap("config-network", `domain-template: '{{.Name}}.{{index .Annotations "zone"}}.{{.Domain}}', tagTemplate: '{{.Name}}--{{.Tag}}'`),
		}},
		{"operator", "iris.a.o.io", []string{knativeService("", ""), resource("operator.knative.dev/v1beta1", "KnativeServing", "", "config: {domain: {o.io: ''}}")}},
		{"domain mapping", "shop.io", []string{domain, knativeService(local, ""), "apiVersion: serving.knative.dev/v1beta1\nkind: DomainMapping\n" +
			"metadata: {name: shop.io, namespace: a}\nspec: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: iris}}"}},
	} {
		if got := resolve(t, "", c.input...); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestPathPrefixGoesBelowEachAddress(t *testing.T) {
	if got := resolve(t, "/v2/", configMap("config-domain", ""), kserve("Knative", withPaths), plain); got != "y.io/m/a/iris/v2" {
		t.Errorf("got %s", got)
	}
}

func istioRoute(spec string) string {
	return resource("networking.istio.io/v1", route.VirtualService, "", "hosts: [a.io, b.io, a.b.svc.cluster.local], "+spec)
}

func apiRoute(spec string) string {
	return resource("gateway.networking.k8s.io/v1", route.HTTPRoute, "", "parentRefs: [{name: g}], "+spec)
}

func TestRouteAddresses(t *testing.T) {
	for input, want := range map[string]string{
		istioRoute("gateways: [g], http: [{}]"): "a.io b.io",
		istioRoute("gateways: [mesh, g], http: [{match: [{gateways: [g], authority: {exact: b.io}, uri: {prefix: /p/}}]}]"): "b.io/p",
		istioRoute("gateways: [g], http: [{match: [{uri: {regex: '/p/m(/v1/[a-z]+:explain)$'}}, {uri: {prefix: /p/m/}}]}]"): "a.io/p/m b.io/p/m",
		istioRoute("gateways: [g], http: [{match: [{headers: {tag: {exact: a}}}]}, {}]"):                                    "a.io b.io",
		apiRoute("hostnames: [a.io], rules: [{matches: [{path: {value: /p}}]}]"):                                            "a.io/p",
		apiRoute("hostnames: [a.io], rules: [{matches: [{path: {type: RegularExpression, value: '^/.*$'}}]}]"):              "a.io",
	} {
		if got := resolve(t, "", input); got != want {
			t.Errorf("%s:\n got %s\nwant %s", input, got, want)
		}
	}
}

func TestPathPrefixNarrowsARoute(t *testing.T) {
	rule := apiRoute("hostnames: [a.io], rules: [{matches: [{path: {value: /api/v1}}, {path: {value: /ui}}]}]")
	for prefix, want := range map[string]string{"/api": "a.io/api/v1", "/api/v1/x/": "a.io/api/v1/x", "/": "a.io/api/v1 a.io/ui"} {
		if got := resolve(t, prefix, rule); got != want {
			t.Errorf("%s: got %s, want %s", prefix, got, want)
		}
	}
	if got := resolve(t, "/api/v10", rule); !strings.HasPrefix(got, "error filter-hosts-unknown") {
		t.Errorf("a prefix beside the routes: got %s", got)
	}
}

func TestAsksForHostsWhereTheyCannotBeKnown(t *testing.T) {
	for want, input := range map[string][]string{
		"lacks KServe's ConfigMap":  {domain, plain},
		"lacks Knative's ConfigMap": {knative, plain},
		"that differ":               {domain, configMap("config-domain", "y.io: ''"), knative, plain},
		"names no known default":    {kserve("", ""), plain},
		"is not valid":              {kserve("Standard", "oops"), plain},
		"domainTemplate":            {kserve("Standard", `"domainTemplate": "{{.Title}}"`), plain},
		"is not a host name":        {kserve("Standard", `"domainTemplate": "{{.Labels.zone}}.io"`), plain},
		"names no namespace":        {domain, knative, strings.Replace(plain, "namespace: a,", "", 1)},
		"cluster-local":             {domain, knative, model(local, "")},
		"no public domain":          {configMap("config-domain", ""), knativeService("", "")},
		"class is nginx":            {kserve("Standard", `"ingressClassName": "nginx"`), plain},
		"class is kourier":          {domain, configMap("config-network", "ingress-class: kourier.ingress"), knativeService("", "")},
		"runs in ModelMesh":         {kserve("ModelMesh", ""), plain},
		"no HTTP route":             {istioRoute("http: [{}]")},
		"a.io/p matches on more":    {istioRoute("gateways: [g], http: [{match: [{uri: {exact: /p}}]}]")},
		"a.io matches on more":      {apiRoute("hostnames: [a.io], rules: [{matches: [{method: GET}]}]")},
		"no hostnames":              {apiRoute("rules: [{}]")},
	} {
		if got := resolve(t, "", input...); !strings.HasPrefix(got, "error filter-hosts-unknown") || !strings.Contains(got, want) {
			t.Errorf("want %q, got %s", want, got)
		}
	}
}

func TestAPrivateServiceAmongOthersIsLeftOutWithAWarning(t *testing.T) {
	got := resolve(t, "", domain, knative, model(local, ""), knativeService("", ""))
	if !strings.HasPrefix(got, "iris.a.x.iowarning filter-target-unexposed") {
		t.Errorf("got %s", got)
	}
}

func TestATemplatePastItsLimitIsAFinding(t *testing.T) {
	got := resolve(t, "", domain, kserve("Knative", `"pathTemplate": "{{range 2000000000}}{{end}}/m"`), plain)
	if !strings.Contains(got, "filter-hosts-unknown") || !strings.Contains(got, "pathTemplate loops past the limit of 16384") {
		t.Errorf("got %s", got)
	}
}
