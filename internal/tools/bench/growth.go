package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// mostGrowth is how many times the CPU time ten times the input may cost.
const mostGrowth = 15

// growth is an input that grows in one direction, and the work to do on it.
type growth struct {
	name string
	// size is the smaller of the two that are measured.
	size      int
	arguments string
	input     func(size int) string
	// The output must hold marker as many times as count says.
	marker string
	count  func(size int) int
}

func once(int) int      { return 1 }
func each(size int) int { return size }

// The Lua inputs end in a call that has to be rewritten, which shows that the handle was followed all the way.
const portedCall = "h:timestamp()"

var growths = []growth{
	{"Per-route entries in one EnvoyFilter", 800, "run target-istio version=1.31 from=1.14", perRouteEntries, "custom.lua:", each},
	{"Webhooks in one configuration", 800, "run retarget-istiod istiod.namespace=mesh", webhooks, "namespace: mesh,", each},
	{"Webhooks with a field that istiod writes", 800, "run yield-controller-fields", webhooksWithBundles, "namespace: gone,", each},
	{"Lua functions that call one another", 2000, "run target-istio version=1.14", luaCalls, portedCall, once},
	// LuaJIT loads no more than about 8,000 arms.
	{"Lua elseif arms", 800, "run target-istio version=1.14", luaArms, portedCall, once},
	{"Workloads with routes and policies", 200, "check --istio 1.31 --results json", meshOfPolicies, `"policy-unattached"`, each},
	{"EnvoyFilters that share an anchor", 100, "check --istio 1.31 --results json", sharedAnchor, `"anchor-order-unsettled"`, each},
	{"Copies of one resource", 500, "run merge-duplicates", serviceCopies, "kind: Service", once},
	{"Parents of one delegate", 500, "run set-response-headers set.a=b", delegateParents, "a: b", each},
	{"Parents of a delegate that is the target", 500, "run set-response-headers set.a=b targets.name=child", delegateParents, "a: b", each},
	{"Gateway pods in a namespace", 500, "run set-response-headers set.a=b hosts=app.example.com gateway.selector.pod=p0", gatewayPods, "kind: EnvoyFilter", once},
}

// repeat writes text once for each number below size, which takes the place of "#".
func repeat(size int, text string) string {
	var all strings.Builder
	for i := range size {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return all.String()
}

func luaFilter(script string) string {
	return `apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata: {name: lua, namespace: istio-system}
spec:
  workloadSelector:
    labels: {istio: ingressgateway}
  configPatches:
  - applyTo: HTTP_FILTER
    match: {context: GATEWAY}
    patch:
      operation: INSERT_FIRST
      value:
        name: custom.lua
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            ` + strings.ReplaceAll(script, "\n", "\n            ") + "\n"
}

func perRouteEntries(size int) string {
	return luaFilter("function envoy_on_request(h) end") + repeat(size, `  - applyTo: HTTP_ROUTE
    match: {context: GATEWAY, routeConfiguration: {vhost: {route: {name: r#}}}}
    patch:
      operation: MERGE
      value:
        typed_per_filter_config:
          envoy.filters.http.lua:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
            disabled: true
`)
}

// sharedAnchor gives one gateway many filters of one name, and for each an EnvoyFilter that needs one of them to come first.
func sharedAnchor(size int) string {
	first := luaFilter("function envoy_on_request(h) end")
	second := strings.NewReplacer("name: lua,", "name: after-#,", "name: custom.lua", "name: after-#", "INSERT_FIRST", "INSERT_AFTER", "{context: GATEWAY}",
		"{context: GATEWAY, listener: {filterChain: {filter: {name: envoy.filters.network.http_connection_manager, subFilter: {name: custom.lua}}}}}")
	return repeat(size, "---\n"+strings.Replace(first, "name: lua,", "name: lua-#,", 1)+"---\n"+second.Replace(first))
}

// luaCalls writes each function ahead of its caller.
func luaCalls(size int) string {
	var script strings.Builder
	script.WriteString("function f0(h) return h:timestampString() end\n")
	for i := range size {
		fmt.Fprintf(&script, "function f%d(h) return f%d(h) end\n", i+1, i)
	}
	return luaFilter(fmt.Sprintf("%sfunction envoy_on_request(h) f%d(h) end", &script, size))
}

func luaArms(size int) string {
	return luaFilter("function envoy_on_request(h)\nlocal n\nif n then\n" + repeat(size, "elseif n == # then x = n\n") +
		"else x = h:timestampString() end\nend")
}

func webhooks(size int) string {
	return `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: istiod-default-validator}
webhooks:
` + repeat(size, `- name: w#.validation.istio.io
  clientConfig:
    service: {name: istiod, namespace: gone, path: /validate}
`)
}

func webhooksWithBundles(size int) string {
	return strings.ReplaceAll(webhooks(size), "  clientConfig:\n", "  clientConfig:\n    caBundle: \"\"\n")
}

func serviceCopies(size int) string {
	return repeat(size, `---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: a
  annotations: {note-#: x}
spec:
  ports: [{name: http, port: 80}]
`)
}

// delegateParents gives the delegate a route for each parent.
func delegateParents(size int) string {
	const heading = "---\napiVersion: networking.istio.io/v1\nkind: VirtualService\n"
	return repeat(size, heading+"metadata: {name: p#, namespace: a}\nspec:\n  hosts: [p#.example.com]\n  http:\n  - delegate: {name: child}\n") +
		heading + "metadata: {name: child, namespace: a}\nspec:\n  http:\n" +
		repeat(size, "  - match: [{uri: {prefix: /r#}}]\n    route: [{destination: {host: web}}]\n")
}

func gatewayPods(size int) string {
	return repeat(size, `---
apiVersion: v1
kind: Service
metadata:
  name: gateway-#
  namespace: istio-system
  labels: {istio: ingressgateway}
spec:
  type: LoadBalancer
  selector: {istio: ingressgateway, pod: p#}
  ports: [{name: http2, port: 80}]
`)
}

// benchGrowth needs no corpus and no other tool. It reports CPU time, which other work on the machine disturbs less.
func benchGrowth(meshpatch, dir string, wanted *regexp.Regexp) error {
	heading := "\n| Input | Sizes | CPU | Ten times the input |\n|---|--:|--:|--:|\n"
	for _, g := range growths {
		if !wanted.MatchString("Growth: " + g.name) {
			continue
		}
		var runs []run
		for _, size := range []int{g.size, 10 * g.size} {
			file := fmt.Sprintf("%s-%d.yaml", strings.ToLower(strings.ReplaceAll(g.name, " ", "-")), size)
			if err := os.WriteFile(filepath.Join(dir, file), []byte(g.input(size)), 0o644); err != nil {
				return err
			}
			runs = append(runs, run{file, ours, append([]string{meshpatch}, strings.Fields(g.arguments+" -f "+file)...), "", g.marker, g.count(size)})
		}
		results, err := measure(dir, runs...)
		if err != nil {
			return err
		}
		small, large := results[0].cpuMilliseconds, results[1].cpuMilliseconds
		fmt.Printf("%s| %s | %d and %d | %.0f and %.0f ms | %.1fx%s |\n", heading, g.name, g.size, 10*g.size, small, large, large/small, missed(large <= mostGrowth*small))
		heading = ""
	}
	return nil
}
