package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

const labCases = 20

// benchLab times the meshpatch-lab beside the binary. It needs Envoy, and reads examples/kserve from the working directory.
func benchLab(meshpatch, dir, corpus string, wanted *regexp.Regexp) error {
	lab := filepath.Join(filepath.Dir(meshpatch), "meshpatch-lab")
	kubeflow, err := filepath.Abs(filepath.Join(corpus, "kubeflow", "kubeflow-v1.10.2-example.yaml"))
	if err != nil {
		return err
	}
	heading := "\n| Work | Time | CPU | Goal |\n|---|--:|--:|--:|\n"
	for _, each := range []struct {
		run
		goal string
	}{
		{run{"Lab, inspect on Kubeflow's gateway", ours, []string{lab, "inspect", kubeflow, "--workload", "istio-ingressgateway"}, "", "Envoy accepts", 1}, "10 s"},
		{run{"Lab, twenty cases on the KServe example", ours, []string{lab, "test", "kserve.yaml", "-t", "kserve.test.yaml"}, "", "ok   ", labCases}, "5 s"},
	} {
		if !wanted.MatchString(each.name()) {
			continue
		}
		if err := writeKServeTest(meshpatch, dir); err != nil {
			return err
		}
		measured, err := measure(dir, each.run)
		if err != nil {
			return err
		}
		fmt.Printf("%s| %s | %.0f ms | %.0f ms | %s |\n", heading, each.work, measured[0].milliseconds, measured[0].cpuMilliseconds, each.goal)
		heading = ""
	}
	return nil
}

func writeKServeTest(meshpatch, dir string) error {
	const (
		login = "login.auth.svc.cluster.local"
		mesh  = "\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: istio, namespace: istio-system}\n" +
			"data: {mesh: 'extensionProviders: [{name: oauth2-proxy, envoyExtAuthzHttp: {service: " + login + ", port: 80}}]'}\n---\n"
		request = "  - request: {url: 'http://iris.models.example.com/v1', headers: {authorization: Bearer x}}\n"
		pair    = request + "    expect: {status: 200, headers: {request-type: model-inference}}\n" +
			request + "    stubs: [{host: " + login + ", response: {status: 302}}]\n    expect: {status: 401, backend: none}\n"
	)
	var patched, errs strings.Builder
	if err := command("examples/kserve", []string{meshpatch, "run", "-c", "meshpatch.yaml", "-f", "package"}, nil, &patched, &errs).Run(); err != nil {
		return fmt.Errorf("%w: %s", err, &errs)
	}
	routes, err := os.ReadFile("examples/kserve/live.yaml")
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "kserve.yaml"), []byte(patched.String()+mesh+string(routes)), 0o600); err != nil {
		return err
	}
	test := "apiVersion: meshpatch.dev/v1alpha1\nkind: Test\nspec:\n  cases:\n" + strings.Repeat(pair, labCases/2)
	return os.WriteFile(filepath.Join(dir, "kserve.test.yaml"), []byte(test), 0o600)
}

// routesAndPolicies gives a gateway a host and a Service for each route. Each policy guards one host.
func routesAndPolicies(routes, policies int) string {
	return `apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: public, namespace: shop}
spec:
  gatewayClassName: istio
  listeners: [{name: http, port: 80, protocol: HTTP}]
` + repeat(routes, `---
apiVersion: v1
kind: Service
metadata: {name: app-#, namespace: shop}
spec:
  ports: [{name: http, port: 80}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: app-#, namespace: shop}
spec:
  parentRefs: [{name: public}]
  hostnames: [app-#.example.com]
  rules: [{backendRefs: [{name: app-#, port: 80}]}]
`) + repeat(policies, `---
apiVersion: security.istio.io/v1
kind: AuthorizationPolicy
metadata: {name: app-#, namespace: shop}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: public}]
  action: DENY
  rules: [{to: [{operation: {hosts: [app-#.example.com], ports: ["80"]}}], when: [{key: "request.headers[x-team]", notValues: [team-#]}]}]
`)
}
