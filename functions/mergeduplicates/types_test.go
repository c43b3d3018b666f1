package mergeduplicates

import (
	"slices"
	"strings"
	"testing"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/testing/fntest"
)

// Each case has a field that merging reads, with VALUE in place of a value of the wrong type.
func TestAFieldOfTheWrongTypeIsAnError(t *testing.T) {
	scalar, object, list := []string{"[a]", "{a: b}"}, []string{"a", "[a]"}, []string{"a", "{a: b}"}
	pair := func(apiVersion, kind, body string) string {
		return copiesOf(apiVersion, kind, "  labels: {a: b}", body)
	}
	svc := func(body string) string { return pair("v1", "Service", body) }
	deployment := func(spec string) string { return pair("apps/v1", "Deployment", "spec: "+spec) }
	definition := func(spec string) string {
		return "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: things.example.com}\nspec: " + spec + "\n" +
			copiesOf("example.com/v1", "Thing", "spec: {a: [b]}", "spec: {a: [c]}")
	}
	for input, values := range map[string][]string{
		svc("  namespace: VALUE"):                                              scalar,
		svc("  annotations: VALUE"):                                            object,
		svc("  annotations: {meshpatch.dev/merge-into: VALUE}"):                scalar,
		svc("  annotations: {configsync.gke.io/cluster-name-selector: VALUE}"): scalar,
		svc("  annotations: {helm.sh/hook: VALUE}"):                            scalar,
		svc("  annotations: {cloud.google.com/backend-config: VALUE}"):         scalar,
		svc("spec: VALUE"):                                                     object,
		svc("spec: {type: VALUE}"):                                             scalar,
		svc("spec: {externalTrafficPolicy: VALUE}"):                            scalar,
		svc("spec: {selector: VALUE}"):                                         object,
		svc("spec: {ports: VALUE}"):                                            list,
		svc("spec: {ports: [VALUE]}"):                                          object,
		svc("spec: {ports: [{port: VALUE}]}"):                                  scalar,
		svc("spec: {ports: [{port: 1, name: VALUE}]}"):                         scalar,
		pair("v1", "Secret", "data: VALUE"):                                    object,
		pair("v1", "ConfigMap", "binaryData: VALUE"):                           object,
		pair(rbac+"/v1", "Role", "rules: VALUE"):                               list,
		pair(rbac+"/v1", "RoleBinding", "roleRef: VALUE"):                      object,
		pair("security.istio.io/v1", "AuthorizationPolicy", "spec: VALUE"):     object,
		pair("security.istio.io/v1", "PeerAuthentication", "spec: VALUE"):      object,
		deployment("{selector: {matchLabels: VALUE}}"):                         object,
		deployment("{strategy: {type: VALUE}}"):                                scalar,
		pair("apps/v1", "DaemonSet", "spec: {updateStrategy: VALUE}"):          object,
		deployment("{template: {spec: {containers: VALUE}}}"):                  list,
		deployment("{template: {spec: {containers: [{name: a, ports: [{containerPort: 1, hostPort: VALUE}]}]}}}"): scalar,
		definition("{names: {kind: Thing}, scope: VALUE}"):                                                        scalar,
		definition("{names: VALUE}"):                          object,
		definition("{names: {kind: Thing}, versions: VALUE}"): list,
		strings.ReplaceAll(svc(""), "name: x", "name: VALUE"): scalar,
	} {
		for _, value := range values {
			input := strings.ReplaceAll(input, "VALUE", value)
			for command, result := range map[string]fntest.Result{
				"run":   fntest.Run(t, Definition, "onConflict: first", input),
				"check": fntest.Check(t, Definition, input, fn.CheckOptions{}),
			} {
				if result.Err == nil && !slices.Contains(result.Codes(), fn.Malformed.Code) {
					t.Errorf("%s reports %v for %q", command, result.Codes(), input)
				}
			}
		}
	}
}
