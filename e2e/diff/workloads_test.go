package diff

import (
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/e2e/internal/lab"
)

func TestChangesThatAreInNoProxysConfig(t *testing.T) {
	const (
		inject      = "sidecar.istio.io/inject: 'true'}"
		useWaypoint = "istio.io/use-waypoint: waypoint"
	)
	sidecar := read(t, "testdata", "side-principal-added", "before.yaml")
	shop := read(t, "testdata", "deny-policy-deleted", "before.yaml")
	caller := sidecar + resource("apps/v1", "Deployment", "shop", "cart",
		"template: {metadata: {labels: {app: cart}}, spec: {serviceAccountName: cart, containers: [{name: app, image: app}]}}")
	ambient := edited(t, sidecar, ", "+inject, "}", "name: web, namespace: shop}\nspec:\n  selector: {",
		"name: web, namespace: shop, labels: {"+useWaypoint+"}}\nspec:\n  selector: {") +
		"---\napiVersion: v1\nkind: Namespace\nmetadata: {name: shop, labels: {istio.io/dataplane-mode: ambient}}\n" +
		resource("gateway.networking.k8s.io/v1", "Gateway", "shop", "waypoint",
			"gatewayClassName: istio-waypoint, listeners: [{name: mesh, port: 15008, protocol: HBONE}]")
	excluded := edited(t, sidecar, inject, inject+"\n      annotations: {traffic.sidecar.istio.io/excludeInboundPorts: '8080'}")
	bare := edited(t, sidecar, "inject: 'true'", "inject: 'false'")
	dryRun := edited(t, ambient, "name: allow,", "name: allow, annotations: {istio.io/dry-run: 'true'},")
	for name, c := range map[string]struct{ before, after, want string }{
		"a port skips the sidecar":           {sidecar, excluded, "which traffic passes ... excludeInboundPorts"},
		"the sidecar is gone":                {sidecar, bare, "shop/web loses its sidecar ... inject: 'false'"},
		"the sidecar is new":                 {bare, sidecar, "shop/web gets a sidecar ... inject: 'true'"},
		"a Service leaves its waypoint":      {ambient, edited(t, ambient, useWaypoint, ""), "which traffic passes ... use-waypoint"},
		"a namespace leaves the mesh":        {ambient, edited(t, ambient, "mode: ambient", "mode: none"), "which traffic passes ... mode: none"},
		"ztunnel's policy is a dry run":      {ambient, dryRun, "reaches no listener ... dry-run"},
		"ambient pods leave a policy":        {ambient, edited(t, ambient, " labels: {app: web}", " labels: {app: www}"), "only one side ... app: www"},
		"a caller has another identity":      {caller, edited(t, caller, "AccountName: cart", "AccountName: till"), "another identity ... till"},
		"a Gateway and its port are renamed": {shop, strings.NewReplacer("{name: public,", "{name: edge,", "/public]", "/edge]", "http-80-shop", "http").Replace(shop), ""},
		"a Deployment is renamed":            {sidecar, edited(t, sidecar, "{name: web,", "{name: store,"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rows := rowsOf(t, lab.Diff(t, c.before, c.after))
			if c.want != "" {
				wantRow(t, rows, c.want)
			}
			for _, row := range rows {
				if c.want == "" || !strings.HasPrefix(row, "not reached") {
					t.Errorf("the row is false: %s", row)
				}
			}
		})
	}
}
