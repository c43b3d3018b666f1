package main

import (
	"regexp"
	"strings"
	"testing"
)

// intoBase matches a diff that adds the overlay's value to a file of the base.
var intoBase = regexp.MustCompile(`\+\+\+ b/base/.*\n(?:[ @+-][^+].*\n)*\+.*onlyinprod`)

func TestWhatAnOverlayPutsIntoAReleaseStaysOutOfItsBase(t *testing.T) {
	const release = `apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: istio, namespace: edge}
spec: {url: 'https://blob.istio.io/istio-release/charts'}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: istio-ingress, namespace: edge}
spec:
  chart:
    spec: {chart: gateway, version: 1.30.2, sourceRef: {kind: HelmRepository, name: istio}}
  values:
    labels:
      istio: ingress
`
	for name, overlay := range map[string]string{
		"replacement": `configMapGenerator: [{name: v, envs: [v.env]}]
replacements:
- source: {kind: ConfigMap, name: v, fieldPath: data.LABEL}
  targets: [{select: {kind: HelmRelease}, fieldPaths: [spec.values.labels.istio]}]
`,
		"patch": `patches:
- target: {kind: HelmRelease}
  patch: |
    - {op: replace, path: /spec/values/labels/istio, value: onlyinprod}
`,
	} {
		t.Run(name, func(t *testing.T) {
			inTree(t, map[string]string{
				"base/kustomization.yaml": "resources: [release.yaml]\n", "base/release.yaml": release,
				"prod/kustomization.yaml": "resources: [../base]\n" + overlay, "prod/v.env": "LABEL=onlyinprod\n",
			})
			for _, job := range markedJobs {
				if got := meshpatch("", "run "+job+" -f . --diff"); intoBase.MatchString(got.out) {
					t.Errorf("%s gave\n%s", job, got.out)
				}
			}
			got := meshpatch("", "run set-response-headers gateways=all set.a=b version=1.30 -f . --diff")
			refused := got.out == "" && strings.Contains(got.err, "source-edit-refused")
			inOverlay := name == "patch" && strings.Contains(got.out, "+++ b/prod/") && !strings.Contains(got.out, "+++ b/base/")
			if !refused && !inOverlay {
				t.Errorf("got %s\n%s", got.out, got.err)
			}
		})
	}
}
