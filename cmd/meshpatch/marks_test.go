package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// markedMesh has a <slot> wherever a function may read a value. A slot that is not filled in gets its first value as a literal.
var markedMesh = map[string]string{
	"gateway.yaml": `apiVersion: apps/v1
kind: Deployment
metadata:
  name: edge
  namespace: <namespace>
spec:
  selector:
    matchLabels:
      istio: <label>
  template:
    metadata:
      labels:
        istio: <label>
      annotations:
        inject.istio.io/templates: gateway
    spec:
      containers: [{name: istio-proxy, image: auto}]
---
apiVersion: v1
kind: Service
metadata:
  name: edge
  namespace: <namespace>
spec:
  type: NodePort
  selector:
    istio: <label>
  ports:
  - {name: http2, port: 80, targetPort: 8080}
  - name: status-port
    port: <port>
---
apiVersion: networking.istio.io/v1beta1
kind: Gateway
metadata:
  name: edge
  namespace: <namespace>
spec:
  selector:
    istio: <label>
  servers:
  - hosts: ["*"]
    port: {name: http, number: 80, protocol: HTTP}
`,
	"route.yaml": `apiVersion: networking.istio.io/v1
kind: VirtualService
metadata:
  name: shop
  namespace: <namespace>
spec:
  gateways: [edge]
  hosts:
  - <host>
  http:
  - route: [{destination: {host: web}}]
`,
	"script.yaml": `apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: <name>
  namespace: <namespace>
  labels:
    team: <team>
spec:
  workloadSelector:
    labels:
      istio: <label>
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      context: GATEWAY
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter:
              name: envoy.filters.http.router
    patch:
      operation: INSERT_BEFORE
      value:
        name: envoy.filters.http.lua
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          default_source_code:
            inline_string: |
              function envoy_on_request(h)
                h:headers():replace("x-api-key", "<key>")
              end
`,
	"hops.yaml": `apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: hops
  namespace: <namespace>
spec:
  workloadSelector:
    labels:
      istio: <label>
  configPatches:
  - applyTo: NETWORK_FILTER
    match:
      context: GATEWAY
      listener:
        filterChain:
          filter:
            name: <manager>
    patch:
      operation: MERGE
      value:
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
          xff_num_trusted_hops: <hops>
`,
}

// slots holds a marked value and another for each slot. Findings may print those that name something.
var slots = map[string]struct {
	marked, other string
	mayPrint      bool
}{
	"namespace": {"marknamespace", "elsewhere", true}, "name": {"markname", "renamed", true}, "label": {"marklabel", "relabeled", true},
	"host": {"markhost.example.com", "other.example.org", true}, "port": {"15731", "15021", true},
	"team": {"markteam", "others", false}, "key": {"markkey", "changed", false}, "hops": {"731", "2", true},
}

// marker writes the slots of a tree in one of the ways in which a value can be filled in.
type marker struct {
	// expression spells a filled slot in a manifest.
	expression func(slot string) string
	// around returns the files that give the filled slots their values.
	around func(values map[string]string) map[string]string
	dir    string
	// only, if set, lists the slots that it can fill.
	only []string
}

func flowMap(values map[string]string) string {
	var pairs []string
	for _, slot := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, slot+": "+strconv.Quote(values[slot]))
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}

const allManifests = "resources: [gateway.yaml, route.yaml, script.yaml, hops.yaml]\n"

func helmValue(slot string) string { return "{{ .Values." + slot + " }}" }

var markedFields = map[string]string{
	"team": "{kind: EnvoyFilter, name: plainname}, fieldPaths: [metadata.labels.team]",
	"host": "{kind: VirtualService}, fieldPaths: [spec.hosts.0]",
	"key": "{kind: EnvoyFilter, name: plainname}, options: {delimiter: '\"', index: 3}, " +
		"fieldPaths: [spec.configPatches.0.patch.value.typed_config.default_source_code.inline_string]",
}

