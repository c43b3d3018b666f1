package main

import (
	"strings"
	"testing"
)

func TestAPinStaysOutOfTheValuesThatAGatewayReads(t *testing.T) {
	const shared = "revision: a\n"
	inTree(t, map[string]string{"shared.yaml": shared, "helmfile.yaml": istioRepository + "releases:\n" +
		"- {name: istiod, chart: istio/istiod, version: 1.30.2, values: [shared.yaml]}\n" +
		"- {name: edge, chart: istio/gateway, version: 1.30.2, values: [shared.yaml]}\n"})
	written(t, upgradeIstio)
	if files := onDisk(t); files["shared.yaml"] != shared || strings.Count(files["helmfile.yaml"], "PILOT_") != 1 {
		t.Error(files)
	}
}

func TestAnUpgradeLeavesWhatADependencyRenders(t *testing.T) {
	tool(t, "helm")
	const template = `apiVersion: apps/v1
kind: Deployment
metadata: {name: istiod, namespace: istio-system, labels: {app: istiod, app.kubernetes.io/part-of: istio}}
spec:
  template:
    metadata: {labels: {app: istiod}}
    spec:
      containers:
      - {name: discovery, image: "{{ .Values.global.hub }}/pilot:{{ .Chart.Version }}"}
      - {name: proxy, image: "{{ .Values.global.hub }}/proxyv2:{{ .Chart.Version }}"}
`
	for _, upgrade := range []string{upgradeIstio, "run upgrade-istio -w -f ."} {
		inTree(t, map[string]string{
			"Chart.yaml":                     chartFile + "dependencies:\n- {name: istiod, version: 1.30.2, repository: 'https://blob.istio.io/istio-release/charts'}\n",
			"values.yaml":                    "istiod:\n  replicaCount: 2\n",
			"values-prod.yaml":               "istiod:\n  replicaCount: 3\n",
			"istiod/Chart.yaml":              "apiVersion: v2\nname: istiod\nversion: 1.30.2\n",
			"istiod/values.yaml":             "global: {hub: registry.istio.io/release}\n",
			"istiod/templates/resource.yaml": template,
		})
		must(t, shell(t, "helm package istiod -d charts && rm -r istiod").Run())
		succeeds(t, upgrade)
		succeeds(t, strings.Replace(upgrade, "-w", "--check", 1))
		want := "hub: docker.io/istio"
		if upgrade == upgradeIstio {
			want = "PILOT_AUTO_SEND_UNHEALTHY_ENDPOINTS"
		}
		has(t, "values.yaml", want)
		holds(t, map[string]string{"values-prod.yaml": "istiod:\n  replicaCount: 3\n"})
	}
}

const istioRepository = "repositories:\n- {name: istio, url: 'https://blob.istio.io/istio-release/charts'}\n"

func twoRevisions(oldValues, newValues string) string {
	release := func(name, values string) string {
		return "- {name: " + name + ", chart: istio/istiod, version: 1.27.3, values: [" + values + ", {revision: " + name + "}]}\n"
	}
	return istioRepository + "releases:\n" + release("old", oldValues) + release("new", newValues)
}

func TestAnUpgradeLeavesTheValuesOfAnotherRevision(t *testing.T) {
	const values = "env:\n  METRIC_ROTATION_INTERVAL: 5m\ntag: 1.27.3\n"
	const upgrade = "run upgrade-istio version=1.28.1 revision=new -w -f ."
	inTree(t, map[string]string{"helmfile.yaml": twoRevisions("old.yaml", "new.yaml"), "old.yaml": values, "new.yaml": values})
	written(t, upgrade)
	if files := onDisk(t); files["old.yaml"] != values || strings.Contains(files["new.yaml"], "METRIC_") {
		t.Error(files)
	}
	inTree(t, map[string]string{"helmfile.yaml": twoRevisions("both.yaml", "both.yaml"), "both.yaml": values})
	if got := meshpatch("", upgrade); !strings.Contains(got.err, "old, which stays, reads this too") || onDisk(t)["both.yaml"] != values {
		t.Errorf("%+v", got)
	}
}
