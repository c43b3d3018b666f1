package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// meshOfWorkloads gives each workload a Service, a host on the gateway and three patches, of which one matches nothing.
func meshOfWorkloads(size int) string {
	return `apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {istio-injection: enabled}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata:
  name: public
  namespace: shop
spec:
  gatewayClassName: istio
  listeners: [{name: http, port: 80, protocol: HTTP}]
` + repeat(size, `---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app-#
  namespace: shop
spec:
  template:
    metadata:
      labels: {app: app-#}
    spec:
      containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Service
metadata:
  name: app-#
  namespace: shop
spec:
  selector: {app: app-#}
  ports: [{name: http, port: 80, targetPort: 8080}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: app-#
  namespace: shop
spec:
  parentRefs: [{name: public}]
  hostnames: [app-#.example.com]
  rules: [{backendRefs: [{name: app-#, port: 80}]}]
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: app-#
  namespace: shop
spec:
  workloadSelector:
    labels: {app: app-#}
  configPatches:
  - applyTo: FILTER_CHAIN
    match: {context: SIDECAR_INBOUND, listener: {portNumber: 80}}
    patch: {operation: MERGE, value: {transport_socket_connect_timeout: 1s}}
  - applyTo: CLUSTER
    match: {context: SIDECAR_OUTBOUND, cluster: {service: app-#.shop.svc.cluster.local}}
    patch: {operation: MERGE, value: {connect_timeout: 1s}}
---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: host-#
  namespace: shop
spec:
  workloadSelector:
    labels: {gateway.networking.k8s.io/gateway-name: public}
  configPatches:
  - applyTo: VIRTUAL_HOST
    match: {context: GATEWAY, routeConfiguration: {vhost: {name: "app-#.example.com:80"}}}
    patch: {operation: MERGE, value: {response_headers_to_remove: [x-#]}}
`)
}

// filtersToUpgrade gives each workload a Lua filter and a per-route config. Every other one has names that stop working within the range.
func filtersToUpgrade(size int) string {
	const filter = `---
apiVersion: networking.istio.io/v1alpha3
kind: EnvoyFilter
metadata:
  name: KIND-#
  namespace: shop
spec:
  workloadSelector:
    labels: {app: KIND-#}
  configPatches:
  - applyTo: HTTP_FILTER
    match:
      context: SIDECAR_INBOUND
      listener:
        filterChain:
          filter:
            name: envoy.filters.network.http_connection_manager
            subFilter: {name: ROUTER}
    patch:
      operation: INSERT_BEFORE
      value:
        name: envoy.filters.http.lua
        typed_config:
          "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
          inline_code: |
            function envoy_on_response(h)
              h:headers():replace("x-app", "KIND-#")
            end
  - applyTo: HTTP_ROUTE
    match: {context: SIDECAR_INBOUND, routeConfiguration: {portNumber: 9090}}
    patch:
      operation: MERGE
      value:
        typed_per_filter_config:
          envoy.filters.http.lua:
            "@type": type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
            disabled: true
`
	return repeat(size/2, strings.NewReplacer("KIND", "new", "ROUTER", "envoy.filters.http.router").Replace(filter)+
		strings.NewReplacer("KIND", "old", "ROUTER", "envoy.router").Replace(filter))
}

// analysis is a command that reports findings.
func analysis(marker string, command ...string) run {
	return run{tool: filepath.Base(command[0]), command: command, marker: marker, count: anyFindings}
}

// comparison is two commands, of which the second may take at most or at least so many times the CPU time of the first.
type comparison struct {
	name          string
	first, second run
	goal          float64
	atLeast       bool
}

// benchCheck times check beside istioctl analyze, on ten times the mesh, and on a range of versions.
func benchCheck(meshpatch, dir, corpus string, wanted *regexp.Regexp) error {
	kubeflow, err := filepath.Abs(filepath.Join(corpus, "kubeflow", "kubeflow-v1.10.2-example.yaml"))
	if err != nil {
		return err
	}
	for name, text := range map[string]string{
		"mesh-300.yaml": meshOfWorkloads(300), "mesh-3000.yaml": meshOfWorkloads(3000), "upgrade.yaml": filtersToUpgrade(2000),
		"routes-50.yaml": routesAndPolicies(50, 20), "routes-500.yaml": routesAndPolicies(500, 200),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	check := func(marker string, args ...string) run {
		return analysis(marker, append([]string{meshpatch, "check"}, args...)...)
	}
	labCheck := func(file string) run {
		return analysis("resources", filepath.Join(filepath.Dir(meshpatch), "meshpatch-lab"), "check", file)
	}
	analyze := analysis("IST0", "istioctl", "analyze", "--use-kube=false", "--all-namespaces", kubeflow)
	heading := "\n| Comparison | Time | CPU | Peak memory | Ratio of CPU | Goal |\n|---|--:|--:|--:|--:|--:|\n"
	for _, c := range []comparison{
		{"check and istioctl analyze on Kubeflow", check("resources", "-f", kubeflow), analyze, 12, true},
		{"istioctl analyze and the lab's check on Kubeflow", analyze, labCheck(kubeflow), 5, false},
		{"The lab's check on 50 routes and 20 policies, and ten times that", labCheck("routes-50.yaml"), labCheck("routes-500.yaml"), 15, false},
		{"300 and 3,000 workloads, with three patches each", check("patch-unmatched", "--istio=1.30", "mesh-300.yaml"), check("patch-unmatched", "--istio=1.30", "mesh-3000.yaml"), mostGrowth, false},
		{"One minor and 15, on Kubeflow", check("resources", "--istio=1.26", kubeflow), check("Upgrade notes", "--istio=1.17-1.31", kubeflow), 4, false},
		{"One minor and 15, on 3,000 workloads", check("resources", "--istio=1.31", "mesh-3000.yaml"),
			check("Upgrade notes", "--istio=1.17-1.31", "mesh-3000.yaml"), 4, false},
		{"One minor and 18, on 2,000 EnvoyFilters", check("filter-name-old", "--istio=1.31", "upgrade.yaml"), check("fixable", "--istio=1.14-1.31", "upgrade.yaml"), 4, false},
	} {
		if !wanted.MatchString("Check: " + c.name) {
			continue
		}
		results, err := measure(dir, c.first, c.second)
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		first, second := results[0], results[1]
		ratio, goal := second.cpuMilliseconds/first.cpuMilliseconds, fmt.Sprintf("at most %.0fx", c.goal)
		if c.atLeast {
			goal = fmt.Sprintf("at least %.0fx", c.goal)
		}
		if (ratio < c.goal) == c.atLeast {
			goal += ", missed"
		}
		fmt.Printf("%s| %s | %.0f and %.0f ms | %.0f and %.0f ms | %.0f and %.0f MiB | %.1fx | %s |\n", heading, c.name,
			first.milliseconds, second.milliseconds, first.cpuMilliseconds, second.cpuMilliseconds, first.mebibytes, second.mebibytes, ratio, goal)
		heading = ""
	}
	return nil
}