var markers = map[string]marker{
	"values": {helmValue, func(values map[string]string) map[string]string {
		return map[string]string{"app/Chart.yaml": chartFile, "app/values.yaml": flowMap(values)}
	}, "app/templates/", nil},
	"helper": {func(slot string) string { return `{{ include "` + slot + `" . }}` }, func(values map[string]string) map[string]string {
		helpers := ""
		for _, slot := range slices.Sorted(maps.Keys(values)) {
			helpers += `{{- define "` + slot + `" }}` + helmValue(slot) + "{{ end }}\n"
		}
		return map[string]string{"app/Chart.yaml": chartFile, "app/values.yaml": flowMap(values), "app/templates/_helpers.tpl": helpers}
	}, "app/templates/", nil},
	"Application": {helmValue, func(values map[string]string) map[string]string {
		return map[string]string{"app/Chart.yaml": chartFile, "argo.yaml": "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: app}\n" +
			"spec: {destination: {name: a}, source: {path: app, helm: {valuesObject: " + flowMap(values) + "}}}\n"}
	}, "app/templates/", nil},
	"Flux": {func(slot string) string { return "${" + slot + "}" }, func(values map[string]string) map[string]string {
		return map[string]string{"app/kustomization.yaml": allManifests, "clusters/a/app.yaml": "apiVersion: kustomize.toolkit.fluxcd.io/v1\n" +
			"kind: Kustomization\nmetadata: {name: app}\nspec: {path: app, sourceRef: {kind: GitRepository}, postBuild: {substitute: " + flowMap(values) + "}}\n"}
	}, "app/", nil},
	"replacement": {func(string) string { return "placeholder" }, func(values map[string]string) map[string]string {
		env, text := "", allManifests+"configMapGenerator: [{name: env, envs: [local.env], options: {annotations: {config.kubernetes.io/local-config: 'true'}}}]\nreplacements:\n"
		for _, slot := range slices.Sorted(maps.Keys(values)) {
			env += slot + "=" + values[slot] + "\n"
			text += "- {source: {name: env, fieldPath: data." + slot + "}, targets: [{select: " + markedFields[slot] + "}]}\n"
		}
		return map[string]string{"app/kustomization.yaml": text, "app/local.env": env}
	}, "app/", []string{"team", "host", "key"}},
	"overlay": {func(string) string { return "placeholder" }, func(values map[string]string) map[string]string {
		text := "resources: [../base]\npatches:\n"
		if values["team"] != "" {
			text += "- {target: {name: plainname}, patch: '- {op: replace, path: /metadata/labels/team, value: " + values["team"] + "}'}\n"
		}
		return map[string]string{"base/kustomization.yaml": allManifests, "app/kustomization.yaml": text}
	}, "base/", []string{"team"}},
}

var markedJobs = []string{
	"replace-envoy-filters version=1.31", "replace-envoy-filters version=1.31 targets.name=hops", "target-istio version=1.16-1.31",
	"set-response-headers set.a=b", "set-response-headers set.a=b gateways=all version=1.31",
	"set-request-headers remove=x-user gateways=all version=1.31", "rewrite-auth-redirects targets.kind=VirtualService version=1.31",
	"enable-iap ports=http2 generate=true neg=true audience=/projects/1/global/backendServices/2",
	"merge-duplicates", "yield-controller-fields",
}

// MESHPATCH_MARKED_TREES sets the number of trees.
func TestNoFunctionWritesOrPrintsAValueThatRenderingFilledIn(t *testing.T) {
	tool(t, "helm")
	count, err := strconv.Atoi(os.Getenv("MESHPATCH_MARKED_TREES"))
	if err != nil {
		count = len(markers) * len(markedJobs) / 2
	}
	outcomes := map[string]int{}
	for seed := range count {
		random := rand.New(rand.NewPCG(uint64(seed), 23))
		way := slices.Sorted(maps.Keys(markers))[seed%len(markers)]
		job := markedJobs[(seed+seed/30)%len(markedJobs)]
		t.Run(fmt.Sprint(seed, " ", way), func(t *testing.T) { outcomes[tryMarkedTree(t, random, markers[way], job)]++ })
	}
	t.Log(outcomes)
	if outcomes["written"] < count/3 {
		t.Errorf("too few trees were written: %v", outcomes)
	}
}

func tryMarkedTree(t *testing.T, random *rand.Rand, m marker, job string) string {
	marked, other, spelling := map[string]string{}, map[string]string{}, []string{"<manager>", newManager}
	if strings.HasPrefix(job, "target-istio") {
		spelling[1] = oldManager
	}
	for _, slot := range slices.Sorted(maps.Keys(slots)) {
		text := strings.NewReplacer("mark", "plain", "731", "1").Replace(slots[slot].marked)
		if m.only == nil && random.IntN(2) == 0 || slices.Contains(m.only, slot) && (len(marked) == 0 || random.IntN(2) == 0) {
			marked[slot], other[slot], text = slots[slot].marked, slots[slot].other, m.expression(slot)
		}
		spelling = append(spelling, "<"+slot+">", text)
	}
	files := m.around(marked)
	for _, name := range slices.Sorted(maps.Keys(markedMesh)) {
		files[m.dir+name] = strings.NewReplacer(spelling...).Replace(markedMesh[name])
		if strings.HasSuffix(m.dir, "templates/") && name != "gateway.yaml" && random.IntN(2) == 0 {
			files[m.dir+name] = "{{- if not .Values.off }}\n" + files[m.dir+name] + "{{- end }}\n"
		}
	}
	inTree(t, files)
	before := renderWith(t, m, other)
	got := meshpatch("", "run "+job+" -f . -w")
	after := onDisk(t)
	for slot, value := range marked {
		word, _, _ := strings.Cut(value, ".")
		for path, text := range after {
			if strings.Count(strings.ToLower(text), word) > strings.Count(files[path], word) {
				t.Errorf("%s wrote %s into %s:\n%s", job, value, path, text)
			}
		}
		if !slots[slot].mayPrint && strings.Contains(got.out+got.err, word) {
			t.Errorf("%s printed %s: %+v", job, value, got)
		}
	}
	switch isSame := maps.Equal(files, after); {
	case got.code == exitFindings && isSame && strings.Contains(got.err, "[source-edit-refused]"):
		t.Log(job, strings.Split(got.err, "To patch")[0])
		return "refused"
	case got.code != exitDone:
		t.Fatalf("%s: %+v", job, got)
	case isSame:
		return "unchanged"
	}
	// Under other values the edited tree gives what the function makes of the tree as it was.
	want := meshpatch(before, "run "+job)
	if a, b := byIdentity(t, want.out), byIdentity(t, renderWith(t, m, other)); !maps.EqualFunc(a, b, node.Equal) {
		t.Errorf("%s, with %v:\nwant %+v\ngot %s", job, other, want, renderWith(t, m, other))
	}
	return "written"
}

// renderWith renders the tree with other values, by Helm and kustomize themselves.
func renderWith(t *testing.T, m marker, values map[string]string) string {
	t.Helper()
	if strings.HasSuffix(m.dir, "templates/") {
		helm := exec.Command("helm", "template", "app", "app", "--values=-")
		helm.Stdin = strings.NewReader(flowMap(values))
		out, err := helm.CombinedOutput()
		if err != nil {
			t.Fatalf("%s", out)
		}
		return string(out)
	}
	disk := filesys.MakeFsInMemory()
	for path, text := range onDisk(t) {
		for slot, value := range values {
			text = strings.ReplaceAll(text, slots[slot].marked, value)
		}
		must(t, disk.WriteFile("/"+path, []byte(text)))
	}
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(disk, "/app")
	must(t, err)
	out, err := resources.AsYaml()
	must(t, err)
	return regexp.MustCompile(`\$\{\w+\}`).ReplaceAllStringFunc(string(out), func(name string) string { return values[name[2:len(name)-1]] })
}

func byIdentity(t *testing.T, stream string) map[string]*node.Node {
	t.Helper()
	set, all := &manifest.Set{}, map[string]*node.Node{}
	must(t, set.Load("", []byte(stream)))
	for _, r := range set.All() {
		all[r.String()] = r.Root()
	}
	return all
}
